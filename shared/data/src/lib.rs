//! Image sets: [`load`] reads one from its makers' files, and [`PartFile`] reads a stored part.
//!
//! Invariant: a part's bytes, and so its hash, depend only on its images, their labels and the
//! number of classes, never on the form of the files that they came from.

mod catalogue;
mod error;
mod files;
mod formats;
mod part;
mod set;

pub use error::Error;
pub use part::PartFile;
pub use set::{ImageSet, load};

#[cfg(test)]
mod tests;
