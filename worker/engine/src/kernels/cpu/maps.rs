//! A batch of maps as `[group][row][column][channel][image]`.
//!
//! Invariant: the lanes beyond the last image affect no other lane. Sums over images leave them out.

use std::ops::Range;

use fearless_simd::prelude::*;
use swarmtune_shared::images::Shape;

use super::buffer::Buffer;
use super::product::Right;
use super::team::Team;
use super::vector::{Vector, lanes, scalars, scalars_mut, splat, transpose};

/// The most images in a group: enough to reuse each weight, and few enough to stay in the cache.
const GROUP: usize = 64;

/// About how many cycles it takes to move a vector from one buffer to another.
pub const CYCLES_PER_COPY: usize = 4;

/// Where a batch's numbers are. Lengths are in vectors.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub shape: Shape,
    pub batch: usize,
    pub groups: usize,
    /// The vectors that hold one value for each image of a group.
    pub width: usize,
    /// The lanes of those vectors.
    pub span: usize,
}

impl Layout {
    pub fn new<S: Simd>(batch: usize, shape: Shape) -> Layout {
        let groups = batch.div_ceil(GROUP);
        let width = batch.div_ceil(groups).div_ceil(lanes::<S>());
        Layout { shape, batch, groups, width, span: width * lanes::<S>() }
    }

    /// The layout once neighbouring images are packed into pairs.
    pub fn packed_along(self) -> Layout {
        let width = self.width.div_ceil(2);
        Layout { width, span: self.span / self.width * width, ..self }
    }

    /// The length of one pixel: a matrix of channels by images.
    pub fn pixel(self) -> usize {
        self.shape.channels * self.width
    }

    pub fn row(self) -> usize {
        self.shape.width * self.pixel()
    }

    pub fn group(self) -> usize {
        self.shape.height * self.row()
    }

    pub fn len(self) -> usize {
        self.groups * self.group()
    }

    /// Where a pixel starts.
    pub fn at(self, group: usize, row: usize, column: usize) -> usize {
        ((group * self.shape.height + row) * self.shape.width + column) * self.pixel()
    }

    /// The group and the row of the `index`th row in memory.
    pub fn locate(self, index: usize) -> (usize, usize) {
        (index / self.shape.height, index % self.shape.height)
    }

    /// `values`, which are `[channel][image]`, as the right factor of a product.
    pub fn as_right<T>(self, values: &[T]) -> Right<'_, T> {
        Right { values, columns: self.width, stride: self.width }
    }

    /// The images of `group`.
    pub fn images(self, group: usize) -> Range<usize> {
        group * self.span..self.batch.min((group + 1) * self.span)
    }
}

pub struct Maps<S: Simd> {
    pub layout: Layout,
    pub values: Buffer<S>,
}

/// One row of one group, and a task for one thread.
pub struct Row<'a, S: Simd> {
    pub group: usize,
    pub row: usize,
    pub values: &'a mut [Vector<S>],
}

impl<S: Simd> Maps<S> {
    pub fn new(simd: S, batch: usize, shape: Shape) -> Maps<S> {
        let layout = Layout::new::<S>(batch, shape);
        Maps { layout, values: Buffer::new(simd, layout.len()) }
    }

    #[inline(always)]
    pub fn pixel(&self, group: usize, row: usize, column: usize) -> &[Vector<S>] {
        &self.values[self.layout.at(group, row, column)..][..self.layout.pixel()]
    }

    #[inline(always)]
    pub fn row(&self, group: usize, row: usize) -> &[Vector<S>] {
        &self.values[self.layout.at(group, row, 0)..][..self.layout.row()]
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = Row<'_, S>> + Send {
        let layout = self.layout;
        self.values.chunks_exact_mut(layout.row()).enumerate().map(move |(index, values)| {
            let (group, row) = layout.locate(index);
            Row { group, row, values }
        })
    }

    /// The rough cost of one pass over the maps.
    pub fn cycles(&self) -> usize {
        CYCLES_PER_COPY * self.values.len()
    }

    /// Sets every image from its `[channel][row][column]`.
    pub fn fill<T: Copy + Sync>(
        &mut self,
        team: &Team<S>,
        images: &[&[T]],
        convert: impl Fn(T) -> f32 + Sync,
    ) {
        let layout @ Layout { shape, width, span, .. } = self.layout;
        team.each(
            2 * layout.batch * shape.values(),
            self.rows_mut(),
            #[inline(always)]
            |Row { group, row, values }| {
                // One line of each image, with its columns in the lanes; and the same, turned.
                let length = shape.width.div_ceil(lanes::<S>());
                let mut both = vec![splat(team.simd, 0.0); 2 * span * length];
                let (lines, turned) = both.split_at_mut(span * length);
                for channel in 0..shape.channels {
                    let first = (channel * shape.height + row) * shape.width;
                    for (lane, image) in images[layout.images(group)].iter().enumerate() {
                        let line = scalars_mut::<S>(&mut lines[lane * length..]);
                        for (to, &from) in line.iter_mut().zip(&image[first..][..shape.width]) {
                            *to = convert(from);
                        }
                    }
                    transpose(team.simd, lines, length, turned, width);
                    for column in 0..shape.width {
                        let to = &mut values[column * layout.pixel() + channel * width..][..width];
                        to.copy_from_slice(&turned[column * width..][..width]);
                    }
                }
            },
        );
    }

    /// The numbers as `[image][channel][row][column]`.
    pub fn read(&self) -> Vec<f32> {
        let Layout { shape, batch, span, .. } = self.layout;
        let pixels = shape.height * shape.width;
        let mut numbers = Vec::with_capacity(batch * shape.values());
        for image in 0..batch {
            let group = &scalars::<S>(&self.values)[image / span * shape.values() * span..];
            for channel in 0..shape.channels {
                let plane =
                    group[channel * span + image % span..].iter().step_by(shape.channels * span);
                numbers.extend(plane.take(pixels));
            }
        }
        numbers
    }
}
