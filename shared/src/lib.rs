//! The vocabulary of coordinator and workers. Nothing here does I/O.

pub mod images;
pub mod network;
pub mod plan;
pub mod random;
