//! Layers, solvers, the training loop and their kernels.
//!
//! [`open`] a [`Device`] to get its [`Slot`]s, and ask a slot for a [`Trainer`] or a [`Predictor`].
//! Everything above the `kernels` module is written once, for every device.

mod check;
mod device;
mod error;
mod features;
mod kernels;
mod model;
mod node;
mod predictor;
mod samples;
mod scoring;
mod snapshot;
mod solver;
#[cfg(test)]
mod tests;
mod trainer;
mod training;

pub use check::Report;
pub use device::{Device, Opened, check, gpus, open, open_pooled};
pub use error::Error;
pub use kernels::NORM_EPSILON;
pub use predictor::Predictor;
pub use samples::Samples;
pub use trainer::{Score, Slot, Trainer};
