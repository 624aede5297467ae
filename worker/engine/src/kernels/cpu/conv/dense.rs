//! Dense layers. Their weights outweigh their maps, so each pass streams through the weights once,
//! and the solver moves a block of them while it is still in the cache.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Job, MAX_PARTS, Output, Pass, paired};
use crate::kernels::Store;
use crate::kernels::cpu::buffer::Scratch;
use crate::kernels::cpu::maps::{CYCLES_PER_COPY, Layout, Maps};
use crate::kernels::cpu::pairs::Pairs;
use crate::kernels::cpu::param::{Param, Slab};
use crate::kernels::cpu::product::{Finish, Left, Run, multiply, multiply_fetching};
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
    pairs: Option<Pairs<S>>,
    Job { team, workspace, pass }: Job<S>,
    weights: &[Vector<S>],
    x: &Maps<S>,
    y: &mut Maps<S>,
    Output { bias, store }: Output,
) {
    let Pass { filter, places, .. } = pass;
    let (simd, width) = (team.simd, places.width);
    let share = filter.rows().div_ceil(MAX_PARTS).next_multiple_of(ROWS_PER_PART);
    let [parts] = workspace.shared.buffers([filter.rows().div_ceil(share) * places.len()]);
    team.each_with(
        &mut workspace.private,
        pass.cycles(),
        parts.chunks_exact_mut(places.len()).enumerate(),
        #[inline(always)]
        |scratch, (part, sums)| {
            let rows = part * share..filter.rows().min((part + 1) * share);
            let part = Part { simd, pass, weights, x: &x.values, rows };
            match pairs {
                Some(pairs) => part.paired(pairs, scratch, sums),
                None if is_scant::<S>(places) => part.scant(scratch, sums),
                None => part.plain(sums),
            }
        },
    );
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

/// Some rows of the forward sum.
struct Part<'a, S: Simd> {
    simd: S,
    pass: Pass,
    weights: &'a [Vector<S>],
    x: &'a [Vector<S>],
    rows: Range<usize>,
}

impl<S: Simd> Part<'_, S> {
    /// Its rows, `count` at a time, each with what becomes of their sums.
    fn blocks(&self, count: usize) -> impl Iterator<Item = (Range<usize>, Finish<'static>)> {
        let Range { start, end } = self.rows;
        let block =
            move |first| (first..end.min(first + count), Finish::accumulate(first == start));
        (start..end).step_by(count).map(block)
    }

    fn weights(&self, rows: &Range<usize>) -> &[Vector<S>] {
        &self.weights[rows.start * self.pass.filter.stride..rows.end * self.pass.filter.stride]
    }

    fn inputs(&self, group: usize, rows: &Range<usize>) -> &[Vector<S>] {
        let covered = self.pass.covered;
        &self.x[group * covered.group()..][rows.start * covered.width..rows.end * covered.width]
    }

    /// The share of the next block's weights that is fetched while `group` meets those of `rows`.
    fn ahead(&self, group: usize, rows: &Range<usize>) -> &[Vector<S>] {
        let next = rows.end..self.pass.filter.rows().min(rows.end + rows.len());
        share(self.weights(&next), group, self.pass.places.groups)
    }

    fn plain(&self, sums: &mut [Vector<S>]) {
        let Pass { filter, covered, places, .. } = self.pass;
        for (rows, finish) in self.blocks(FORWARD_BLOCK) {
            let (values, runs) = (scalars::<S>(self.weights(&rows)), Run::whole(rows.len()));
            let a = Left { values, rows: filter.maps, row_stride: 1, step_stride: filter.pitch };
            for (group, sums) in sums.chunks_exact_mut(places.group()).enumerate() {
                let b = covered.as_right(self.inputs(group, &rows));
                multiply_fetching(self.simd, a, b, &runs, sums, finish, self.ahead(group, &rows));
            }
        }
    }

    fn scant(&self, scratch: &mut Scratch<S>, sums: &mut [Vector<S>]) {
        let Pass { filter, places, .. } = self.pass;
        let [turned, padded] = scratch.buffers([places.batch * filter.stride, filter.pitch]);
        for (rows, finish) in self.blocks(FORWARD_BLOCK) {
            let values = scalars::<S>(self.inputs(0, &rows));
            let a = Left { values, rows: places.batch, row_stride: 1, step_stride: places.span };
            let b = filter.as_right(self.weights(&rows));
            multiply(self.simd, a, b, &Run::whole(rows.len()), turned, finish);
        }
        transpose(self.simd, turned, filter.stride, padded, 1);
        sums.copy_from_slice(&padded[..filter.maps]);
    }

    #[inline(always)]
    fn paired(&self, pairs: Pairs<S>, scratch: &mut Scratch<S>, sums: &mut [Vector<S>]) {
        let Pass { filter, covered, places, .. } = self.pass;
        let [weights, x] =
            scratch.buffers([filter.stride, covered.width].map(|n| n * FORWARD_BLOCK));
        for (rows, finish) in self.blocks(2 * FORWARD_BLOCK) {
            pairs.pack_across(self.weights(&rows), filter.stride, weights);
            let (values, runs) = (scalars::<S>(weights), Run::whole(rows.len().div_ceil(2)));
            let a = Left { values, rows: filter.maps, row_stride: 1, step_stride: filter.pitch };
            for (group, sums) in sums.chunks_exact_mut(places.group()).enumerate() {
                pairs.pack_across(self.inputs(group, &rows), covered.width, x);
                let b = covered.as_right(x);
                multiply_fetching(pairs, a, b, &runs, sums, finish, self.ahead(group, &rows));
            }
        }
    }
}

