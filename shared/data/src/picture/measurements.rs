//! Grey TIFF files of signed, 32-bit or real values, as instruments write them. The general decoder
//! takes none of these.

use std::io::Cursor;

use image::Rgb32FImage;
use image::metadata::Orientation;
use tiff::ColorType::Gray;
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;

/// TIFF's number for unsigned integers, which is its default.
const UNSIGNED: u16 = 1;

/// Gives none for any other file, and for a damaged one, which the general decoder then refuses.
pub fn read(content: &[u8]) -> Option<(Rgb32FImage, Orientation)> {
    fn planes<T: Copy>(values: Vec<T>, real: impl Fn(T) -> f32) -> Vec<f32> {
        values.into_iter().flat_map(|value| [real(value); 3]).collect()
    }
    let mut decoder = Decoder::new(Cursor::new(content)).ok()?;
    let format = decoder.find_tag_unsigned(Tag::SampleFormat).ok()?.unwrap_or(UNSIGNED);
    if !matches!(decoder.colortype(), Ok(Gray(bits)) if bits > 16 || format != UNSIGNED) {
        return None;
    }
    let turn = decoder.find_tag_unsigned(Tag::Orientation).ok()?.and_then(Orientation::from_exif);
    let (width, height) = decoder.dimensions().ok()?;
    let values = match decoder.read_image().ok()? {
        DecodingResult::I16(values) => planes(values, f32::from),
        DecodingResult::I32(values) => planes(values, |value| value as f32),
        DecodingResult::U32(values) => planes(values, |value| value as f32),
        DecodingResult::F32(values) => planes(values, f32::from),
        DecodingResult::F64(values) => planes(values, |value| value as f32),
        _ => return None,
    };
    Some((Rgb32FImage::from_raw(width, height, values)?, turn.unwrap_or(Orientation::NoTransforms)))
}
