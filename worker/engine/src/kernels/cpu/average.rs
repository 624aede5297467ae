//! The kernels of means: average pooling, and subtracting the mean image.

use fearless_simd::prelude::*;
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::Window;

use super::maps::{Layout, Maps, Row};
use super::param::Param;
use super::slide;
use super::team::Team;
use super::vector::{Vector, put, scalars, splat};
use crate::kernels::Store;

/// The share that each pixel of `covered` has in the window at `row` and `column`.
#[inline(always)]
fn share(window: Window, covered: Shape, row: usize, column: usize) -> f32 {
    let rows = slide::taps(window.rows, row, covered.height).0.len();
    1.0 / (rows * slide::taps(window.columns, column, covered.width).0.len()) as f32
}

/// Stores a weighted sum of pixels in `to`.
#[inline(always)]
fn blend<S: Simd>(simd: S, terms: &[(f32, &[Vector<S>])], to: &mut [Vector<S>], store: Store) {
    for (at, to) in to.iter_mut().enumerate() {
        let mut sum = splat(simd, 0.0);
        for &(share, pixel) in terms {
            sum = pixel[at].mul_add(splat(simd, share), sum);
        }
        put::<S>(store, to, sum);
    }
}

pub fn forward<S: Simd>(
    team: &Team<S>,
    window: Window,
    x: &Maps<S>,
    y: &mut Maps<S>,
    store: Store,
) {
    let (shape, length) = (x.layout.shape, x.layout.pixel());
    team.each(
        x.cycles(),
        y.rows_mut(),
        #[inline(always)]
        |Row { group, row, values }| {
            let (down, top) = slide::taps(window.rows, row, shape.height);
            let mut terms = Vec::new();
            for (column, y) in values.chunks_exact_mut(length).enumerate() {
                let (across, left) = slide::taps(window.columns, column, shape.width);
                let share = share(window, shape, row, column);
                terms.clear();
                for row in top..top + down.len() {
                    terms.extend(
                        (left..left + across.len()).map(|at| (share, x.pixel(group, row, at))),
                    );
                }
                blend(team.simd, &terms, y, store);
            }
        },
    );
}

pub fn backward<S: Simd>(
    team: &Team<S>,
    window: Window,
    dy: &Maps<S>,
    x: &mut Maps<S>,
    store: Store,
) {
    let (shape, places, length) = (x.layout.shape, dy.layout.shape, x.layout.pixel());
    team.each(
        x.cycles(),
        x.rows_mut(),
        #[inline(always)]
        |Row { group, row, values }| {
            let mut terms = Vec::new();
            for (column, x) in values.chunks_exact_mut(length).enumerate() {
                terms.clear();
                for (row, _) in slide::covering(window.rows, row, places.height) {
                    for (column, _) in slide::covering(window.columns, column, places.width) {
                        terms.push((
                            share(window, shape, row, column),
                            dy.pixel(group, row, column),
                        ));
                    }
                }
                blend(team.simd, &terms, x, store);
            }
        },
    );
}

pub fn centre<S: Simd>(
    team: &Team<S>,
    mean: &Param<S>,
    x: &Maps<S>,
    y: &mut Maps<S>,
    store: Store,
) {
    let (Layout { shape, width, .. }, mean) = (x.layout, scalars::<S>(&mean.values));
    team.each(
        x.cycles(),
        y.rows_mut(),
        #[inline(always)]
        |Row { group, row, values }| {
            let pairs = values.chunks_exact_mut(width).zip(x.row(group, row).chunks_exact(width));
            for (at, (y, x)) in pairs.enumerate() {
                let (column, channel) = (at / shape.channels, at % shape.channels);
                let mean = mean[(channel * shape.height + row) * shape.width + column];
                for (y, &x) in y.iter_mut().zip(x) {
                    put::<S>(store, y, x * 255.0 - mean);
                }
            }
        },
    );
}
