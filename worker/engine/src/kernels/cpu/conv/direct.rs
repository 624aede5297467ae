//! Convolution as it is defined, for any size, stride and padding.
//!
//! The pixels under one row of a window are adjacent in memory, and so are their weights. So each
//! row is one run of a matrix product, with nothing copied.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Direction, Job, MAX_PARTS, Output, Pass, thin};
use crate::kernels::Store;
use crate::kernels::cpu::buffer::Scratch;
use crate::kernels::cpu::maps::{Maps, Row};
use crate::kernels::cpu::param::Param;
use crate::kernels::cpu::product::{Arithmetic, Finish, Left, Run, multiply};
use crate::kernels::cpu::slide;
use crate::kernels::cpu::team::Team;
use crate::kernels::cpu::vector::{Vector, put, scalars, splat, transpose};
use crate::solver::Cue;

/// The fewest cycles that are worth a part of the filter's gradient.
const CYCLES_PER_PART: usize = 100_000;

/// A team, a scratch for each of its threads, and the pass that they are to do.
type Means<'a, S> = (&'a Team<S>, &'a mut [Scratch<S>], Pass);

pub fn forward<S: Simd>(
    Job { team, workspace, pass }: Job<S>,
    filter: &[Vector<S>],
    from: &Maps<S>,
    to: &mut Maps<S>,
    output: Output,
) {
    apply(team.simd, (team, &mut workspace.private, pass), filter, &from.values, to, output);
}

pub fn backward<S: Simd>(
    Job { team, workspace, pass }: Job<S>,
    filter: &mut Param<S>,
    cue: Cue,
    dy: &Maps<S>,
    x: &mut Maps<S>,
    store: Option<Store>,
) {
    let (maps, means) = (pass.orient(dy, &*x), (team, &mut workspace.private[..], pass));
    let length = in_parts(means, &mut workspace.shared, |rows, scratch, gradient| {
        let correlate = if thin::suits(pass) { thin::correlate } else { correlate };
        correlate(team.simd, pass, maps, rows, scratch, gradient);
    });
    if let Some(store) = store {
        let job = Job { team, workspace: &mut *workspace, pass };
        forward(job, &filter.values, dy, x, Output { bias: None, store });
    }
    let [parts] = workspace.shared.buffers([length]);
    filter.learn(team, cue, parts);
}

/// Has `correlate` make the filter's gradient in parts, each from some rows of places. They are
/// left at the start of `shared`, and their length is returned.
pub fn in_parts<S: Simd>(
    (team, private, pass): Means<S>,
    shared: &mut Scratch<S>,
    correlate: impl Fn(Range<usize>, &mut Scratch<S>, &mut [Vector<S>]) + Sync,
) -> usize {
    let rows = pass.places.groups * pass.places.shape.height;
    let share = rows.div_ceil((pass.cycles() / CYCLES_PER_PART).clamp(1, MAX_PARTS));
    let [parts] = shared.buffers([rows.div_ceil(share) * pass.filter.len()]);
    let tasks = parts.chunks_exact_mut(pass.filter.len()).enumerate();
    team.each_with(private, pass.cycles(), tasks, |scratch, (part, gradient)| {
        correlate(part * share..rows.min((part + 1) * share), scratch, gradient);
    });
    parts.len()
}

/// Does a pass whose `filter` and inputs are numbers of `arithmetic`.
pub fn apply<S: Simd>(
    arithmetic: impl Arithmetic<S>,
    means: Means<S>,
    filter: &[Vector<S>],
    from: &[Vector<S>],
    to: &mut Maps<S>,
    output: Output,
) {
    match means.2.direction {
        Direction::Gather => gather(arithmetic, means, scalars::<S>(filter), from, to, output),
        Direction::Scatter => scatter(arithmetic, means, scalars::<S>(filter), from, to, output),
    }
}

