//! Pairs of bfloat16 numbers, each in the place of one f32, and AVX-512's dot product of them.
//!
//! One instruction takes two steps of a sum. So a product runs on pairs as it does on f32, once
//! both factors have been packed along their steps.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::product::Arithmetic;
use super::vector::{Vector, lanes, splat};

/// Proves that the processor has AVX-512 BF16, and that `S` is AVX-512.
#[derive(Clone, Copy)]
pub struct Pairs<S>(S);

impl<S: Simd> Pairs<S> {
    pub fn new(simd: S) -> Option<Pairs<S>> {
        (Self::POSSIBLE && instructions::exist()).then_some(Pairs(simd))
    }

    /// Packs rows of `width` vectors across: rows `2i` and `2i + 1` become row `i` of `to`.
    /// An odd last row is paired with zeros.
    #[inline(always)]
    pub fn pack_across(self, from: &[Vector<S>], width: usize, to: &mut [Vector<S>]) {
        let zero = splat(self.0, 0.0);
        let to = &mut to[..from.len().div_ceil(2 * width) * width];
        for (rows, to) in from.chunks(2 * width).zip(to.chunks_exact_mut(width)) {
            let (first, second) = rows.split_at(width);
            for (at, (to, &first)) in to.iter_mut().zip(first).enumerate() {
                let second = *second.get(at).unwrap_or(&zero);
                // SAFETY: `self` proves the instructions and the width.
                *to = unsafe { instructions::across(first, second) };
            }
        }
    }

    /// Packs rows of `width` vectors along: a row's numbers `2i` and `2i + 1` become its `i`th pair.
    /// A row of `to` has half the vectors, rounded up with zeros.
    #[inline(always)]
    pub fn pack_along(self, from: &[Vector<S>], width: usize, to: &mut [Vector<S>]) {
        let (zero, half) = (splat(self.0, 0.0), width.div_ceil(2));
        let to = &mut to[..from.len() / width * half];
        for (row, to) in from.chunks_exact(width).zip(to.chunks_exact_mut(half)) {
            for (two, to) in row.chunks(2).zip(to) {
                // SAFETY: `self` proves the instructions and the width.
                *to = unsafe { instructions::along(two[0], *two.get(1).unwrap_or(&zero)) };
            }
        }
    }
}

impl<S: Simd> Arithmetic<S> for Pairs<S> {
    const POSSIBLE: bool = cfg!(target_arch = "x86_64") && lanes::<S>() == 16;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn step(self, a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        // SAFETY: `self` proves the instructions and the width.
        unsafe { instructions::dot(a, b, sum) }
    }
}

/// They are in assembly so that they can be inlined where only plain AVX-512 is enabled.
///
/// # Safety
/// Each needs AVX-512 BF16, and a `V` that is 16 f32.
#[cfg(target_arch = "x86_64")]
mod instructions {
    use std::arch::asm;
    use std::arch::x86_64::{__m512, __m512i, _mm512_permutexvar_epi16};
    use std::mem::transmute_copy;

    pub fn exist() -> bool {
        is_x86_feature_detected!("avx512bf16")
    }

    /// Adds the products of both halves of each pair to `sum`.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub unsafe fn dot<V>(a: V, b: V, sum: V) -> V {
        // SAFETY: the caller vouches for the instruction and the types. It touches only registers.
        unsafe {
            let mut sum: __m512 = transmute_copy(&sum);
            asm!(
                "vdpbf16ps {}, {}, {}",
                inout(zmm_reg) sum,
                in(zmm_reg) transmute_copy::<V, __m512>(&a),
                in(zmm_reg) transmute_copy::<V, __m512>(&b),
                options(pure, nomem, nostack, preserves_flags),
            );
            transmute_copy(&sum)
        }
    }

    /// The numbers of `first` and then of `second`, rounded to the nearest.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub unsafe fn along<V>(first: V, second: V) -> V {
        // SAFETY: as in `dot`.
        unsafe {
            let both: __m512;
            asm!(
                "vcvtne2ps2bf16 {}, {}, {}",
                lateout(zmm_reg) both,
                in(zmm_reg) transmute_copy::<V, __m512>(&second),
                in(zmm_reg) transmute_copy::<V, __m512>(&first),
                options(pure, nomem, nostack, preserves_flags),
            );
            transmute_copy(&both)
        }
    }

    /// The numbers of `first` and `second` in turn, rounded to the nearest.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw")]
    pub unsafe fn across<V>(first: V, second: V) -> V {
        const TURNS: [u16; 32] = {
            let (mut turns, mut at) = ([0; 32], 0);
            while at < 32 {
                turns[at] = (at / 2 + at % 2 * 16) as u16;
                at += 1;
            }
            turns
        };
        // SAFETY: as in `dot`.
        unsafe {
            let both: __m512i = transmute_copy(&along(first, second));
            transmute_copy(&_mm512_permutexvar_epi16(transmute_copy(&TURNS), both))
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod instructions {
    pub use self::along as across;

    pub fn exist() -> bool {
        false
    }

    pub unsafe fn dot<V>(_: V, _: V, _: V) -> V {
        unreachable!("only x86-64 has pairs")
    }

    pub unsafe fn along<V>(_: V, _: V) -> V {
        unreachable!("only x86-64 has pairs")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::cpu::isa::{Isa, Job};

    struct Rounds;

    impl Job for Rounds {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            let Some(pairs) = Pairs::new(simd) else { return };
            // From 256 to 512, eight significant bits hold the even numbers. Ties go to the even bit.
            for (value, rounded) in [(256.9, 256.0), (257.1, 258.0), (257.0, 256.0), (259.0, 260.0)]
            {
                let [mut a, mut b] = [[splat(simd, 0.0)]; 2];
                pairs.pack_across(&[splat(simd, value), splat(simd, 5.0)], 1, &mut a);
                pairs.pack_across(&[splat(simd, -1.0), splat(simd, 3.0)], 1, &mut b);
                assert_eq!(pairs.step(a[0], b[0], splat(simd, 0.5))[7], 0.5 - rounded + 15.0);
            }
        }
    }

    #[test]
    fn factors_are_rounded_to_the_nearest_and_summed_in_f32() {
        Isa::all()[0].run(Rounds);
    }
}
