//! Turns pictures, which come in any size, depth and file format, into a set's images.

mod cache;
mod decode;
mod decoded;
mod files;
mod listing;
mod measurements;
mod raster;
mod resize;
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
    let read = || {
        let opened = decode::open(file)?;
        if opened.is_deep() {
            check_scale(file, preprocessing)?;
        }
        opened.raster(preprocessing)?.fit(shape)
    };
    read().map_err(|flaw| Error::unusable(file, flaw))
}

/// Refuses a deep file that would come out white, because the set was on a scale of 1 or 255.
fn check_scale(file: &Path, preprocessing: &Preprocessing) -> Result<(), Flaw> {
    let Some([black, white]) =
        preprocessing.range.filter(|&[_, white]| white == 1.0 || white == 255.0)
    else {
        return Ok(());
    };
    let mut greatest = white;
    decode::open(file)?
        .visit_pixels(|pixel| greatest = pixel.iter().copied().fold(greatest, f64::max))?;
    if greatest < 4.0 * white {
        return Ok(());
    }
    Err(Flaw::new(format!(
        "its values reach {greatest}, but those of training ran from {black} to {white}; save it with 8 bits"
    )))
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
