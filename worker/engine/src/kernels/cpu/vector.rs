//! The processor's native vector, and the few operations on it that all kernels share.
//!
//! Vector code is fast only where it is inlined into [`Simd::vectorize`], which enables the
//! instruction set. Hence the `#[inline(always)]` on functions and closures throughout.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use crate::kernels::Store;

/// A native vector of f32, aligned to its size.
pub type Vector<S> = <S as Simd>::f32s;

/// The most lanes that any instruction set has.
const MAX_LANES: usize = 16;

/// The numbers in a vector.
#[inline(always)]
pub const fn lanes<S: Simd>() -> usize {
    Vector::<S>::LEN
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::<S>::splat(simd, value)
}

/// The numbers of `vectors`, in order.
#[inline(always)]
pub fn scalars<S: Simd>(vectors: &[Vector<S>]) -> &[f32] {
    const { assert!(size_of::<Vector<S>>() == size_of::<f32>() * lanes::<S>()) };
    // SAFETY: a vector derefs to an array of its lanes, and by its size it holds nothing else.
    unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * lanes::<S>()) }
}

/// The numbers of `vectors`, in order.
#[inline(always)]
pub fn scalars_mut<S: Simd>(vectors: &mut [Vector<S>]) -> &mut [f32] {
    let count = scalars::<S>(vectors).len();
    // SAFETY: as in `scalars`, and any f32 is a valid lane.
    unsafe { std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), count) }
}

/// Stores `result` in `slot` as `store` says.
#[inline(always)]
pub fn put<S: Simd>(store: Store, slot: &mut Vector<S>, result: Vector<S>) {
    let zero = splat(result.token(), 0.0);
    *slot = match store {
        Store::Plain => result,
        Store::Relu => result.simd_lt(zero).select(zero, result),
        Store::Gated => slot.simd_gt(zero).select(result, zero),
    };
}

/// Asks for the cache line at `address`, which need not be valid, to be on its way.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch reads nothing that the program can see, and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Turns `from`, which is `[map][width]` with images in the lanes, into `to`, which is
/// `[image][stride]` with maps in the lanes. Lanes beyond the last map become zero.
pub fn transpose<S: Simd>(
    simd: S,
    from: &[Vector<S>],
    width: usize,
    to: &mut [Vector<S>],
    stride: usize,
) {
    let maps = from.len() / width;
    assert!(maps.div_ceil(lanes::<S>()) <= stride && width * lanes::<S>() * stride <= to.len());
    simd.vectorize(
        #[inline(always)]
        move || {
            // A captured count of lanes would not be a constant.
            let (lanes, zero) = (lanes::<S>(), splat(simd, 0.0));
            for (column, first) in (0..maps).step_by(lanes).enumerate() {
                for vector in 0..width {
                    let mut square = [zero; MAX_LANES];
                    for (map, row) in square[..lanes].iter_mut().enumerate() {
                        *row = *from.get((first + map) * width + vector).unwrap_or(&zero);
                    }
                    // Each shuffle moves one bit of the row's number into the lane's.
                    square = shuffle::<S>(shuffle::<S>(square));
                    if lanes >= 8 {
                        square = shuffle::<S>(square);
                    }
                    if lanes >= 16 {
                        square = shuffle::<S>(square);
                    }
                    for (image, &row) in square[..lanes].iter().enumerate() {
                        let at = (vector * lanes + image) * stride + column;
                        // SAFETY: the row is below `width · lanes` and the column below `stride`.
                        *unsafe { to.get_unchecked_mut(at) } = row;
                    }
                }
            }
        },
    );
}

/// Interleaves the upper rows of a square with its lower rows.
#[inline(always)]
fn shuffle<S: Simd>(old: [Vector<S>; MAX_LANES]) -> [Vector<S>; MAX_LANES] {
    let (mut new, half) = (old, lanes::<S>() / 2);
    for row in 0..half {
        (new[2 * row], new[2 * row + 1]) = old[row].interleave(old[row + half]);
    }
    new
}
