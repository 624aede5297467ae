//! How a filter or a pooling window slides over an image.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::images::Shape;

/// A window's extent and movement along one side of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axis {
    /// How many pixels it covers.
    pub size: usize,
    /// How far it moves for each output.
    pub stride: usize,
    /// Padding above, or to the left.
    pub before: usize,
    /// Padding below, or to the right.
    pub after: usize,
}

impl Axis {
    /// A window that stays inside the image.
    pub fn unpadded(size: usize, stride: usize) -> Axis {
        Axis { size, stride, before: 0, after: 0 }
    }

    /// SAME padding: `ceil(input / stride)` outputs, with an odd pixel of padding placed last.
    pub fn same(input: usize, size: usize, stride: usize) -> Axis {
        let last_start = input.div_ceil(stride.max(1)).saturating_sub(1) * stride;
        let padding = last_start.saturating_add(size).saturating_sub(input);
        Axis { size, stride, before: padding / 2, after: padding - padding / 2 }
    }

    /// Caffe's pooling: no padding before, and as much after as a last, partial window needs.
    pub fn rounded_up(input: usize, size: usize, stride: usize) -> Axis {
        let last_start = input.saturating_sub(size).next_multiple_of(stride);
        Axis { size, stride, before: 0, after: last_start + size - input }
    }

    /// How many places the window takes over `input` pixels: none, if it does not fit.
    pub fn output(self, input: usize) -> usize {
        let padded = input.saturating_add(self.before).saturating_add(self.after);
        padded.checked_sub(self.size).map_or(0, |room| room / self.stride.max(1) + 1)
    }
}

/// A filter's or a pooling window's extent and movement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    /// Down the image.
    pub rows: Axis,
    /// Across the image.
    pub columns: Axis,
}

impl Window {
    /// A square window with [SAME padding](Axis::same) over `input`.
    pub fn same(input: Shape, size: usize, stride: usize) -> Window {
        Window {
            rows: Axis::same(input.height, size, stride),
            columns: Axis::same(input.width, size, stride),
        }
    }

    /// The window that covers all of `input` at once, as a dense layer's does.
    pub fn whole(input: Shape) -> Window {
        Window { rows: Axis::unpadded(input.height, 1), columns: Axis::unpadded(input.width, 1) }
    }

    /// The shape of `channels` maps with one value for each place that it takes over `input`.
    pub fn output(self, input: Shape, channels: usize) -> Shape {
        let (height, width) = (self.rows.output(input.height), self.columns.output(input.width));
        Shape { channels, height, width }
    }

    /// The values that it covers at one place, if those and the maps of `input` are so few that a
    /// GPU does better to copy them out for every place.
    pub fn unfolded(self, input: Shape) -> Option<usize> {
        let values =
            input.channels.saturating_mul(self.rows.size).saturating_mul(self.columns.size);
        (input.channels <= 4 && values <= 128).then_some(values)
    }

    /// Ensures that the window moves, and covers a real pixel wherever it is.
    pub(super) fn check(self) -> Result<(), &'static str> {
        for axis in [self.rows, self.columns] {
            if axis.size == 0 || axis.stride == 0 {
                return Err("its size and stride must be at least 1");
            }
            if axis.before.max(axis.after) >= axis.size {
                return Err("its padding must be smaller than its size");
            }
        }
        Ok(())
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.rows.size, self.columns.size)
    }
}
