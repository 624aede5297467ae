//! Brings a picture of 8 bits to a set's size and channels.

use swarmtune_shared::images::Shape;

use super::resize;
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
        let planes = resize::planes(&self, shape.height, shape.width);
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
}
