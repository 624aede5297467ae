//! Max-pooling, and the upsampling that undoes it.

use fearless_simd::prelude::*;
use swarmtune_shared::network::Window;

use super::maps::{Maps, Row};
use super::slide;
use super::team::Team;
use super::vector::{put, splat};
use crate::kernels::Store;

pub struct Pool<S: Simd> {
    pub window: Window,
    /// For each output, the tap that won.
    pub winners: Maps<S>,
}

impl<S: Simd> Pool<S> {
    pub fn forward(&mut self, team: &Team<S>, x: &Maps<S>, y: &mut Maps<S>, store: Store) {
        let (Window { rows, columns }, simd) = (self.window, team.simd);
        let (shape, length) = (x.layout.shape, x.layout.pixel());
        team.each(
            x.cycles(),
            y.rows_mut().zip(self.winners.rows_mut()),
            #[inline(always)]
            |(Row { group, row, values }, winners)| {
                let (down, top) = slide::taps(rows, row, shape.height);
                let winners = winners.values.chunks_exact_mut(length);
                let mut rivals = Vec::new();
                for (column, (y, winners)) in
                    values.chunks_exact_mut(length).zip(winners).enumerate()
                {
                    let (across, left) = slide::taps(columns, column, shape.width);
                    rivals.clear();
                    for (i, row) in down.clone().zip(top..) {
                        for (j, column) in across.clone().zip(left..) {
                            rivals
                                .push(((i * columns.size + j) as f32, x.pixel(group, row, column)));
                        }
                    }
                    for (at, (y, winner)) in y.iter_mut().zip(winners).enumerate() {
                        let (mut best, mut tap) = (rivals[0].1[at], splat(simd, rivals[0].0));
                        for &(rival, pixel) in &rivals[1..] {
                            let wins = pixel[at].simd_gt(best);
                            best = wins.select(pixel[at], best);
                            tap = wins.select(splat(simd, rival), tap);
                        }
                        *winner = tap;
                        put::<S>(store, y, best);
                    }
                }
            },
        );
    }

    pub fn backward(&self, team: &Team<S>, dy: &Maps<S>, x: &mut Maps<S>, store: Store) {
        let (Window { rows, columns }, winners) = (self.window, &self.winners);
        let (places, length) = (dy.layout.shape, x.layout.pixel());
        team.each(
            x.cycles(),
            x.rows_mut(),
            #[inline(always)]
            |Row { group, row, values }| {
                let zero = splat(team.simd, 0.0);
                let mut windows = Vec::new();
                for (column, x) in values.chunks_exact_mut(length).enumerate() {
                    windows.clear();
                    for (row, i) in slide::covering(rows, row, places.height) {
                        for (column, j) in slide::covering(columns, column, places.width) {
                            let [won, dy] =
                                [winners, dy].map(|maps| maps.pixel(group, row, column));
                            windows.push(((i * columns.size + j) as f32, won, dy));
                        }
                    }
                    for (at, x) in x.iter_mut().enumerate() {
                        let mut sum = zero;
                        for &(tap, won, dy) in &windows {
                            sum += won[at].simd_eq(tap).select(dy[at], zero);
                        }
                        put::<S>(store, x, sum);
                    }
                }
            },
        );
    }
}

pub fn upsample_forward<S: Simd>(
    team: &Team<S>,
    [rows, columns]: [usize; 2],
    x: &Maps<S>,
    y: &mut Maps<S>,
    store: Store,
) {
    team.each(
        y.cycles(),
        y.rows_mut(),
        #[inline(always)]
        |Row { group, row, values }| {
            for (column, y) in values.chunks_exact_mut(x.layout.pixel()).enumerate() {
                for (y, &x) in y.iter_mut().zip(x.pixel(group, row / rows, column / columns)) {
                    put::<S>(store, y, x);
                }
            }
        },
    );
}

pub fn upsample_backward<S: Simd>(
    team: &Team<S>,
    [rows, columns]: [usize; 2],
    dy: &Maps<S>,
    x: &mut Maps<S>,
    store: Store,
) {
    let (large, length) = (dy.layout.shape, dy.layout.pixel());
    team.each(
        dy.cycles(),
        x.rows_mut(),
        #[inline(always)]
        |Row { group, row, values }| {
            let mut copies = Vec::new();
            for (column, x) in values.chunks_exact_mut(length).enumerate() {
                copies.clear();
                for row in (row * rows..large.height).take(rows) {
                    for column in (column * columns..large.width).take(columns) {
                        copies.push(dy.pixel(group, row, column));
                    }
                }
                for (at, x) in x.iter_mut().enumerate() {
                    let mut sum = splat(team.simd, 0.0);
                    for copy in &copies {
                        sum += copy[at];
                    }
                    put::<S>(store, x, sum);
                }
            }
        },
    );
}
