//! Turns pictures, which come in any size, depth and file format, into a set's images.

mod cache;
mod decode;
mod decoded;
mod files;
mod listing;
mod measurements;
mod raster;
mod survey;

use std::path::Path;

use swarmtune_shared::images::{Preprocessing, Shape};

pub use self::decoded::Decoded;
pub use self::files::Files;
pub use self::listing::{Listing, list_images, list_images_except};
pub use self::raster::{Raster, to_byte};
pub use self::survey::{Extent, Survey};
use crate::formats::Flaw;
use crate::{Error, Surroundings};

/// The pixels that training would have seen for this file, as `[channel][row][column]`, where 255
/// stands for 1. `shape` and `preprocessing` are those of the set's `SetInfo`, and a set that
/// records no preprocessing takes the default.
pub fn read_image(
    file: &Path,
    shape: Shape,
    preprocessing: &Preprocessing,
) -> Result<Vec<u8>, Error> {
    let raster = decode::open(file).and_then(|opened| opened.raster(preprocessing));
    raster.and_then(|raster| raster.fit(shape)).map_err(|flaw| Error::unusable(file, flaw))
}

/// Pictures that can be read in any order: files, or the rows of an array.
pub trait Pictures: Sync {
    /// The folder or the file that holds them.
    fn home(&self) -> &Path;

    fn count(&self) -> usize;

    /// What its user knows one of them by.
    fn origin(&self, index: usize) -> String;

    fn survey(&self, surroundings: &Surroundings<'_>) -> Result<Survey, Error>;

    fn raster(&self, index: usize, preprocessing: &Preprocessing) -> Result<Raster, Flaw>;

    /// A name that changes whenever they do, if decoding them again is worth avoiding.
    fn stamp(&self) -> Option<blake3::Hash> {
        None
    }
}