/// Each place is one product, whose runs are the rows of its window.
fn gather<S: Simd>(
    arithmetic: impl Arithmetic<S>,
    (team, _, pass): Means<S>,
    weights: &[f32],
    covered: &[Vector<S>],
    places: &mut Maps<S>,
    Output { bias, store }: Output,
) {
    let Pass { window, filter, covered: layout, .. } = pass;
    let a = Left { values: weights, rows: filter.maps, row_stride: 1, step_stride: filter.pitch };
    let b = layout.as_right(covered);
    team.each(pass.cycles(), places.rows_mut(), |Row { group, row, values }| {
        let (down, top) = slide::taps(window.rows, row, layout.shape.height);
        let mut runs = Vec::with_capacity(down.len());
        for (column, place) in values.chunks_exact_mut(pass.places.pixel()).enumerate() {
            let (across, left) = slide::taps(window.columns, column, layout.shape.width);
            runs.clear();
            runs.extend(down.clone().zip(top..).map(|(tap, row)| Run {
                left: (tap * window.columns.size + across.start) * filter.channels * filter.pitch,
                right: layout.at(group, row, left),
                steps: across.len() * filter.channels,
            }));
            multiply(arithmetic, a, b, &runs, place, Finish::Store(bias, store));
        }
    });
}

/// Each covered row is summed apart. A column of places adds to it in one product, whose rows are
/// the taps and channels of a window's row. So even a single channel fills a tile.
fn scatter<S: Simd>(
    arithmetic: impl Arithmetic<S>,
    (team, private, pass): Means<S>,
    weights: &[f32],
    places: &[Vector<S>],
    covered: &mut Maps<S>,
    Output { bias, store }: Output,
) {
    let Pass { window, filter, covered: layout, .. } = pass;
    let (simd, width, tap) = (team.simd, layout.width, filter.channels * filter.pitch);
    team.each_with(
        private,
        pass.cycles(),
        covered.rows_mut(),
        #[inline(always)]
        |scratch, Row { group, row, values }| {
            let [sums] = scratch.buffers([layout.row()]);
            for pixel in sums.chunks_exact_mut(layout.pixel()) {
                for (channel, sums) in pixel.chunks_exact_mut(width).enumerate() {
                    sums.fill(splat(simd, bias.map_or(0.0, |bias| bias[channel])));
                }
            }
            let runs = slide::covering(window.rows, row, pass.places.shape.height);
            let runs = Vec::from_iter(runs.map(|(row, down)| Run {
                left: down * window.columns.size * tap,
                right: pass.places.at(group, row, 0),
                steps: filter.maps,
            }));
            for column in 0..pass.places.shape.width {
                let (across, left) = slide::taps(window.columns, column, layout.shape.width);
                let (values, rows) =
                    (&weights[across.start * tap..], across.len() * filter.channels);
                let a = Left { values, rows, row_stride: filter.pitch, step_stride: 1 };
                let b = layout.as_right(&places[column * pass.places.pixel()..]);
                multiply(arithmetic, a, b, &runs, &mut sums[left * layout.pixel()..], Finish::Add);
            }
            for (slot, &sum) in values.iter_mut().zip(&*sums) {
                put::<S>(store, slot, sum);
            }
        },
    );
}

/// Sets `gradient` to the share that comes from these `rows` of places. The sum runs over images, so
/// each place is first turned to have its maps in the lanes, as the filter has.
fn correlate<S: Simd>(
    simd: S,
    Pass { window, filter, covered: layout, .. }: Pass,
    (covered, places): (&Maps<S>, &Maps<S>),
    rows: Range<usize>,
    scratch: &mut Scratch<S>,
    gradient: &mut [Vector<S>],
) {
    let [turned] = scratch.buffers([layout.span * filter.stride]);
    gradient.fill(splat(simd, 0.0));
    for (group, row) in rows.map(|row| places.layout.locate(row)) {
        let images = Run::whole(layout.images(group).len());
        let (down, top) = slide::taps(window.rows, row, layout.shape.height);
        for column in 0..places.layout.shape.width {
            transpose(simd, places.pixel(group, row, column), layout.width, turned, filter.stride);
            let (across, left) = slide::taps(window.columns, column, layout.shape.width);
            for (tap, row) in down.clone().zip(top..) {
                let values = scalars::<S>(&covered.values[layout.at(group, row, left)..]);
                let rows = across.len() * filter.channels;
                let a = Left { values, rows, row_stride: layout.span, step_stride: 1 };
                let first = (tap * window.columns.size + across.start) * filter.channels;
                let gradient = &mut gradient[first * filter.stride..];
                multiply(simd, a, filter.as_right(turned), &images, gradient, Finish::Add);
            }
        }
    }
}
