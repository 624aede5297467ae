//! A trained model outside the database: its [folder](Model::write), and its [use](Labeller).
//!
//! Invariant: the folder is all that prediction needs, and its ONNX files compute what the engine
//! does from its description.

mod description;
mod folder;
mod labeller;
mod npy;
mod onnx;

use std::io;
use std::path::{Path, PathBuf};

pub use self::description::{Classifier, Encoder, Format, Model, Source, Trained};
pub use self::folder::IfPresent;
pub use self::labeller::{Guess, Labeller, Prediction};
pub use self::npy::NpyWriter;

/// Why a model could not be written, read or run.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// A file or folder is not what the user takes it for.
    #[error("{}: {cause}", path.display())]
    Unusable {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong, and the fix.
        cause: String,
    },
    /// The system would not take a file.
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The weights do not fit the layers, or the device failed.
    #[error(transparent)]
    Engine(#[from] swarmtune_engine::Error),
}

impl ModelError {
    /// Whether the fault is in what the user gave, and not in the machine.
    pub fn is_mistake(&self) -> bool {
        use io::ErrorKind::{AlreadyExists, IsADirectory, NotADirectory, NotFound};
        match self {
            ModelError::Unusable { .. } => true,
            ModelError::Unwritable { cause, .. } => {
                matches!(cause.kind(), AlreadyExists | IsADirectory | NotADirectory | NotFound)
            }
            ModelError::Engine(error) => matches!(error, swarmtune_engine::Error::Model(_)),
        }
    }

    fn unusable(path: &Path, cause: impl ToString) -> ModelError {
        ModelError::Unusable { path: path.into(), cause: cause.to_string() }
    }

    fn unwritable(path: &Path) -> impl Fn(io::Error) -> ModelError {
        |cause| ModelError::Unwritable { path: path.into(), cause }
    }

    fn misfit(cause: impl ToString) -> ModelError {
        swarmtune_engine::Error::Model(cause.to_string()).into()
    }
}
