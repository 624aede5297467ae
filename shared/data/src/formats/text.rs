//! What the text formats share: one image a line, written as numbers.

use std::ops::RangeInclusive;

use super::{Flaw, Labelled};

/// The pixels of an image in all the text formats, which are 16×16 and grey.
pub const PIXELS: usize = 16 * 16;

/// One line that is not blank.
pub struct Line<'a> {
    pub fields: &'a [&'a str],
    /// Whether a line break follows. If none does, the file may have been cut here.
    pub ended: bool,
}

/// Reads an image from each line. `image` fills in the pixels and returns the label.
pub fn read_lines(
    content: &[u8],
    image: impl Fn(Line<'_>, &mut [u8; PIXELS]) -> Result<u16, Flaw>,
) -> Result<Labelled, Flaw> {
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    let mut all = Labelled::default();
    let mut fields = Vec::new();
    for (line, number) in text.split_inclusive('\n').zip(1usize..) {
        fields.clear();
        fields.extend(line.split([' ', '\t', ',', '\r', '\n']).filter(|field| !field.is_empty()));
        if fields.is_empty() {
            continue;
        }
        let mut pixels = [0; PIXELS];
        let label = image(Line { fields: &fields, ended: line.ends_with('\n') }, &mut pixels);
        all.labels.push(label.map_err(|flaw| Flaw(format!("line {number}: {flaw}")))?);
        all.pixels.extend(pixels);
    }
    Ok(all)
}

impl Line<'_> {
    /// Checks that the line has `count` fields, which `layout` describes.
    pub fn expect_fields(&self, count: usize, layout: &str) -> Result<(), Flaw> {
        let found = self.fields.len();
        if found == count {
            return Ok(());
        }
        let hint = if found < count && !self.ended { ", so the file is cut off" } else { "" };
        Err(Flaw(format!("expected {count} numbers ({layout}) but found {found}{hint}")))
    }
}

/// Reads a pixel, and scales `range` to a byte.
pub fn pixel(field: &str, range: RangeInclusive<f64>) -> Result<u8, Flaw> {
    let (min, max) = (range.start(), range.end());
    match field.parse() {
        Ok(value) if range.contains(&value) => {
            Ok(((value - min) / (max - min) * 255.0).round() as u8)
        }
        _ => Err(unexpected(field, &format!("a pixel from {min} to {max}"))),
    }
}

/// Reads a whole number, which may be written as `6.0000`.
pub fn whole(field: &str, range: RangeInclusive<u16>, what: &str) -> Result<u16, Flaw> {
    match field.parse::<f64>() {
        Ok(value) if f64::from(value as u16) == value && range.contains(&(value as u16)) => {
            Ok(value as u16)
        }
        _ => Err(unexpected(field, &format!("{what} from {} to {}", range.start(), range.end()))),
    }
}

/// Quotes only the start of `field`, escaped, since the file may not be text at all.
pub fn unexpected(field: &str, expected: &str) -> Flaw {
    let start: String = field.chars().take(24).collect();
    Flaw(format!("expected {expected} but found {start:?}"))
}
