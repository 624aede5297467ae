//! STL-10's binary version: images with no header, whose three planes are stored column by column.

use super::{Flaw, byte_labels};

const SIDE: usize = 96;
pub const IMAGE_BYTES: usize = 3 * SIDE * SIDE;

/// How many images a file of so many bytes holds.
pub fn count_images(bytes: u64) -> Result<usize, Flaw> {
    if bytes == 0 || !bytes.is_multiple_of(IMAGE_BYTES as u64) {
        return Err(Flaw(format!(
            "its {bytes} bytes are not whole images of {IMAGE_BYTES}, so it is cut off, packed, or \
             not STL-10's binary version"
        )));
    }
    Ok(bytes as usize / IMAGE_BYTES)
}

pub fn read_labels(content: &[u8], classes: usize) -> Result<Vec<u16>, Flaw> {
    byte_labels(content.iter().copied(), 1, classes)
}

/// Writes an image that is stored by `columns` by `rows`.
pub fn turn(columns: &[u8; IMAGE_BYTES], rows: &mut [u8]) {
    let (columns, rows) = (columns.as_chunks::<SIDE>().0, rows.as_chunks_mut::<SIDE>().0);
    for (columns, rows) in columns.chunks(SIDE).zip(rows.chunks_mut(SIDE)) {
        for (y, row) in rows.iter_mut().enumerate() {
            row.iter_mut().zip(columns).for_each(|(pixel, column)| *pixel = column[y]);
        }
    }
}
