//! Batch normalisation: one pass for the sums and one for the results, in each direction.

use fearless_simd::prelude::*;

use super::maps::{Layout, Maps, Row};
use super::param::Param;
use super::sums;
use super::team::Team;
use super::vector::{Vector, put, scalars_mut};
use crate::kernels::{Mode, NORM_EPSILON, NORM_MOMENTUM, NormParams, Store};
use crate::solver::Cue;

/// How the last forward pass normalised each map.
#[derive(Default)]
pub struct Norm(Vec<Statistics>);

#[derive(Clone, Copy)]
struct Statistics {
    mean: f32,
    /// `1 / √(variance + ε)`.
    precision: f32,
}

impl Statistics {
    fn new(mean: f32, variance: f32) -> Statistics {
        Statistics { mean, precision: (variance + NORM_EPSILON).sqrt().recip() }
    }
}

/// How many values each map has in a batch.
fn count(Layout { shape, batch, .. }: Layout) -> f64 {
    (batch * shape.height * shape.width) as f64
}

impl Norm {
    pub fn forward<S: Simd>(
        &mut self,
        team: &Team<S>,
        params: &mut NormParams<Param<S>>,
        mode: Mode,
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) {
        let means = scalars_mut::<S>(&mut params.mean.values).iter_mut();
        let running = means.zip(scalars_mut::<S>(&mut params.variance.values));
        self.0.clear();
        if mode == Mode::Training {
            let correction = (count(x.layout) / (count(x.layout) - 1.0).max(1.0)) as f32;
            for ((mean, variance), running) in moments(team, x).zip(running) {
                *running.0 += NORM_MOMENTUM * (mean - *running.0);
                *running.1 += NORM_MOMENTUM * (variance * correction - *running.1);
                self.0.push(Statistics::new(mean, variance));
            }
        } else {
            self.0.extend(running.map(|(mean, variance)| Statistics::new(*mean, *variance)));
        }

        let (scale, shift) = (params.scale.scalars(), params.shift.scalars());
        combine(
            team,
            x,
            y,
            store,
            |map| [self.0[map].mean, scale[map] * self.0[map].precision, shift[map]],
            #[inline(always)]
            |[mean, gain, shift], x, _| (x - mean).mul_add(gain, shift),
        );
    }

    pub fn backward<S: Simd>(
        &self,
        team: &Team<S>,
        NormParams { scale, shift, .. }: &mut NormParams<Param<S>>,
        cue: Cue,
        dy: &Maps<S>,
        x: &mut Maps<S>,
        store: Store,
    ) {
        let (inputs, gradients, statistics) = (&x.values[..], &dy.values[..], &self.0[..]);
        let mut sums = sums::per_map(
            team,
            x.layout,
            #[inline(always)]
            move |map, at| [gradients[at], gradients[at] * (inputs[at] - statistics[map].mean)],
        );
        for ([_, d_scale], statistics) in sums.iter_mut().zip(statistics) {
            *d_scale *= f64::from(statistics.precision);
        }

        let count = count(x.layout);
        let coefficients = |map: usize| {
            let Statistics { mean, precision } = statistics[map];
            let [offset, slope] = sums[map].map(|sum| (sum / count) as f32);
            [mean, slope * precision, offset, scale.scalars()[map] * precision]
        };
        combine(
            team,
            dy,
            x,
            store,
            coefficients,
            #[inline(always)]
            |[mean, slope, offset, gain], dy, x| (dy - (x - mean).mul_add(slope, offset)) * gain,
        );
        shift.learn_per_map(team, cue, sums.iter().map(|sums| sums[0]));
        scale.learn_per_map(team, cue, sums.iter().map(|sums| sums[1]));
    }
}

/// The mean and the variance of each map.
fn moments<S: Simd>(team: &Team<S>, x: &Maps<S>) -> impl Iterator<Item = (f32, f32)> {
    // Measuring from one of the map's own values keeps the squares from cancelling.
    let Layout { shape, width, .. } = x.layout;
    let middle = x.pixel(0, shape.height / 2, shape.width / 2);
    let pivots = Vec::from_iter(middle.iter().step_by(width).map(|vector| vector[0]));
    let (values, borrowed) = (&x.values[..], &pivots[..]);
    let sums = sums::per_map(
        team,
        x.layout,
        #[inline(always)]
        move |map, at| {
            let distance = values[at] - borrowed[map];
            [distance, distance * distance]
        },
    );
    let count = count(x.layout);
    sums.into_iter().zip(pivots).map(move |(sums, pivot)| {
        let [mean, square] = sums.map(|sum| sum / count);
        // Rounding may leave a constant map's variance below zero. `max` would hide a NaN.
        (pivot + mean as f32, (square - mean * mean).abs() as f32)
    })
}

/// Stores `formula(coefficients(map), from, to)` in `to`.
#[inline(always)]
fn combine<S: Simd, const N: usize>(
    team: &Team<S>,
    from: &Maps<S>,
    to: &mut Maps<S>,
    store: Store,
    coefficients: impl Fn(usize) -> [f32; N],
    formula: impl Fn([f32; N], Vector<S>, Vector<S>) -> Vector<S> + Sync,
) {
    let Layout { shape, width, .. } = from.layout;
    let coefficients = Vec::from_iter((0..shape.channels).map(coefficients));
    team.each(
        from.cycles(),
        to.rows_mut(),
        #[inline(always)]
        |Row { group, row, values }| {
            let pairs =
                values.chunks_exact_mut(width).zip(from.row(group, row).chunks_exact(width));
            for ((to, from), &coefficients) in pairs.zip(coefficients.iter().cycle()) {
                for (to, &from) in to.iter_mut().zip(from) {
                    put::<S>(store, to, formula(coefficients, from, *to));
                }
            }
        },
    );
}
