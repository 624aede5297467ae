//! The direct algorithm in bfloat16. Each pass packs its factors into [`Pairs`] along the axis that
//! it sums over: channels, maps or images.
//!
//! Winograd's algorithm has no such form: its transforms would magnify the rounding a hundredfold.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Direction, Job, Output, Pass, direct};
use crate::kernels::Store;
use crate::kernels::cpu::buffer::Scratch;
use crate::kernels::cpu::maps::{CYCLES_PER_COPY, Layout, Maps};
use crate::kernels::cpu::pairs::Pairs;
use crate::kernels::cpu::param::{Matrix, Param};
use crate::kernels::cpu::product::{Arithmetic, Finish, Left, Run, multiply};
use crate::kernels::cpu::slide;
use crate::kernels::cpu::vector::{Vector, lanes, scalars, splat, transpose};
use crate::solver::Cue;

/// The most places in one product of the filter's gradient. They stay in the first cache.
const PLACES: usize = 4;

/// `pass` as it is once the maps that it reads, and its filter, are packed.
fn packed(mut pass: Pass) -> Pass {
    let Pass { direction, filter, covered, places, .. } = &mut pass;
    match direction {
        Direction::Gather => {
            filter.channels = filter.channels.div_ceil(2);
            covered.shape.channels = filter.channels;
        }
        Direction::Scatter => {
            *filter = filter.packed_along();
            places.shape.channels = filter.maps;
        }
    }
    pass
}

/// About how many cycles `pass` takes.
pub fn cycles(pass: Pass) -> usize {
    packed(pass).cycles() + 2 * CYCLES_PER_COPY * pass.orient(pass.covered, pass.places).0.len()
}

pub fn forward<S: Simd>(
    pairs: Pairs<S>,
    Job { team, workspace, pass }: Job<S>,
    filter: &[Vector<S>],
    from: &Maps<S>,
    to: &mut Maps<S>,
    output: Output,
) {
    let (half, Matrix { channels, stride, .. }) = (packed(pass), pass.filter);
    let layout = half.orient(half.covered, half.places).0;
    let [weights, inputs] = workspace.packed.buffers([half.filter.len(), layout.len()]);
    let taps = weights.chunks_exact_mut(half.filter.channels * half.filter.stride);
    team.each(
        CYCLES_PER_COPY * filter.len(),
        filter.chunks_exact(channels * stride).zip(taps),
        #[inline(always)]
        |(tap, to)| match pass.direction {
            Direction::Gather => pairs.pack_across(tap, stride, to),
            Direction::Scatter => pairs.pack_along(tap, stride, to),
        },
    );
    team.each(
        from.cycles(),
        from.values.chunks_exact(from.layout.row()).zip(inputs.chunks_exact_mut(layout.row())),
        #[inline(always)]
        |(row, to)| {
            let pixels = row.chunks_exact(from.layout.pixel());
            for (pixel, to) in pixels.zip(to.chunks_exact_mut(layout.pixel())) {
                pairs.pack_across(pixel, layout.width, to);
            }
        },
    );
    direct::apply(pairs, (team, &mut workspace.private, half), weights, inputs, to, output);
}

pub fn backward<S: Simd>(
    pairs: Pairs<S>,
    Job { team, workspace, pass }: Job<S>,
    filter: &mut Param<S>,
    cue: Cue,
    dy: &Maps<S>,
    x: &mut Maps<S>,
    store: Option<Store>,
) {
    let (covered, places) = pass.orient(dy, &*x);
    let layout = covered.layout.packed_along();
    let [inputs] = workspace.packed.buffers([layout.len()]);
    let rows = covered.values.chunks_exact(covered.layout.row());
    team.each(
        covered.cycles(),
        rows.zip(inputs.chunks_exact_mut(layout.row())),
        #[inline(always)]
        |(row, to)| pairs.pack_along(row, covered.layout.width, to),
    );
    let means = (team, &mut workspace.private[..], pass);
    let length = direct::in_parts(means, &mut workspace.shared, |rows, scratch, gradient| {
        correlate(pairs, pass, (inputs, places), rows, scratch, gradient);
    });
    if let Some(store) = store {
        let job = Job { team, workspace: &mut *workspace, pass };
        forward(pairs, job, &filter.values, dy, x, Output { bias: None, store });
    }
    let [parts] = workspace.shared.buffers([length]);
    filter.learn(team, cue, parts);
}

/// Turns `pixel`, which is `[map][image]`, into `[pair of images][map]` by way of `packed`.
pub fn turn<S: Simd>(
    pairs: Pairs<S>,
    Pass { filter, places, .. }: Pass,
    pixel: &[Vector<S>],
    packed: &mut [Vector<S>],
    turned: &mut [Vector<S>],
) {
    let (simd, half) = (pairs.simd(), places.packed_along());
    simd.vectorize(
        #[inline(always)]
        || pairs.pack_along(pixel, places.width, packed),
    );
    transpose(simd, &packed[..half.pixel()], half.width, turned, filter.stride);
}

/// Sets `gradient` to the share that comes from these `rows` of places. `covered` is packed.
fn correlate<S: Simd>(
    pairs: Pairs<S>,
    pass @ Pass { window, filter, .. }: Pass,
    (covered, places): (&[Vector<S>], &Maps<S>),
    rows: Range<usize>,
    scratch: &mut Scratch<S>,
    gradient: &mut [Vector<S>],
) {
    let layout @ Layout { shape, span, .. } = pass.covered.packed_along();
    let (square, columns) = (span * filter.stride, pass.places.shape.width);
    let [turned, packed] = scratch.buffers([PLACES * square, pass.places.pixel()]);
    let taps = |column| slide::taps(window.columns, column, shape.width);
    let mut runs = Vec::with_capacity(PLACES);
    gradient.fill(splat(pairs.simd(), 0.0));
    for (group, row) in rows.map(|row| pass.places.locate(row)) {
        let (down, top) = slide::taps(window.rows, row, shape.height);
        let mut column = 0;
        while column < columns {
            // Neighbours whose windows meet the same taps are the runs of one product.
            let (across, left) = taps(column);
            let alike = (column..columns).take(PLACES).take_while(|&at| taps(at).0 == across);
            runs.clear();
            for (place, at) in alike.enumerate() {
                let pixel = places.pixel(group, row, at);
                turn(pairs, pass, pixel, packed, &mut turned[place * square..]);
                runs.push(Run {
                    left: place * window.columns.stride * layout.pixel() * lanes::<S>(),
                    right: place * square,
                    steps: pass.places.images(group).len() / 2,
                });
            }
            for (tap, row) in down.clone().zip(top..) {
                let values = scalars::<S>(&covered[layout.at(group, row, left)..]);
                let rows = across.len() * filter.channels;
                let a = Left { values, rows, row_stride: span, step_stride: 1 };
                let first = (tap * window.columns.size + across.start) * filter.channels;
                let gradient = &mut gradient[first * filter.stride..];
                multiply(pairs, a, filter.as_right(turned), &runs, gradient, Finish::Add);
            }
            column += runs.len();
        }
    }
}
