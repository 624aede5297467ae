//! IDX, the format of MNIST: a big-endian header of a magic number and extents, then bytes.

use swarmtune_shared::images::Shape;

use super::{Flaw, byte_labels};

/// The third byte of the magic number, for elements that are unsigned bytes.
const BYTES: u8 = 0x08;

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
    byte_labels(labels.iter().copied(), classes)
}

/// Splits off the header, whose extents are believed only if the bytes are really there.
fn read_array<'a, const RANK: usize>(
    content: &'a [u8],
    what: &str,
) -> Result<([usize; RANK], &'a [u8]), Flaw> {
    let magic = [0, 0, BYTES, RANK as u8];
    if !magic.iter().zip(content).all(|(expected, found)| expected == found) {
        return Err(Flaw(format!("this is not an IDX file of {what}")));
    }
    let Some((header, values)) = content.split_at_checked(4 * (1 + RANK)) else {
        return Err(Flaw::new("the file is cut off inside its header"));
    };
    let (words, _) = header.as_chunks();
    let extents = std::array::from_fn(|axis| u32::from_be_bytes(words[1 + axis]) as usize);
    let promised: u128 = extents.iter().map(|&extent| extent as u128).product();
    let found = values.len() as u128;
    if found != promised {
        let state = if found < promised { "cut off" } else { "too long" };
        return Err(Flaw(format!(
            "the file is {state}: its header promises {promised} bytes of {what}, and {found} \
             follow"
        )));
    }
    Ok((extents, values))
}
