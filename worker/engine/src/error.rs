//! What can go wrong in training.

use crate::Device;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the engine could not do what it was asked. Only [`Error::Diverged`] is a candidate's own.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The loss became infinite or NaN.
    #[error("the loss stopped being finite after {step} steps")]
    Diverged {
        /// How many steps had a finite loss.
        step: u64,
    },
    /// The caller asked for it to stop.
    #[error("it was stopped")]
    Stopped,
    /// The plan and its images do not fit together.
    #[error("cannot use these images: {0}")]
    Samples(String),
    /// A checkpoint is damaged, or belongs to another plan.
    #[error("cannot use this checkpoint: {0}")]
    Checkpoint(String),
    /// A trained model's layers do not fit each other, or its weights do not fit them.
    #[error("cannot use this model: {0}")]
    Model(String),
    /// The device cannot be opened.
    #[error("cannot use {device}: {reason}")]
    Unavailable {
        /// What was asked for.
        device: Device,
        /// The cause, and the remedy where there is one.
        reason: String,
    },
    /// The device's kernels disagree with the reference.
    #[error("{device} failed its start-up check:\n  {}", failures.join("\n  "))]
    Check {
        /// What was checked.
        device: Device,
        /// Every disagreement.
        failures: Vec<String>,
    },
    /// The device reported a fault, such as running out of memory.
    #[error("the device failed: {0}")]
    Device(String),
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Error {
        Error::Device(error.to_string())
    }
}
