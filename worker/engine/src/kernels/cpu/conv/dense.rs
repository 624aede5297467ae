//! Dense layers. Their weights outweigh their maps, so each pass streams through the weights once,
//! and the solver moves a block of them while it is still in the cache.

use fearless_simd::prelude::*;

use super::{Job, MAX_PARTS, Output, Pass};
use crate::kernels::Store;
use crate::kernels::cpu::maps::{CYCLES_PER_COPY, Maps};
use crate::kernels::cpu::param::Param;
use crate::kernels::cpu::product::{Finish, Left, Right, Run, multiply};
use crate::kernels::cpu::vector::{Vector, put, scalars, splat, transpose};
use crate::solver::Cue;

/// The rows of weights in one product of the forward pass. Their inputs fit the first cache.
const FORWARD_BLOCK: usize = 64;
/// The fewest rows that are worth a part of the forward sum.
const ROWS_PER_PART: usize = 4 * FORWARD_BLOCK;
/// The rows of weights that learn together.
const BACKWARD_BLOCK: usize = 48;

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
    team.each(pass.cycles(), parts.chunks_exact_mut(places.len()).enumerate(), |(part, sums)| {
        let (start, end) = (part * share, filter.rows().min((part + 1) * share));
        for first in (start..end).step_by(FORWARD_BLOCK) {
            let values = scalars::<S>(&weights[first * filter.stride..]);
            let a = Left { values, rows: filter.maps, row_stride: 1, step_stride: filter.pitch };
            let runs = Run::whole(FORWARD_BLOCK.min(end - first));
            for (group, sums) in sums.chunks_exact_mut(places.group()).enumerate() {
                let values = &x.values[group * covered.group() + first * width..];
                let b = Right::<S> { values, columns: width, stride: width };
                multiply(simd, a, b, &runs, sums, Finish::accumulate(first == start));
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
                let values = &turned[group * square..];
                let b = Right::<S> { values, columns: filter.columns, stride: filter.stride };
                let images = Run::whole(places.images(group).len());
                multiply(simd, a, b, &images, gradient, Finish::accumulate(group == 0));

                if let Some(store) = store {
                    let values = scalars::<S>(slab.values);
                    let a = Left { values, rows, row_stride: filter.pitch, step_stride: 1 };
                    let values = dy.pixel(group, 0, 0);
                    let b = Right::<S> { values, columns: width, stride: width };
                    multiply(simd, a, b, &Run::whole(filter.maps), x, Finish::Store(None, store));
                }
            }
            slab.learn(simd, cue, gradient);
        },
    );
}
