//! The vocabulary of coordinator and workers. Nothing here does I/O.

pub mod candidate;
pub mod definition;
pub mod details;
pub mod function;
pub mod ids;
pub mod images;
pub mod lease;
pub mod network;
mod objective;
pub mod plan;
pub mod program;
pub mod random;
pub mod space;
pub mod spec;
pub mod split;
pub mod status;
pub mod task;
pub mod text;

/// Keeps a field out of stored JSON until it is used, so that adding one changes no trial's key.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
