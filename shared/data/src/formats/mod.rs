//! One reader for each file format. A reader sees unpacked bytes, and accepts any number of images.

pub mod cifar;
pub mod idx;
pub mod semeion;
mod text;
pub mod usps;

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

/// Widens labels that are stored a byte each.
fn byte_labels(bytes: impl Iterator<Item = u8>, classes: usize) -> Result<Vec<u16>, Flaw> {
    let check = |(label, image): (u8, usize)| {
        if usize::from(label) < classes {
            return Ok(label.into());
        }
        let last = classes - 1;
        Err(Flaw(format!("image {image} has the label {label}, but labels run from 0 to {last}")))
    };
    bytes.zip(1..).map(check).collect()
}
