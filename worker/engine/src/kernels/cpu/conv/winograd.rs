//! Convolution with fewer multiplications, for strides of 1 and filters of 2 to 7 taps a side.
//!
//! The maps that a pass writes are cut into tiles. A tile takes one matrix product at each of 64
//! points, however many taps the filter has. Scattering is gathering with the filter turned half
//! round. The backward pass uses one transform of `dy` for both gradients, and a tile of `x` is
//! read and replaced by one thread alone.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::square::{SQUARE, Shared, Source, Target, convert, convert_with, evenly};
use super::transform::{Collect, CollectFilter, Evaluate, EvaluateFilter, Spread};
use super::transform::{POINTS, UNIT_POINT};
use super::{Job, MAX_PARTS, Output, Pass};
use crate::kernels::Store;
use crate::kernels::cpu::maps::{Layout, Maps};
use crate::kernels::cpu::param::Param;
use crate::kernels::cpu::product::{Finish, Left, Run, multiply};
use crate::kernels::cpu::team::Team;
use crate::kernels::cpu::vector::{Vector, put, scalars, splat, transpose};
use crate::solver::Cue;

/// About how many cycles it takes to transform one square of vectors.
const CYCLES_PER_SQUARE: usize = 300;
/// The vectors of each tap in one task of the filter's transform.
const FILTER_TASK: usize = 128;

/// About how many cycles `pass` takes, if this algorithm can do it.
pub fn cycles(pass: Pass) -> Option<usize> {
    let axes = [pass.window.rows, pass.window.columns];
    let suits = axes.iter().all(|axis| axis.stride == 1 && (2..POINTS).contains(&axis.size));
    suits.then(|| Tiling::new(pass).cycles())
}

/// How a pass is cut into tiles. Pairs are for rows and columns.
#[derive(Clone, Copy)]
struct Tiling {
    pass: Pass,
    from: Layout,
    to: Layout,
    taps: [usize; 2],
    /// The pixels that a tile writes.
    sides: [usize; 2],
    /// How far before them its inputs start.
    margins: [usize; 2],
    /// The tiles of one group.
    grid: [usize; 2],
    /// The vectors from one point's pixel to the next one's.
    slot: usize,
    /// The vectors from one point's filter to the next one's.
    layer: usize,
}

impl Tiling {
    fn new(pass: Pass) -> Tiling {
        let (from, to) = pass.orient(pass.covered, pass.places);
        let axes = [pass.window.rows, pass.window.columns];
        let sides = axes.map(|axis| POINTS + 1 - axis.size);
        // An odd count of cache lines spreads the points over the cache's sets.
        let line = 16 * from.width / from.span;
        let spread = |length: usize| (length.div_ceil(line) | 1) * line;
        Tiling {
            pass,
            from,
            to,
            taps: axes.map(|axis| axis.size),
            sides,
            margins: axes.map(|axis| pass.orient(axis.before, axis.size - 1 - axis.before).0),
            grid: [to.shape.height.div_ceil(sides[0]), to.shape.width.div_ceil(sides[1])],
            slot: spread(from.pixel().max(to.pixel())),
            layer: spread(pass.filter.channels * pass.filter.stride),
        }
    }

    fn tiles(self) -> usize {
        self.to.groups * self.grid[0] * self.grid[1]
    }

    fn cycles(self) -> usize {
        let products = SQUARE * self.from.pixel() * self.to.shape.channels / 2;
        let transforms = CYCLES_PER_SQUARE * (self.from.pixel() + self.to.pixel());
        self.tiles() * (products + transforms) + CYCLES_PER_SQUARE * self.layer
    }

    /// Where each pixel of a tile's square is in `layout`, if the square starts `margins` early.
    fn pixels(self, tile: usize, layout: Layout, margins: [usize; 2]) -> [Option<usize>; SQUARE] {
        let [rows, columns] = self.grid;
        let (group, place) = (tile / (rows * columns), [tile / columns % rows, tile % columns]);
        let pixel = |axis: usize, step: usize, side: usize| {
            (place[axis] * self.sides[axis] + step)
                .checked_sub(margins[axis])
                .filter(|&at| at < side)
        };
        std::array::from_fn(|at| {
            let row = pixel(0, at / POINTS, layout.shape.height)?;
            Some(layout.at(group, row, pixel(1, at % POINTS, layout.shape.width)?))
        })
    }

