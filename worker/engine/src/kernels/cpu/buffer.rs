//! Memory for vectors, taken from the operating system and given back when it is dropped.
//!
//! A worker trains thousands of shapes, so its large buffers stay out of the allocator's heap. They
//! also ask for huge pages: a tile of a convolution reads from more pages than the TLB holds.
#![allow(unsafe_code)]

use std::alloc::{Layout, handle_alloc_error};
use std::ops::{Deref, DerefMut};

use fearless_simd::Simd;
use memmap2::MmapMut;

use super::vector::Vector;

const HUGE_PAGE: usize = 2 << 20;

/// Vectors that start as zeros.
pub struct Buffer<S: Simd> {
    /// Proves that the processor has the instruction set, which a vector's existence implies.
    simd: S,
    memory: MmapMut,
    length: usize,
}

impl<S: Simd> Buffer<S> {
    pub fn new(simd: S, length: usize) -> Buffer<S> {
        let layout = Layout::array::<Vector<S>>(length).expect("a buffer fits the address space");
        // Linux aligns a mapping of whole huge pages. The excess is never touched, so costs nothing.
        let unit = if layout.size() < HUGE_PAGE { layout.align() } else { HUGE_PAGE };
        let memory = MmapMut::map_anon(layout.size().next_multiple_of(unit));
        let memory = memory.unwrap_or_else(|_| handle_alloc_error(layout));
        #[cfg(target_os = "linux")]
        if unit == HUGE_PAGE {
            // A kernel that refuses is only slower.
            let whole_pages = layout.size() / HUGE_PAGE * HUGE_PAGE;
            memory.advise_range(memmap2::Advice::HugePage, 0, whole_pages).ok();
        }
        Buffer { simd, memory, length }
    }
}

impl<S: Simd> Deref for Buffer<S> {
    type Target = [Vector<S>];

    #[inline(always)]
    fn deref(&self) -> &[Vector<S>] {
        // SAFETY: the mapping is page-aligned and long enough, and any bits are valid lanes.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.length) }
    }
}

impl<S: Simd> DerefMut for Buffer<S> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Vector<S>] {
        // SAFETY: as in `deref`, and the mapping is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().cast(), self.length) }
    }
}

/// Memory that kernels may use as they like. It grows during the first step, and is then reused.
pub struct Scratch<S: Simd>(Buffer<S>);

impl<S: Simd> Scratch<S> {
    pub fn new(simd: S) -> Scratch<S> {
        Scratch(Buffer::new(simd, 0))
    }

    /// Separate buffers of these lengths, holding whatever was left there.
    pub fn buffers<const N: usize>(&mut self, lengths: [usize; N]) -> [&mut [Vector<S>]; N] {
        let total = lengths.iter().sum();
        if self.0.len() < total {
            self.0 = Buffer::new(self.0.simd, total);
        }
        let mut rest = &mut self.0[..];
        lengths.map(|length| rest.split_off_mut(..length).expect("the lengths add up to the total"))
    }
}
