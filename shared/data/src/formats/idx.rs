//! IDX, the format of MNIST: a big-endian header of a magic number and extents, then numbers.

use std::io::Read;

use swarmtune_shared::images::Shape;

use super::array::{Element, Layout};
use super::{Flaw, byte_labels};

/// Reads the header, and leaves `from` at the first number.
pub fn read_header(from: &mut impl Read) -> Result<Layout, Flaw> {
    let mut word = || {
        let mut word = [0; 4];
        let read = from.read_exact(&mut word);
        read.map(|()| word).map_err(|_| Flaw::new("the file is cut off inside its header"))
    };
    let ((element, width), rank) = match word()? {
        [0, 0, 0x08, rank] => ((Element::Unsigned, 1), rank),
        [0, 0, 0x09, rank] => ((Element::Signed, 1), rank),
        [0, 0, 0x0b, rank] => ((Element::Signed, 2), rank),
        [0, 0, 0x0c, rank] => ((Element::Signed, 4), rank),
        [0, 0, 0x0d, rank] => ((Element::Real, 4), rank),
        [0, 0, 0x0e, rank] => ((Element::Real, 8), rank),
        _ => return Err(Flaw::new("this is not an IDX file")),
    };
    let extents = (0..rank).map(|_| word().map(|word| u32::from_be_bytes(word) as usize));
    let extents = extents.collect::<Result<_, _>>()?;
    Ok(Layout { element, width, is_big_endian: true, extents, is_column_major: false })
}

/// Reads grey images of the given shape.
pub fn read_images(content: &[u8], shape: Shape) -> Result<Vec<u8>, Flaw> {
    let ([_, height, width], pixels) = read_array(content, "images")?;
    let found = Shape { channels: 1, height, width };
    if found != shape {
        return Err(Flaw(format!("its images are {found} instead of {shape}")));
    }
    Ok(pixels.to_vec())
}

/// Reads labels that are below `classes`.
pub fn read_labels(content: &[u8], classes: usize) -> Result<Vec<u16>, Flaw> {
    let ([_], labels) = read_array(content, "labels")?;
    byte_labels(labels.iter().copied(), 0, classes)
}

/// Splits off the header, whose extents are believed only if the bytes are really there.
fn read_array<'a, const RANK: usize>(
    mut content: &'a [u8],
    what: &str,
) -> Result<([usize; RANK], &'a [u8]), Flaw> {
    let layout = read_header(&mut content)?;
    match (layout.element, layout.extents.as_slice().try_into()) {
        (Element::Unsigned, Ok(extents)) => {
            layout.check_length(content.len() as u64).map(|()| (extents, content))
        }
        _ => Err(Flaw(format!("this is not an IDX file of {what}"))),
    }
}
