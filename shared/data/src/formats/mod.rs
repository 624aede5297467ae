//! One reader for each file format. A reader sees unpacked bytes, and accepts any number of images.

pub mod array;
pub mod cifar;
pub mod idx;
pub mod npy;
pub mod semeion;
pub mod stl;
mod text;
pub mod usps;

use std::io::{self, BufRead, Read};

/// Images and their labels, laid out as in [`Images`](swarmtune_shared::images::Images).
#[derive(Debug, Default, PartialEq)]
pub struct Labelled {
    pub pixels: Vec<u8>,
    pub labels: Vec<u16>,
}

/// What is wrong inside a file. The caller knows which file it is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Flaw(String);

impl Flaw {
    pub fn new(cause: impl Into<String>) -> Flaw {
        Flaw(cause.into())
    }
}

/// Undoes gzip or bzip2. It goes by the content, since a browser may unpack a download and keep
/// its name.
pub fn unpacked<'a>(mut from: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match from.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(from)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(from)),
        _ => Box::new(from),
    })
}

/// Widens labels that are stored a byte each, and count from `first`.
fn byte_labels(
    bytes: impl Iterator<Item = u8>,
    first: u8,
    classes: usize,
) -> Result<Vec<u16>, Flaw> {
    let check = |(label, image): (u8, usize)| match label.checked_sub(first) {
        Some(class) if usize::from(class) < classes => Ok(class.into()),
        _ => Err(Flaw(format!(
            "image {image} has the label {label}, but labels run from {first} to {}",
            usize::from(first) + classes - 1
        ))),
    };
    bytes.zip(1..).map(check).collect()
}
