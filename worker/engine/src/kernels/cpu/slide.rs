//! Which pixels meet which taps as a window slides along one axis. Kernels visit only these pairs,
//! so padding is neither stored nor multiplied.

use std::ops::Range;

use swarmtune_shared::network::Axis;

/// The taps of the window at `place` that cover one of `pixels` pixels, and the first such pixel.
#[inline(always)]
pub fn taps(axis: Axis, place: usize, pixels: usize) -> (Range<usize>, usize) {
    let start = place * axis.stride;
    let first = axis.before.saturating_sub(start);
    (first..axis.size.min(pixels + axis.before - start), start + first - axis.before)
}

/// Those of `places` places whose windows cover `pixel`, each with the tap that does.
#[inline(always)]
pub fn covering(axis: Axis, pixel: usize, places: usize) -> impl Iterator<Item = (usize, usize)> {
    let padded = pixel + axis.before;
    let first = (padded + 1).saturating_sub(axis.size).div_ceil(axis.stride);
    let end = places.min(padded / axis.stride + 1);
    (first..end).map(move |place| (place, padded - place * axis.stride))
}
