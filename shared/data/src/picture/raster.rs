//! Brings a picture of 8 bits to a set's size and channels.

use image::imageops::{self, FilterType};
use image::{ImageBuffer, Luma, Pixel, Rgb};
use swarmtune_shared::images::Shape;

use crate::formats::Flaw;

/// An upright, opaque picture.
pub struct Raster {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    /// `[row][column][channel]`
    pub values: Vec<u8>,
}

/// Scales `range` to a byte. What lies outside it becomes black or white.
pub fn to_byte(value: f64, [black, white]: [f64; 2]) -> u8 {
    ((value - black) / (white - black) * 255.0 + 0.5) as u8
}

impl Raster {
    /// The picture as an image of `shape`: `[channel][row][column]`.
    pub fn fit(self, shape: Shape) -> Result<Vec<u8>, Flaw> {
        let planes = match self.channels {
            3 => planar(&self.resized::<Rgb<u8>>(&self.values, shape), 3),
            channels => {
                let planes = planar(&self.values, channels);
                let planes = planes.chunks(self.height * self.width);
                planes.flat_map(|plane| self.resized::<Luma<u8>>(plane, shape)).collect()
            }
        };
        match (self.channels, shape.channels) {
            (has, wanted) if has == wanted => Ok(planes),
            (1, 3) => Ok(planes.repeat(3)),
            (3, 1) => {
                let area = shape.values();
                let share = |plane: usize, at: usize| u32::from(planes[plane * area + at]);
                let grey = |at| 299 * share(0, at) + 587 * share(1, at) + 114 * share(2, at);
                Ok((0..area).map(|at| ((grey(at) + 500) / 1000) as u8).collect())
            }
            (has, wanted) => Err(Flaw::new(format!("it has {has} channels, and the set {wanted}"))),
        }
    }

    fn resized<P: Pixel<Subpixel = u8> + 'static>(&self, values: &[u8], to: Shape) -> Vec<u8> {
        if (self.height, self.width) == (to.height, to.width) {
            return values.to_vec();
        }
        let picture = ImageBuffer::<P, _>::from_raw(self.width as u32, self.height as u32, values);
        let picture = picture.expect("a raster has as many values as its size says");
        imageops::resize(&picture, to.width as u32, to.height as u32, FilterType::Triangle)
            .into_raw()
    }
}

fn planar(values: &[u8], channels: usize) -> Vec<u8> {
    let mut planes = Vec::with_capacity(values.len());
    (0..channels).for_each(|channel| planes.extend(values[channel..].iter().step_by(channels)));
    planes
}