/// The `index`th of `count` pieces of `values`.
fn share<T>(values: &[T], index: usize, count: usize) -> &[T] {
    &values[values.len() * index / count..values.len() * (index + 1) / count]
}

pub fn backward<S: Simd>(
    pairs: Option<Pairs<S>>,
    Job { team, workspace, pass }: Job<S>,
    weights: &mut Param<S>,
    cue: Cue,
    dy: &Maps<S>,
    x: &mut Maps<S>,
    store: Option<Store>,
) {
    let Pass { filter, covered, places, .. } = pass;
    let (simd, width, square) = (team.simd, places.width, places.span * filter.stride);
    let [turned, packed] = workspace.shared.buffers([places.groups * square, places.len()]);
    team.each(
        dy.cycles(),
        turned.chunks_exact_mut(square).zip(packed.chunks_exact_mut(places.group())).enumerate(),
        #[inline(always)]
        |(group, (turned, packed))| {
            let dy = dy.pixel(group, 0, 0);
            if let Some(pairs) = pairs {
                paired::turn(pairs, pass, dy, packed, turned);
                pairs.pack_across(dy, width, packed);
            } else {
                transpose(simd, dy, width, turned, filter.stride);
            }
        },
    );
    let dy = if pairs.is_some() { packed } else { &dy.values[..] };
    let gradients = Gradients { simd, pass, dy, turned, store };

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
            let length = slab.values.len();
            let [gradient, weights, x] = scratch.buffers([length, length, BACKWARD_BLOCK * width]);
            match pairs {
                Some(pairs) => gradients.paired(pairs, &slab, inputs, [weights, x], gradient),
                None => gradients.plain(&slab, inputs, gradient),
            }
            slab.learn(simd, cue, gradient);
        },
    );
}

/// Finds the gradient of a slab of weights, and replaces its `inputs` in each group by theirs.
/// Meanwhile the slab is fetched for the solver.
struct Gradients<'a, S: Simd> {
    simd: S,
    pass: Pass,
    /// `[group][map][image]`, and `[group][image][map]`. Where there are pairs, both are packed.
    dy: &'a [Vector<S>],
    turned: &'a [Vector<S>],
    store: Option<Store>,
}

impl<S: Simd> Gradients<'_, S> {
    #[inline(always)]
    fn plain(&self, slab: &Slab<S>, inputs: Vec<&mut [Vector<S>]>, gradient: &mut [Vector<S>]) {
        let Gradients { simd, pass: pass @ Pass { filter, places, .. }, dy, turned, store } = *self;
        let rows = slab.values.len() / filter.stride;
        for (group, x) in inputs.into_iter().enumerate() {
            let [first, second] = self.ahead(slab, group);
            let a = Left { values: scalars::<S>(x), rows, row_stride: places.span, step_stride: 1 };
            let b = filter.as_right(&turned[group * places.span * filter.stride..]);
            let (runs, finish) =
                (Run::whole(places.images(group).len()), Finish::accumulate(group == 0));
            multiply_fetching(simd, a, b, &runs, gradient, finish, first);

            let Some(store) = store else { continue };
            if is_scant::<S>(places) {
                scant_gradient(simd, pass, slab.values, turned, x, store);
                continue;
            }
            let values = scalars::<S>(slab.values);
            let a = Left { values, rows, row_stride: filter.pitch, step_stride: 1 };
            let (b, runs) =
                (places.as_right(&dy[group * places.group()..]), Run::whole(filter.maps));
            multiply_fetching(simd, a, b, &runs, x, Finish::Store(None, store), second);
        }
    }

    #[inline(always)]
    fn paired(
        &self,
        pairs: Pairs<S>,
        slab: &Slab<S>,
        mut inputs: Vec<&mut [Vector<S>]>,
        [weights, packed]: [&mut [Vector<S>]; 2],
        gradient: &mut [Vector<S>],
    ) {
        let Gradients { pass: Pass { filter, places, .. }, dy, turned, store, .. } = *self;
        let (rows, row_stride) = (slab.values.len() / filter.stride, places.packed_along().span);
        for (group, x) in inputs.iter().enumerate() {
            pairs.pack_along(x, places.width, packed);
            let a = Left { values: scalars::<S>(packed), rows, row_stride, step_stride: 1 };
            let b = filter.as_right(&turned[group * places.span * filter.stride..]);
            let runs = Run::whole(places.images(group).len() / 2);
            let (finish, [ahead, _]) = (Finish::accumulate(group == 0), self.ahead(slab, group));
            multiply_fetching(pairs, a, b, &runs, gradient, finish, ahead);
        }

        let Some(store) = store else { return };
        pairs.pack_along(slab.values, filter.stride, weights);
        let half = filter.packed_along();
        let a =
            Left { values: scalars::<S>(weights), rows, row_stride: half.pitch, step_stride: 1 };
        for (group, x) in inputs.iter_mut().enumerate() {
            let (b, runs) = (places.as_right(&dy[group * places.group()..]), Run::whole(half.maps));
            let [_, ahead] = self.ahead(slab, group);
            multiply_fetching(pairs, a, b, &runs, x, Finish::Store(None, store), ahead);
        }
    }

    /// What the two products of `group` fetch.
    fn ahead<'a>(&self, slab: &'a Slab<S>, group: usize) -> [&'a [Vector<S>]; 2] {
        [&*slab.values, &*slab.moments].map(|all| share(all, group, self.pass.places.groups))
    }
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