    /// Where each tap's weights are, in the order that makes this pass a gathering.
    fn tap_starts(self) -> [usize; SQUARE] {
        let ([rows, columns], filter) = (self.taps, self.pass.filter);
        std::array::from_fn(|at| {
            // Transforms visit only the filter's own corner of the square.
            let tap = (at / POINTS).min(rows - 1) * columns + (at % POINTS).min(columns - 1);
            self.pass.orient(tap, filter.taps - 1 - tap).0 * filter.channels * filter.stride
        })
    }

    /// Transforms the filter into `points`.
    fn prepare<S: Simd>(self, team: &Team<S>, filter: &[Vector<S>], points: &mut [Vector<S>]) {
        let length = self.pass.filter.channels * self.pass.filter.stride;
        let (taps, points) = (self.tap_starts(), Shared::new(points));
        team.each(CYCLES_PER_SQUARE * length, (0..length).step_by(FILTER_TASK), |first| {
            let length = FILTER_TASK.min(length - first);
            let from = Source::new(&filter[first..], taps, length);
            // SAFETY: each task has its own part of every point's layer.
            let mut to = unsafe { points.target(evenly(first, self.layer), length) };
            convert::<S, EvaluateFilter>(team.simd, self.taps, &from, &mut to);
        });
    }

    /// Transforms the inputs of `tile` into all but the first of `slots`.
    fn spread<S: Simd>(
        self,
        simd: S,
        tile: usize,
        from: &Maps<S>,
        zeros: &[Vector<S>],
        slots: &mut [Vector<S>],
    ) {
        let (pixels, length) = (self.pixels(tile, self.from, self.margins), self.from.pixel());
        let from = Source::padded(&from.values, pixels, &zeros[..length]);
        let mut to = Target::new(slots, evenly(self.slot, self.slot), length);
        convert::<S, Spread>(simd, self.sides, &from, &mut to);
    }

    /// Multiplies the input at `point` by its filter. The result takes the slot before the input's,
    /// which is spent and still in the cache.
    fn multiply<S: Simd>(
        self,
        simd: S,
        filter: &[Vector<S>],
        point: usize,
        bias: Option<&[f32]>,
        slots: &mut [Vector<S>],
    ) {
        let (result, input) = slots[point * self.slot..].split_at_mut(self.slot);
        let (row_stride, step_stride) = self.pass.orient(1, self.pass.filter.pitch);
        let values = scalars::<S>(&filter[point * self.layer..]);
        let a = Left { values, rows: self.to.shape.channels, row_stride, step_stride };
        let b = self.to.as_right(input);
        // What is added at this point is added to every pixel of the tile.
        let bias = bias.filter(|_| point == UNIT_POINT * POINTS + UNIT_POINT);
        let runs = Run::whole(self.from.shape.channels);
        multiply(simd, a, b, &runs, result, Finish::Store(bias, Store::Plain));
    }

    /// Transforms the results in `slots` back into a tile.
    fn collect<S: Simd>(
        self,
        simd: S,
        slots: &[Vector<S>],
        tile: &mut Target<Vector<S>>,
        store: Store,
    ) {
        let from = &Source::new(slots, evenly(0, self.slot), self.to.pixel());
        // One copy of the transform for each way to store keeps the branch out of its loop.
        macro_rules! storing {
            ($store:expr) => {
                convert_with::<S, Collect>(
                    simd,
                    self.sides,
                    from,
                    tile,
                    #[inline(always)]
                    |slot, result| put::<S>($store, slot, result),
                )
            };
        }
        match store {
            Store::Plain => convert::<S, Collect>(simd, self.sides, from, tile),
            Store::Relu => storing!(Store::Relu),
            Store::Gated => storing!(Store::Gated),
        }
    }

    /// The pixels that `tile` writes.
    fn own_pixels(self, tile: usize) -> [Option<usize>; SQUARE] {
        let mut pixels = self.pixels(tile, self.to, [0, 0]);
        for (at, pixel) in pixels.iter_mut().enumerate() {
            pixel.take_if(|_| at / POINTS >= self.sides[0] || at % POINTS >= self.sides[1]);
        }
        pixels
    }
}

