//! The kernels that must know which image a lane holds: dropout and the two losses.

use fearless_simd::prelude::*;

use super::maps::{Layout, Maps, Row};
use super::team::Team;
use super::vector::{Vector, lanes, put, scalars, scalars_mut, splat};
use crate::kernels::{Dropout, Store, Verdict};

pub fn dropout<S: Simd>(
    team: &Team<S>,
    dropout: Dropout,
    key: u32,
    from: &Maps<S>,
    to: &mut Maps<S>,
    store: Store,
) {
    let layout @ Layout { shape, width, span, .. } = from.layout;
    team.each(
        4 * from.cycles(),
        to.rows_mut(),
        #[inline(always)]
        |Row { group, row, values }| {
            let mut mask = vec![splat(team.simd, 0.0); width];
            let starts = (group * span..).map(|image| (image * shape.values()) as u32);
            let starts = Vec::from_iter(starts.take(span));
            for (column, pixel) in values.chunks_exact_mut(layout.pixel()).enumerate() {
                let from = from.pixel(group, row, column).chunks_exact(width);
                for (channel, (to, from)) in pixel.chunks_exact_mut(width).zip(from).enumerate() {
                    let value = ((channel * shape.height + row) * shape.width + column) as u32;
                    for (factor, start) in scalars_mut::<S>(&mut mask).iter_mut().zip(&starts) {
                        *factor = dropout.factor(key, start.wrapping_add(value));
                    }
                    for ((to, &from), &mask) in to.iter_mut().zip(from).zip(&mask) {
                        put::<S>(store, to, from * mask);
                    }
                }
            }
        },
    );
}

/// Gives each image's verdict, and replaces `logits` by the gradient of the mean loss.
pub fn cross_entropy<S: Simd>(
    team: &Team<S>,
    labels: &[u32],
    logits: &mut Maps<S>,
    store: Store,
) -> Vec<Verdict> {
    let layout @ Layout { shape, batch, span, .. } = logits.layout;
    let mut verdicts = vec![Verdict::default(); batch];
    team.each(
        30 * batch * shape.channels,
        logits.rows_mut().zip(verdicts.chunks_mut(span)),
        #[inline(always)]
        |(Row { group, values, .. }, verdicts)| {
            let mut gradient = vec![splat(team.simd, 0.0); values.len()];
            let labels = &labels[layout.images(group)];
            for (lane, (verdict, &label)) in verdicts.iter_mut().zip(labels).enumerate() {
                let scores = &scalars::<S>(values)[lane..];
                let gradient = &mut scalars_mut::<S>(&mut gradient)[lane..];
                *verdict = softmax(scores, gradient, span, label as usize);
            }
            for (slot, gradient) in values.iter_mut().zip(gradient) {
                put::<S>(store, slot, gradient / batch as f32);
            }
        },
    );
    verdicts
}

/// Judges the scores that lie `stride` apart, and writes the gradient of their loss likewise.
fn softmax(scores: &[f32], gradient: &mut [f32], stride: usize, label: usize) -> Verdict {
    let places = (0..scores.len()).step_by(stride);
    let best = places.clone().fold(0, |best, at| if scores[at] > scores[best] { at } else { best });
    let mut total = 0.0;
    for at in places.clone() {
        gradient[at] = (scores[at] - scores[best]).exp();
        total += gradient[at];
    }
    places.for_each(|at| gradient[at] /= total);
    let right = label * stride;
    gradient[right] -= 1.0;
    Verdict { loss: total.ln() - (scores[right] - scores[best]), guess: (best / stride) as u32 }
}

/// Gives each image's verdict, and replaces `output` by the gradient of the mean loss.
pub fn squared_error<S: Simd>(
    team: &Team<S>,
    target: &Maps<S>,
    output: &mut Maps<S>,
    store: Store,
) -> Vec<Verdict> {
    let Layout { shape, batch, groups, width, span } = target.layout;
    let mut rows: Vec<Vector<S>> = vec![splat(team.simd, 0.0); groups * shape.height * width];
    team.each(
        target.cycles(),
        output.rows_mut().zip(rows.chunks_exact_mut(width)),
        #[inline(always)]
        |(Row { group, row, values }, sums)| {
            let targets = target.row(group, row).chunks_exact(width);
            for (outputs, targets) in values.chunks_exact_mut(width).zip(targets) {
                for ((output, &target), sum) in outputs.iter_mut().zip(targets).zip(&mut *sums) {
                    let error = *output - target;
                    *sum = error.mul_add(error, *sum);
                    put::<S>(store, output, error * (2.0 / batch as f32));
                }
            }
        },
    );
    let verdict = |image: usize| {
        let (group, lane) = (image / span, image % span);
        let rows = rows[group * shape.height * width..].chunks_exact(width).take(shape.height);
        let loss = rows.map(|sums| sums[lane / lanes::<S>()][lane % lanes::<S>()]).sum();
        Verdict { loss, guess: 0 }
    };
    (0..batch).map(verdict).collect()
}
