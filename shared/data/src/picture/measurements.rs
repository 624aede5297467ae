//! Grey TIFF files that the general decoder does not take: those of signed, 32-bit or real values,
//! as instruments write them, and those with alpha.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, Rgb32FImage};
use tiff::ColorType::{Gray, Multiband};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;

/// TIFF's number for unsigned integers, which is its default.
const UNSIGNED: u16 = 1;
/// Its number for an extra sample that is alpha, and has not been multiplied in.
const ALPHA: u16 = 2;

/// Gives none for any other file, and for a damaged one, which the general decoder then refuses.
pub fn read(content: &[u8]) -> Option<(DynamicImage, Orientation)> {
    fn planes<T: Copy>(values: Vec<T>, real: impl Fn(T) -> f32) -> Vec<f32> {
        values.into_iter().flat_map(|value| [real(value); 3]).collect()
    }
    let mut decoder = Decoder::new(Cursor::new(content)).ok()?;
    let formats: Vec<u16> =
        decoder.find_tag_unsigned_vec(Tag::SampleFormat).ok()?.unwrap_or_default();
    let format = formats.first().copied().unwrap_or(UNSIGNED);
    let extra: Vec<u16> =
        decoder.find_tag_unsigned_vec(Tag::ExtraSamples).ok()?.unwrap_or_default();
    let has_alpha = match decoder.colortype().ok()? {
        Gray(bits) if bits > 16 || format != UNSIGNED => false,
        Multiband { bit_depth: 8 | 16, num_samples: 2 }
            if format == UNSIGNED && extra == [ALPHA] =>
        {
            true
        }
        _ => return None,
    };
    let turn = decoder.find_tag_unsigned(Tag::Orientation).ok()?.and_then(Orientation::from_exif);
    let (width, height) = decoder.dimensions().ok()?;
    let turn = turn.unwrap_or(Orientation::NoTransforms);
    let values = match decoder.read_image().ok()? {
        DecodingResult::U8(values) if has_alpha => {
            return Some((
                DynamicImage::ImageLumaA8(ImageBuffer::from_raw(width, height, values)?),
                turn,
            ));
        }
        DecodingResult::U16(values) if has_alpha => {
            return Some((
                DynamicImage::ImageLumaA16(ImageBuffer::from_raw(width, height, values)?),
                turn,
            ));
        }
        DecodingResult::I16(values) => planes(values, f32::from),
        DecodingResult::I32(values) => planes(values, |value| value as f32),
        DecodingResult::U32(values) => planes(values, |value| value as f32),
        DecodingResult::F32(values) => planes(values, f32::from),
        DecodingResult::F64(values) => planes(values, |value| value as f32),
        _ => return None,
    };
    Some((Rgb32FImage::from_raw(width, height, values)?.into(), turn))
}
