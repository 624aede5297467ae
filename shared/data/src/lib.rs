//! Image sets: [`load`] reads one from its makers' or its user's files, [`PartFile`] reads a stored
//! part, and [`read_image`] treats one more picture as a set's own were treated.
//!
//! Invariant: a part's bytes, and so its hash, depend only on its images, their labels and the
//! number of classes, never on the form of the files that they came from, or on where those lie.

mod error;
mod formats;
mod named;
mod own;
mod part;
mod picture;
mod set;
mod surroundings;

pub use error::Error;
pub use part::{Content, PartFile};
pub use picture::{Listing, list_images, read_image};
pub use set::{ImageSet, Request, load};
pub use surroundings::{Downloads, Progress, Surroundings, Unit};

#[cfg(test)]
mod tests;
