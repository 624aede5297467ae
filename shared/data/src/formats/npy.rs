//! The header of NumPy's `.npy`, of which an `.npz` is a zip file.

use std::io::Read;

use super::Flaw;
use super::array::{Element, Layout};

/// NumPy's own reader takes no longer a header.
const MOST_HEADER_BYTES: usize = 10_000;

/// Reads the header, and leaves `from` at the first element.
pub fn read_header(from: &mut impl Read) -> Result<Layout, Flaw> {
    let mut take = |count| {
        let mut bytes = vec![0; count];
        let read = from.read_exact(&mut bytes);
        read.map(|()| bytes).map_err(|_| Flaw::new("the array is cut off inside its header"))
    };
    let length = match take(8)?[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _] => take(2)?,
        [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _] => take(4)?,
        _ => return Err(Flaw::new("this is not a NumPy array")),
    };
    let length = length.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let header = take(length.min(MOST_HEADER_BYTES))?;
    // As in {'descr': '<f4', 'fortran_order': False, 'shape': (3, 28, 28), }
    let header = String::from_utf8_lossy(&header).replace(' ', "");
    let between = |start, end| Some(header.split_once(start)?.1.split_once(end)?.0);
    let extents = between("'shape':(", ')').filter(|_| length <= MOST_HEADER_BYTES);
    let extents = extents.and_then(|extents| {
        extents.split_terminator(',').map(|n| n.trim_end_matches('L').parse().ok()).collect()
    });
    let extents = extents.ok_or_else(|| Flaw::new("the array's header is damaged"))?;

    let dtype = between("'descr':'", '\'').unwrap_or("a record");
    let (order_and_kind, size) = dtype.split_at_checked(2).unwrap_or_default();
    let (element, width) = match (order_and_kind.chars().nth(1), size.parse::<u16>()) {
        (Some('b' | 'u'), Ok(width @ (1 | 2 | 4 | 8))) => (Element::Unsigned, width.into()),
        (Some('i'), Ok(width @ (1 | 2 | 4 | 8))) => (Element::Signed, width.into()),
        (Some('f'), Ok(width @ (2 | 4 | 8))) => (Element::Real, width.into()),
        (Some('U'), Ok(letters @ 1..)) => (Element::Unicode, 4 * usize::from(letters)),
        (Some('S'), Ok(bytes @ 1..)) => (Element::Bytes, bytes.into()),
        (Some('O'), _) => {
            return Err(Flaw::new(
                "the array holds pickled Python objects; save text as `labels.astype(str)`, and \
                 images of one size as `np.stack(images)`",
            ));
        }
        _ => {
            return Err(Flaw(format!("the array's dtype, {dtype:?}, is neither numbers nor text")));
        }
    };
    Ok(Layout {
        element,
        width,
        is_big_endian: dtype.starts_with('>'),
        extents,
        is_column_major: header.contains("'fortran_order':True"),
    })
}
