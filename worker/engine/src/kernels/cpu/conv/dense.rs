//! Dense layers. Their weights outweigh their maps, so each pass streams through the weights once,
//! and the solver moves a block of them while it is still in the cache.

use fearless_simd::prelude::*;

use super::{Job, MAX_PARTS, Output, Pass};
use crate::kernels::Store;
use crate::kernels::cpu::maps::{CYCLES_PER_COPY, Layout, Maps};
use crate::kernels::cpu::param::Param;
use crate::kernels::cpu::product::{Finish, Left, Run, multiply};
use crate::kernels::cpu::vector::{Vector, lanes, put, scalars, splat, transpose};
use crate::solver::Cue;

/// The rows of weights in one product of the forward pass. Their inputs fit the first cache.
const FORWARD_BLOCK: usize = 64;
/// The fewest rows that are worth a part of the forward sum.
const ROWS_PER_PART: usize = 4 * FORWARD_BLOCK;
/// The rows of weights that learn together.
const BACKWARD_BLOCK: usize = 48;

/// Whether a batch leaves most lanes empty, as 2 images do. The lanes then run over maps instead.
pub fn is_scant<S: Simd>(layout: Layout) -> bool {
    4 * layout.batch <= lanes::<S>()
}

pub fn forward<S: Simd>(
    Job { team, workspace, pass }: Job<S>,
    weights: &[Vector<S>],
    x: &Maps<S>,
    y: &mut Maps<S>,
    Output { bias, store }: Output,
) {
    let Pass { filter, covered, places, .. } = pass;
    let (simd, width) = (team.simd, places.width);
    let share = filter.rows().div_ceil(MAX_PARTS).next_multiple_of(ROWS_PER_PART);
    let [parts] = workspace.shared.buffers([filter.rows().div_ceil(share) * places.len()]);
    let tasks = parts.chunks_exact_mut(places.len()).enumerate();
    team.each_with(&mut workspace.private, pass.cycles(), tasks, |scratch, (part, sums)| {
        let (start, end) = (part * share, filter.rows().min((part + 1) * share));
        let blocks = (start..end).step_by(FORWARD_BLOCK).map(|first| {
            (first, Run::whole(FORWARD_BLOCK.min(end - first)), Finish::accumulate(first == start))
        });
        if is_scant::<S>(places) {
            let [turned, padded] = scratch.buffers([places.batch * filter.stride, filter.pitch]);
            for (first, runs, finish) in blocks {
                let values = scalars::<S>(&x.values[first..]);
                let a =
                    Left { values, rows: places.batch, row_stride: 1, step_stride: places.span };
                multiply(
                    simd,
                    a,
                    filter.as_right(&weights[first * filter.stride..]),
                    &runs,
                    turned,
                    finish,
                );
            }
            transpose(simd, turned, filter.stride, padded, 1);
            sums.copy_from_slice(&padded[..filter.maps]);
            return;
        }
        for (first, runs, finish) in blocks {
            let values = scalars::<S>(&weights[first * filter.stride..]);
            let a = Left { values, rows: filter.maps, row_stride: 1, step_stride: filter.pitch };
            for (group, sums) in sums.chunks_exact_mut(places.group()).enumerate() {
                let b = covered.as_right(&x.values[group * covered.group() + first * width..]);
                multiply(simd, a, b, &runs, sums, finish);
            }
        }
    });
    team.each(
        CYCLES_PER_COPY * parts.len(),
        y.values.chunks_exact_mut(places.group()).enumerate(),
        #[inline(always)]
        |(group, y)| {
            for (map, y) in y.chunks_exact_mut(width).enumerate() {
                let bias = splat(simd, bias.map_or(0.0, |bias| bias[map]));
                for (slot, first) in y.iter_mut().zip(group * places.group() + map * width..) {
                    let (mut sum, mut at) = (bias, first);
                    while let Some(&part) = parts.get(at) {
                        (sum, at) = (sum + part, at + places.len());
                    }
                    put::<S>(store, slot, sum);
                }
            }
        },
    );
}

pub fn backward<S: Simd>(
    Job { team, workspace, pass }: Job<S>,
    weights: &mut Param<S>,
    cue: Cue,
    dy: &Maps<S>,
    x: &mut Maps<S>,
    store: Option<Store>,
) {
    let Pass { filter, covered, places, .. } = pass;
    let (simd, width, square) = (team.simd, places.width, places.span * filter.stride);
    let [turned] = workspace.shared.buffers([places.groups * square]);
    team.each(
        dy.cycles(),
        turned.chunks_exact_mut(square).enumerate(),
        #[inline(always)]
        |(group, turned)| transpose(simd, dy.pixel(group, 0, 0), width, turned, filter.stride),
    );

    // A block of weights goes with the same rows of every group of `x`.
    let groups = x.values.chunks_exact_mut(covered.group());
    let mut groups = Vec::from_iter(groups.map(|group| group.chunks_mut(BACKWARD_BLOCK * width)));
    let blocks = weights.slabs(BACKWARD_BLOCK * filter.stride);
    let blocks =
        blocks.map(|slab| (slab, Vec::from_iter(groups.iter_mut().flat_map(|x| x.next()))));
    team.each_with(
        &mut workspace.private,
        2 * pass.cycles(),
        blocks,
        #[inline(always)]
        |scratch, (slab, inputs)| {
            let rows = slab.values.len() / filter.stride;
            let [gradient] = scratch.buffers([slab.values.len()]);
            for (group, x) in inputs.into_iter().enumerate() {
                let a =
                    Left { values: scalars::<S>(x), rows, row_stride: places.span, step_stride: 1 };
                let turned = &turned[group * square..];
                let images = Run::whole(places.images(group).len());
                multiply(
                    simd,
                    a,
                    filter.as_right(turned),
                    &images,
                    gradient,
                    Finish::accumulate(group == 0),
                );

                let Some(store) = store else { continue };
                if is_scant::<S>(places) {
                    scant_gradient(simd, pass, slab.values, turned, x, store);
                } else {
                    let values = scalars::<S>(slab.values);
                    let a = Left { values, rows, row_stride: filter.pitch, step_stride: 1 };
                    let b = places.as_right(dy.pixel(group, 0, 0));
                    multiply(simd, a, b, &Run::whole(filter.maps), x, Finish::Store(None, store));
                }
            }
            slab.learn(simd, cue, gradient);
        },
    );
}

/// Replaces `x` by its gradient: the dot product of each row of `weights` with each image's `turned` dy.
#[inline(always)]
fn scant_gradient<S: Simd>(
    simd: S,
    Pass { filter, places, .. }: Pass,
    weights: &[Vector<S>],
    turned: &[Vector<S>],
    x: &mut [Vector<S>],
    store: Store,
) {
    let zero = splat(simd, 0.0);
    let lane_numbers = Vector::<S>::from_fn(simd, |lane| lane as f32);
    for (row, x) in x.iter_mut().enumerate() {
        let weights = &weights[row * filter.stride..][..filter.columns];
        let mut gradient = zero;
        for image in 0..places.batch {
            let mut sum = zero;
            for (&weight, &dy) in weights.iter().zip(&turned[image * filter.stride..]) {
                sum = weight.mul_add(dy, sum);
            }
            let own_lane = lane_numbers.simd_eq(image as f32);
            gradient = own_lane.select(splat(simd, sum.reduce_sum()), gradient);
        }
        put::<S>(store, x, gradient);
    }
}
