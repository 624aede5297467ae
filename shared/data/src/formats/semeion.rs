//! Semeion: on each line, the pixels (1 is ink) and then the digit as ten flags.

use super::text::{PIXELS, pixel, read_lines, whole};
use super::{Flaw, Labelled};

const DIGITS: usize = 10;

pub fn read(content: &[u8]) -> Result<Labelled, Flaw> {
    read_lines(content, |line, pixels| {
        for (byte, field) in pixels.iter_mut().zip(line.fields) {
            *byte = pixel(field, 0.0..=1.0)?;
        }
        line.expect_fields(PIXELS + DIGITS, "256 pixels and 10 flags for the digit")?;
        let mut marked = Vec::new();
        for (field, digit) in line.fields[PIXELS..].iter().zip(0..) {
            if whole(field, 0..=1, "a flag")? == 1 {
                marked.push(digit);
            }
        }
        match marked[..] {
            [digit] => Ok(digit),
            _ => Err(Flaw(format!("its flags mark {} digits instead of one", marked.len()))),
        }
    })
}
