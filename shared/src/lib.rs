//! The vocabulary of coordinator and workers. Nothing here does I/O.

pub mod candidate;
pub mod definition;
pub mod function;
pub mod ids;
pub mod images;
pub mod lease;
pub mod network;
mod objective;
pub mod plan;
pub mod random;
pub mod space;
pub mod spec;
pub mod split;
pub mod status;
pub mod task;
