//! The filter's gradient where a window holds few values, as over a grey input image.
//!
//! Such a filter has too few rows to repay turning each place. So images stay in the lanes, each
//! weight has a whole vector of sums, and the lanes are added up at the end.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Pass;
use crate::kernels::cpu::buffer::Scratch;
use crate::kernels::cpu::maps::Maps;
use crate::kernels::cpu::product::roomy;
use crate::kernels::cpu::slide;
use crate::kernels::cpu::vector::{Vector, scalars_mut, splat};

/// The most values in a window for which this way is the faster.
const MAX_VALUES: usize = 16;
/// The places whose windows are copied together. They stay in the first cache.
const PLACES: usize = 8;

/// Whether [`correlate`] can and should do `pass`. It adds up all lanes, so none may be empty.
pub fn suits(Pass { filter, covered, .. }: Pass) -> bool {
    filter.rows() <= MAX_VALUES && covered.batch == covered.groups * covered.span
}

/// Sets `gradient` to the share that comes from these `rows` of places.
pub fn correlate<S: Simd>(
    simd: S,
    pass: Pass,
    maps: (&Maps<S>, &Maps<S>),
    rows: Range<usize>,
    scratch: &mut Scratch<S>,
    gradient: &mut [Vector<S>],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            if roomy::<S>() {
                in_tiles::<S, 5, 4>(simd, pass, maps, rows, scratch, gradient);
            } else {
                in_tiles::<S, 3, 3>(simd, pass, maps, rows, scratch, gradient);
            }
        },
    );
}

/// Keeps the sums of `ROWS` rows of the filter by `MAPS` maps in registers.
#[inline(always)]
fn in_tiles<S: Simd, const ROWS: usize, const MAPS: usize>(
    simd: S,
    pass @ Pass { filter, places: layout, .. }: Pass,
    (covered, places): (&Maps<S>, &Maps<S>),
    rows: Range<usize>,
    scratch: &mut Scratch<S>,
    gradient: &mut [Vector<S>],
) {
    let (zero, width) = (splat(simd, 0.0), layout.width);
    let (height, strips) = (filter.rows().next_multiple_of(ROWS), filter.maps.div_ceil(MAPS));
    let [windows, sums] = scratch.buffers([height * PLACES * width, strips * height * MAPS]);
    sums.fill(zero);
    for (group, row) in rows.map(|row| layout.locate(row)) {
        for (run, pixels) in places.row(group, row).chunks(PLACES * layout.pixel()).enumerate() {
            windows.fill(zero);
            for place in 0..pixels.len() / layout.pixel() {
                let corner = [group, row, run * PLACES + place];
                unfold::<S, ROWS>(pass, covered, corner, &mut windows[place * width * ROWS..]);
            }
            for (strip, sums) in sums.chunks_exact_mut(height * MAPS).enumerate() {
                // A tile that overhangs repeats the last map, into sums that are never read.
                let starts: [usize; MAPS] =
                    std::array::from_fn(|map| (strip * MAPS + map).min(filter.maps - 1) * width);
                let tiles = sums.as_chunks_mut::<MAPS>().0.as_chunks_mut::<ROWS>().0;
                for (tile, windows) in
                    tiles.iter_mut().zip(windows.as_chunks::<ROWS>().0.chunks(PLACES * width))
                {
                    let mut sums = *tile;
                    for (pixel, windows) in pixels.chunks(layout.pixel()).zip(windows.chunks(width))
                    {
                        for (vector, window) in windows.iter().enumerate() {
                            for map in 0..MAPS {
                                let place = pixel[starts[map] + vector];
                                for row in 0..ROWS {
                                    sums[row][map] = window[row].mul_add(place, sums[row][map]);
                                }
                            }
                        }
                    }
                    *tile = sums;
                }
            }
        }
    }

    gradient.fill(zero);
    for (row, gradient) in scalars_mut::<S>(gradient).chunks_exact_mut(filter.pitch).enumerate() {
        for (map, weight) in gradient[..filter.maps].iter_mut().enumerate() {
            *weight = sums[(map / MAPS * height + row) * MAPS + map % MAPS].reduce_sum();
        }
    }
}

/// Copies the window of one place into `[tile][place][vector][row of the tile]`, from that place on.
#[inline(always)]
fn unfold<S: Simd, const ROWS: usize>(
    Pass { window, filter, covered: layout, .. }: Pass,
    covered: &Maps<S>,
    [group, row, column]: [usize; 3],
    windows: &mut [Vector<S>],
) {
    let (down, top) = slide::taps(window.rows, row, layout.shape.height);
    let (across, left) = slide::taps(window.columns, column, layout.shape.width);
    for (tap, row) in down.zip(top..) {
        let first = (tap * window.columns.size + across.start) * filter.channels;
        let values = &covered.values[layout.at(group, row, left)..];
        for step in 0..across.len() * filter.channels {
            let (tile, row) = ((first + step) / ROWS, (first + step) % ROWS);
            for vector in 0..layout.width {
                let at = (tile * PLACES * layout.width + vector) * ROWS + row;
                windows[at] = values[step * layout.width + vector];
            }
        }
    }
}
