//! Reads an image file of any format, whole or not at all.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::metadata::Orientation;
use image::{AnimationDecoder, ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use swarmtune_shared::images::Preprocessing;

use super::{Raster, measurements, to_byte};
use crate::formats::Flaw;

/// The most that a file, or its pixels, may take. Every core holds one of each at once.
const MOST_BYTES: u64 = 512 << 20;

/// A file whose header has been read.
pub struct Opened {
    /// Its columns and rows as they are stored.
    dimensions: (u32, u32),
    kind: ColorType,
    decode: Box<dyn FnOnce() -> image::ImageResult<DynamicImage>>,
    orientation: Orientation,
}

impl From<image::ImageError> for Flaw {
    fn from(error: image::ImageError) -> Flaw {
        let is_whole = matches!(error, image::ImageError::Unsupported(_));
        let advice = if is_whole { "; save it as plain RGB or grey, or as PNG" } else { "" };
        Flaw::new(format!("it cannot be decoded ({}){advice}", error.to_string().trim()))
    }
}

pub fn open(path: &Path) -> Result<Opened, Flaw> {
    let mut content = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut content));
    let too_large = || Flaw::new(format!("it takes over {} MiB", MOST_BYTES >> 20));
    match read.map_err(|cause| Flaw::new(cause.to_string()))? as u64 {
        0 => return Err(Flaw::new("the file is empty")),
        MOST_BYTES => return Err(too_large()),
        _ => {}
    }
    // The content decides, since an ending is often wrong.
    let format = image::guess_format(&content).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or_else(|| Flaw::new("it is no PNG, JPEG, BMP, TIFF, WebP or GIF"))?;
    if format == ImageFormat::Jpeg && !jpeg_is_whole(&content) {
        return Err(Flaw::new("the file is cut off"));
    } else if has_several_pages(format, &content)? {
        return Err(Flaw::new("it has several pages or frames; save each as a file of its own"));
    }
    if format == ImageFormat::Tiff
        && let Some((picture, orientation)) = measurements::read(&content)
    {
        let (dimensions, kind) = ((picture.width(), picture.height()), picture.color());
        return Ok(Opened { dimensions, kind, decode: Box::new(|| Ok(picture)), orientation });
    }
    let mut decoder = ImageReader::with_format(Cursor::new(content), format).into_decoder()?;
    match decoder.total_bytes() {
        0 => Err(Flaw::new("it has no pixels")),
        1..MOST_BYTES => Ok(Opened {
            dimensions: decoder.dimensions(),
            kind: decoder.color_type(),
            orientation: decoder.orientation()?,
            decode: Box::new(|| DynamicImage::from_decoder(decoder)),
        }),
        _ => Err(too_large()),
    }
}

impl Opened {
    /// Its rows and columns, once it is upright.
    pub fn size(&self) -> (usize, usize) {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        let (width, height) = self.dimensions;
        match self.orientation {
            Rotate90 | Rotate90FlipH | Rotate270 | Rotate270FlipH => (width as _, height as _),
            _ => (height as _, width as _),
        }
    }

    pub fn has_colour_planes(&self) -> bool {
        self.kind.has_color()
    }

    /// Whether it has over 8 bits in a plane.
    pub fn is_deep(&self) -> bool {
        self.kind.bytes_per_pixel() > self.kind.channel_count()
    }

    /// Gives `visit` each pixel's grey, or its red, green and blue, as the file has them.
    pub fn visit_pixels(self, mut visit: impl FnMut(&[f64])) -> Result<(), Flaw> {
        each_pixel(&self.upright()?, |colours, _| visit(colours));
        Ok(())
    }

    pub fn raster(self, preprocessing: &Preprocessing) -> Result<Raster, Flaw> {
        let ((height, width), is_deep) = (self.size(), self.is_deep());
        let channels = if self.has_colour_planes() { 3 } else { 1 };
        let picture = self.upright()?;
        if matches!(picture.color(), ColorType::L8 | ColorType::Rgb8) {
            return Ok(Raster { height, width, channels, values: picture.into_bytes() });
        }
        let range = preprocessing.range.filter(|_| is_deep).unwrap_or([0.0, white(&picture)]);
        let background = f64::from(preprocessing.background);
        let (mut values, mut is_finite) = (Vec::with_capacity(height * width * channels), true);
        each_pixel(&picture, |colours, opacity| {
            for &colour in colours {
                is_finite &= colour.is_finite();
                let own = f64::from(to_byte(colour, range));
                values.push((own * opacity + background * (1.0 - opacity) + 0.5) as u8);
            }
        });
        if !is_finite {
            return Err(Flaw::new("it holds NaN or infinity"));
        }
        Ok(Raster { height, width, channels, values })
    }

    fn upright(self) -> Result<DynamicImage, Flaw> {
        let mut picture = (self.decode)()?;
        picture.apply_orientation(self.orientation);
        Ok(picture)
    }
}

/// The top of the scale of the picture's type.
fn white(picture: &DynamicImage) -> f64 {
    match picture.color().bytes_per_pixel() / picture.color().channel_count() {
        1 => u8::MAX.into(),
        2 => u16::MAX.into(),
        _ => 1.0,
    }
}

/// Gives `visit` each pixel's colours, and its opacity from 0 to 1.
fn each_pixel(picture: &DynamicImage, visit: impl FnMut(&[f64], f64)) {
    fn over<T: Copy + Into<f64>>(
        values: &[T],
        picture: &DynamicImage,
        mut visit: impl FnMut(&[f64], f64),
    ) {
        let (kind, white) = (picture.color(), white(picture));
        let colours = if kind.has_color() { 3 } else { 1 };
        for values in values.chunks_exact(kind.channel_count().into()) {
            let mut pixel = [white; 4];
            pixel.iter_mut().zip(values).for_each(|(to, &from)| *to = from.into());
            visit(&pixel[..colours], pixel[colours] / white);
        }
    }
    match (picture.as_flat_samples_u16(), picture.as_flat_samples_f32()) {
        (Some(flat), _) => over(flat.samples, picture, visit),
        (_, Some(flat)) => over(flat.samples, picture, visit),
        _ => over(picture.as_bytes(), picture, visit),
    }
}

/// The decoders would give the first page, and say nothing of the rest.
fn has_several_pages(format: ImageFormat, content: &[u8]) -> Result<bool, Flaw> {
    let content = Cursor::new(content);
    Ok(match format {
        ImageFormat::Gif => {
            let mut decoder = GifDecoder::new(content)?;
            decoder.set_limits(image::Limits::default())?;
            decoder.into_frames().take(2).flatten().count() > 1
        }
        ImageFormat::Png => PngDecoder::with_limits(content, Default::default())?.is_apng()?,
        ImageFormat::Tiff => tiff::decoder::Decoder::new(content).is_ok_and(|t| t.more_images()),
        ImageFormat::WebP => WebPDecoder::new(content)?.has_animation(),
        _ => false,
    })
}

/// Whether the marker for the end follows the first scan. The decoder would paint what is missing
/// grey. The segments before the scan are stepped over, since a thumbnail in one has an end too.
fn jpeg_is_whole(content: &[u8]) -> bool {
    let mut rest = content;
    loop {
        rest = match *rest {
            [0xff, 0xda, ref scans @ ..] => return scans.windows(2).any(|two| two == [0xff, 0xd9]),
            [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            [_, ref after @ ..] => after,
            [] => return false,
        };
    }
}
