//! USPS in its two published forms. In both, pixels run from -1 (background) to 1 (ink).

use std::ops::RangeInclusive;

use super::text::{PIXELS, pixel, read_lines, unexpected, whole};
use super::{Flaw, Labelled};

const RANGE: RangeInclusive<f64> = -1.0..=1.0;

/// The form of *The Elements of Statistical Learning*: the digit, then every pixel.
pub fn read_esl(content: &[u8]) -> Result<Labelled, Flaw> {
    read_lines(content, |line, pixels| {
        let digit = whole(line.fields[0], 0..=9, "a digit")?;
        line.expect_fields(1 + PIXELS, "a digit and 256 pixels")?;
        for (byte, field) in pixels.iter_mut().zip(&line.fields[1..]) {
            *byte = pixel(field, RANGE)?;
        }
        Ok(digit)
    })
}

/// The form of libsvm: the digit plus one, then `index:value` for each pixel that is not 0.
pub fn read_libsvm(content: &[u8]) -> Result<Labelled, Flaw> {
    let absent = pixel("0", RANGE)?;
    read_lines(content, |line, pixels| {
        let label = whole(line.fields[0], 1..=10, "a label")?;
        pixels.fill(absent);
        let mut last = 0;
        for field in &line.fields[1..] {
            let (index, value) =
                field.split_once(':').ok_or_else(|| unexpected(field, "`index:value`"))?;
            let index = usize::from(whole(index, 1..=PIXELS as u16, "an index")?);
            if index <= last {
                return Err(unexpected(field, &format!("an index above {last}")));
            }
            pixels[index - 1] = pixel(value, RANGE)?;
            last = index;
        }
        // The pixels that a cut takes away would otherwise pass for absent ones.
        if !line.ended && last < PIXELS {
            return Err(Flaw(format!("the file is cut off after pixel {last} of {PIXELS}")));
        }
        Ok(label - 1)
    })
}