impl Pass {
    /// The gradient of one point's filter, from the pixels on both its sides. The sum runs over
    /// `images`, so the place is first `turned` to have its maps in the lanes.
    fn correlate<S: Simd>(
        self,
        simd: S,
        (covered, place): (&[Vector<S>], &[Vector<S>]),
        images: usize,
        turned: &mut [Vector<S>],
        gradient: &mut [Vector<S>],
        finish: Finish,
    ) {
        let Pass { filter, places, .. } = self;
        transpose(simd, &place[..places.pixel()], places.width, turned, filter.stride);
        let values = scalars::<S>(covered);
        let a = Left { values, rows: filter.channels, row_stride: places.span, step_stride: 1 };
        multiply(simd, a, filter.as_right(turned), &Run::whole(images), gradient, finish);
    }
}

pub fn forward<S: Simd>(
    Job { team, workspace, pass }: Job<S>,
    filter: &[Vector<S>],
    from: &Maps<S>,
    to: &mut Maps<S>,
    Output { bias, store }: Output,
) {
    let (tiling @ Tiling { slot, layer, .. }, simd) = (Tiling::new(pass), team.simd);
    let [points] = workspace.shared.buffers([SQUARE * layer]);
    tiling.prepare(team, filter, points);
    let to = Shared::new(&mut to.values);
    let tiles = 0..tiling.tiles();
    team.each_with(&mut workspace.private, tiling.cycles(), tiles, |scratch, tile| {
        let [slots, outside] = scratch.buffers([(SQUARE + 1) * slot, slot]);
        outside.fill(splat(simd, 0.0));
        tiling.spread(simd, tile, from, outside, slots);
        for point in 0..SQUARE {
            tiling.multiply(simd, points, point, bias, slots);
        }
        let outside = &mut outside[..tiling.to.pixel()];
        // SAFETY: tiles do not overlap, and each is one task.
        let mut own = unsafe { to.padded_target(tiling.own_pixels(tile), outside) };
        tiling.collect(simd, slots, &mut own, store);
    });
}

pub fn backward<S: Simd>(
    Job { team, workspace, pass }: Job<S>,
    filter: &mut Param<S>,
    cue: Cue,
    dy: &Maps<S>,
    x: &mut Maps<S>,
    store: Option<Store>,
) {
    let (tiling @ Tiling { slot, layer, to, .. }, simd) = (Tiling::new(pass), team.simd);
    let matrix = pass.filter;
    let share = tiling.tiles().div_ceil(MAX_PARTS).max(2);
    let count = tiling.tiles().div_ceil(share);
    let [points, parts] = workspace.shared.buffers([SQUARE * layer, count * matrix.len()]);
    if store.is_some() {
        tiling.prepare(team, &filter.values, points);
    }
    let x = Shared::new(&mut x.values);
    team.each_with(
        &mut workspace.private,
        2 * tiling.cycles(),
        parts.chunks_exact_mut(matrix.len()).enumerate(),
        |scratch, (part, gradient)| {
            // The points of `dy`, of `x` and of the filter's gradient; and a pixel beyond the edge.
            let [slots, inputs, sums, turned, outside] = scratch.buffers([
                (SQUARE + 1) * slot,
                SQUARE * slot,
                SQUARE * layer,
                to.span * matrix.stride,
                slot,
            ]);
            for tile in (part * share..tiling.tiles()).take(share) {
                outside.fill(splat(simd, 0.0));
                tiling.spread(simd, tile, dy, outside, slots);
                let outside = &mut outside[..to.pixel()];
                // SAFETY: tiles do not overlap, and each is in one task.
                let mut own = unsafe { x.padded_target(tiling.own_pixels(tile), outside) };
                let mut evaluated = Target::new(inputs, evenly(0, slot), to.pixel());
                convert::<S, Evaluate>(simd, tiling.sides, &own.source(), &mut evaluated);

                let images = to.images(tile / (tiling.tiles() / to.groups)).len();
                let finish = Finish::accumulate(tile == part * share);
                for point in 0..SQUARE {
                    let pixels = pass.orient(&slots[(point + 1) * slot..], &inputs[point * slot..]);
                    let sums = &mut sums[point * layer..];
                    pass.correlate(simd, pixels, images, turned, sums, finish);
                    if store.is_some() {
                        tiling.multiply(simd, points, point, None, slots);
                    }
                }
                if let Some(store) = store {
                    tiling.collect(simd, slots, &mut own, store);
                }
            }
            let length = matrix.channels * matrix.stride;
            let from = Source::new(sums, evenly(0, layer), length);
            let mut to = Target::new(gradient, tiling.tap_starts(), length);
            convert::<S, CollectFilter>(simd, tiling.taps, &from, &mut to);
        },
    );
    filter.learn(team, cue, parts);
}
