//! The pixels under each place of a window, as a table. candle's own convolution and pooling take
//! one stride and one padding for all sides.

use candle_core::{DType, Device, Tensor};
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Axis, Window};

use crate::error::Result;

pub struct Windows {
    covered: Shape,
    taps: usize,
    /// `[tap][place]`: a pixel of the covered maps. Padding is one more pixel, after the last.
    pixels: Tensor,
}

impl Windows {
    pub fn new(covered: Shape, window: Window, device: &Device) -> Result<Windows> {
        let (Window { rows, columns }, places) = (window, window.output(covered, 1));
        let under = |axis: Axis, place: usize, tap: usize, side: usize| {
            (place * axis.stride + tap).checked_sub(axis.before).filter(|&pixel| pixel < side)
        };
        let (taps, padding) = (rows.size * columns.size, covered.height * covered.width);
        let mut pixels = Vec::new();
        for tap in 0..taps {
            for place in 0..places.values() {
                let row = under(rows, place / places.width, tap / columns.size, covered.height);
                let column =
                    under(columns, place % places.width, tap % columns.size, covered.width);
                let pixel = row.zip(column).map(|(row, column)| row * covered.width + column);
                pixels.push(pixel.unwrap_or(padding) as u32);
            }
        }
        Ok(Windows { covered, taps, pixels: Tensor::new(pixels, device)? })
    }

    /// The pixels in one window.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// `[tap][1]`, counting from 0.
    pub fn tap_numbers(&self) -> Result<Tensor> {
        Ok(Tensor::arange(0.0, self.taps as f32, self.pixels.device())?.unsqueeze(1)?)
    }

    /// `[tap][place]`: the share of each pixel in its window's mean. Padding has none.
    pub fn shares(&self) -> Result<Tensor> {
        let padding = (self.covered.height * self.covered.width) as u32;
        let inside = self.pixels.ne(padding)?.to_dtype(DType::F32)?.reshape((self.taps, ()))?;
        Ok(inside.broadcast_div(&inside.sum_keepdim(0)?)?)
    }

    /// Copies `[image][channel][pixel]` to `[image][channel][tap][place]`.
    pub fn unfold(&self, maps: &Tensor, padding: f32) -> Result<Tensor> {
        let (images, channels, _) = maps.dims3()?;
        let padding = Tensor::full(padding, (images, channels, 1), maps.device())?;
        let padded = Tensor::cat(&[maps, &padding], 2)?.contiguous()?;
        Ok(padded.index_select(&self.pixels, 2)?.reshape((images, channels, self.taps, ()))?)
    }

    /// The transpose of [`Windows::unfold`]: each pixel is the sum of its copies.
    pub fn fold(&self, windows: &Tensor) -> Result<Tensor> {
        let (images, channels) = (windows.dim(0)?, self.covered.channels);
        let pixels = self.covered.height * self.covered.width;
        let zeros = Tensor::zeros((images, channels, pixels + 1), DType::F32, windows.device())?;
        let sums = zeros.index_add(&self.pixels, &windows.reshape((images, channels, ()))?, 2)?;
        Ok(sums.narrow(2, 0, pixels)?)
    }
}
