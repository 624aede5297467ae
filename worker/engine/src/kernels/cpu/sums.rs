//! Sums over all pixels and images of each map.

use fearless_simd::prelude::*;

use super::maps::{CYCLES_PER_COPY, Layout};
use super::team::Team;
use super::vector::{Vector, lanes, splat};

/// The pixels that are added while their sums are in a register.
const COLUMNS: usize = 4;

/// For each map, the `N` sums of `terms(map, index)` over the indices of that map's vectors.
#[inline(always)]
pub fn per_map<S: Simd, const N: usize>(
    team: &Team<S>,
    layout: Layout,
    terms: impl Fn(usize, usize) -> [Vector<S>; N] + Sync,
) -> Vec<[f64; N]> {
    let (simd, maps, width) = (team.simd, layout.shape.channels, layout.width);
    let owners = Vec::from_iter((0..maps).flat_map(|map| std::iter::repeat_n(map, width)));
    let mut rows = vec![[0.0_f32; N]; layout.groups * layout.shape.height * maps];
    team.each(
        CYCLES_PER_COPY * N * layout.len(),
        rows.chunks_exact_mut(maps).enumerate(),
        #[inline(always)]
        |(row, totals)| {
            let zero = splat(simd, 0.0);
            let mut pixel = vec![[zero; N]; layout.pixel()];
            let (start, columns) = (row * layout.row(), layout.shape.width);
            for column in (0..columns / COLUMNS).map(|run| run * COLUMNS) {
                add::<S, N, COLUMNS>(&mut pixel, &owners, start + column * layout.pixel(), &terms);
            }
            for column in columns / COLUMNS * COLUMNS..columns {
                add::<S, N, 1>(&mut pixel, &owners, start + column * layout.pixel(), &terms);
            }
            let images = layout.images(layout.locate(row).0).len() as f32;
            let lane_numbers = Vector::<S>::from_fn(simd, |lane| lane as f32);
            for (map, totals) in totals.iter_mut().enumerate() {
                for which in 0..N {
                    let mut sum = zero;
                    for vector in 0..width {
                        let live = lane_numbers.simd_lt(images - (vector * lanes::<S>()) as f32);
                        sum += live.select(pixel[map * width + vector][which], zero);
                    }
                    totals[which] = sum.reduce_sum();
                }
            }
        },
    );
    let mut sums = vec![[0.0; N]; maps];
    for row in rows.chunks_exact(maps) {
        for (sum, &term) in sums.as_flattened_mut().iter_mut().zip(row.as_flattened()) {
            *sum += f64::from(term);
        }
    }
    sums
}

/// Adds the terms of `PIXELS` pixels, from index `first` on. `owners` has each vector's map.
#[inline(always)]
fn add<S: Simd, const N: usize, const PIXELS: usize>(
    sums: &mut [[Vector<S>; N]],
    owners: &[usize],
    first: usize,
    terms: &impl Fn(usize, usize) -> [Vector<S>; N],
) {
    for (at, (slot, &map)) in sums.iter_mut().zip(owners).enumerate() {
        let mut sums = *slot;
        for pixel in 0..PIXELS {
            let terms = terms(map, first + pixel * owners.len() + at);
            for which in 0..N {
                sums[which] += terms[which];
            }
        }
        *slot = sums;
    }
}
