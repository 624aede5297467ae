//! Squares of 8×8 strips of vectors, which may lie anywhere, and Winograd's transforms between them.
//!
//! Bounds are checked when a square is made, so that its thousands of accesses need no check.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use fearless_simd::Simd;

use super::transform::{self, CHUNK, POINTS, Transform};
use crate::kernels::cpu::vector::{Vector, prefetch, splat};

/// The strips of a square.
pub const SQUARE: usize = POINTS * POINTS;

/// Where strips start that are `stride` apart.
pub fn evenly(first: usize, stride: usize) -> [usize; SQUARE] {
    std::array::from_fn(|at| first + at * stride)
}

/// Strips that can be read.
pub struct Source<'a, T> {
    strips: [*const T; SQUARE],
    length: usize,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T> Source<'a, T> {
    pub fn new(values: &'a [T], starts: [usize; SQUARE], length: usize) -> Self {
        let strips = starts.map(|start| values[start..][..length].as_ptr());
        Source { strips, length, borrow: PhantomData }
    }

    /// Strips as long as `outside`, which stands for those that have no start.
    pub fn padded(values: &'a [T], starts: [Option<usize>; SQUARE], outside: &'a [T]) -> Self {
        let strip = |start: usize| &values[start..][..outside.len()];
        let strips = starts.map(|start| start.map_or(outside, strip).as_ptr());
        Source { strips, length: outside.len(), borrow: PhantomData }
    }
}

/// Strips that can be read and written. They may overlap each other.
pub struct Target<'a, T> {
    strips: [*mut T; SQUARE],
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T> Target<'a, T> {
    pub fn new(values: &'a mut [T], starts: [usize; SQUARE], length: usize) -> Self {
        // SAFETY: the buffer is borrowed exclusively for as long as the target lives.
        unsafe { Shared::new(values).target(starts, length) }
    }

    pub fn source(&self) -> Source<'_, T> {
        let strips = self.strips.map(<*mut T>::cast_const);
        Source { strips, length: self.length, borrow: PhantomData }
    }
}

/// A buffer from which several threads take targets.
pub struct Shared<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the buffer is reached only through targets, whose makers promise that they are disjoint.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    pub fn new(values: &'a mut [T]) -> Self {
        Shared { start: values.as_mut_ptr(), length: values.len(), borrow: PhantomData }
    }

    fn strip(&self, start: usize, length: usize) -> *mut T {
        assert!(start <= self.length && length <= self.length - start);
        self.start.wrapping_add(start)
    }

    /// # Safety
    /// No other live target may overlap these strips.
    pub unsafe fn target(&self, starts: [usize; SQUARE], length: usize) -> Target<'a, T> {
        let strips = starts.map(|start| self.strip(start, length));
        Target { strips, length, borrow: PhantomData }
    }

    /// Strips as long as `outside`, which stands for those that have no start.
    ///
    /// # Safety
    /// No other live target may overlap these strips.
    pub unsafe fn padded_target<'b>(
        &'b self,
        starts: [Option<usize>; SQUARE],
        outside: &'b mut [T],
    ) -> Target<'b, T> {
        let (length, outside) = (outside.len(), outside.as_mut_ptr());
        let strips = starts.map(|start| start.map_or(outside, |start| self.strip(start, length)));
        Target { strips, length, borrow: PhantomData }
    }
}

/// Transforms each square of vectors in `from`, with `sizes` values along rows and columns.
pub fn convert<S: Simd, T: Transform>(
    simd: S,
    sizes: [usize; 2],
    from: &Source<Vector<S>>,
    to: &mut Target<Vector<S>>,
) {
    convert_with::<S, T>(simd, sizes, from, to, |slot, result| *slot = result);
}

/// Like [`convert`], where `write` stores each result.
pub fn convert_with<S: Simd, T: Transform>(
    simd: S,
    sizes: [usize; 2],
    from: &Source<Vector<S>>,
    to: &mut Target<Vector<S>>,
    write: impl Fn(&mut Vector<S>, Vector<S>),
) {
    assert_eq!(from.length, to.length);
    let (length, from, to) = (to.length, &from.strips, &to.strips);
    simd.vectorize(
        #[inline(always)]
        move || {
            let mut between = [[[splat(simd, 0.0); CHUNK]; POINTS]; POINTS];
            for first in (0..length).step_by(CHUNK) {
                transform::squares::<S, T>(
                    simd,
                    sizes,
                    CHUNK.min(length - first),
                    &mut between,
                    #[inline(always)]
                    |strip, square| {
                        let at = from[strip].wrapping_add(first + square);
                        // The processor cannot follow 64 streams by itself.
                        prefetch(at.wrapping_add(CHUNK));
                        // SAFETY: every strip was checked to be `length` long, and is borrowed.
                        unsafe { at.read() }
                    },
                    #[inline(always)]
                    |strip, square, result| {
                        let at = to[strip].wrapping_add(first + square);
                        prefetch(at.wrapping_add(CHUNK));
                        // SAFETY: likewise, and this is the only reference into the target.
                        write(unsafe { &mut *at }, result);
                    },
                );
            }
        },
    );
}
