//! Sums over all pixels and images of each map.

use fearless_simd::prelude::*;

use super::maps::{CYCLES_PER_COPY, Layout};
use super::team::Team;
use super::vector::{Vector, lanes, splat};

/// For each map, the `N` sums of `terms(map, index)` over the indices of that map's vectors.
#[inline(always)]
pub fn per_map<S: Simd, const N: usize>(
    team: &Team<S>,
    layout: Layout,
    terms: impl Fn(usize, usize) -> [Vector<S>; N] + Sync,
) -> Vec<[f64; N]> {
    let (simd, maps, pixel) = (team.simd, layout.shape.channels, layout.pixel());
    let mut rows = vec![[0.0_f32; N]; layout.groups * layout.shape.height * maps];
    team.each(
        CYCLES_PER_COPY * N * layout.len(),
        rows.chunks_exact_mut(maps).enumerate(),
        #[inline(always)]
        |(row, totals)| {
            let zero = splat(simd, 0.0);
            let images = layout.images(layout.locate(row).0).len() as f32;
            let lane_numbers = Vector::<S>::from_fn(simd, |lane| lane as f32);
            for (map, totals) in totals.iter_mut().enumerate() {
                let mut kept = [zero; N];
                for vector in 0..layout.width {
                    let first = row * layout.row() + map * layout.width + vector;
                    let mut sums = [zero; N];
                    for column in 0..layout.shape.width {
                        let terms = terms(map, first + column * pixel);
                        for which in 0..N {
                            sums[which] += terms[which];
                        }
                    }
                    let live = lane_numbers.simd_lt(images - (vector * lanes::<S>()) as f32);
                    for which in 0..N {
                        kept[which] += live.select(sums[which], zero);
                    }
                }
                for which in 0..N {
                    totals[which] = kept[which].reduce_sum();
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
