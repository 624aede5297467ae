//! The machine that is this processor. It runs the real fused kernels, compiled as C++, and works
//! out each product from its definition. So it tests what is asked of a GPU, and says nothing about
//! the calls in `gpu`, the driver or NVIDIA's libraries.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::io::{ErrorKind, Write};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use libloading::{Library, Symbol};

use crate::error::{Error, Result};
use crate::kernels::cuda::geometry::{Convolution, Gemm, Pass};
use crate::kernels::cuda::launches::Kernel;
use crate::kernels::cuda::machine::Machine;
use crate::kernels::cuda::maps::Extent;
use crate::kernels::cuda::memory::{Buffer, In, Out};

#[derive(Clone)]
pub struct Host {
    library: &'static Library,
    /// The threads of a launch, in the order in which they run.
    pub threads: Vec<u32>,
    /// What a convolution that may use TF32 makes of each number before it multiplies it.
    pub rounding: fn(f32) -> f32,
    /// How many allocations and copies there have been.
    pub transfers: usize,
    /// Each live allocation holds a clone.
    pub allocations: Arc<()>,
}

impl Host {
    /// Gives nothing, and says so, on a machine with no C++ compiler.
    pub fn new() -> Option<Host> {
        static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
        Some(Host {
            library: LIBRARY.get_or_init(compile).as_ref()?,
            threads: (0..5).collect(),
            rounding: |number| number,
            transfers: 0,
            allocations: Arc::default(),
        })
    }

    /// The size of a kernel's struct in C++.
    pub fn size_of(&self, kernel: &str) -> usize {
        let name = format!("size_of_{kernel}");
        // SAFETY: this is the signature that the `KERNEL` macro gives it.
        let size: Symbol<extern "C" fn() -> u64> = unsafe { self.library.get(name) }.unwrap();
        size() as usize
    }
}

fn compile() -> Option<Library> {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("kernels.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/kernels/cuda/cu/kernels.cu");
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
    compiler.args(["-std=c++17", "-O1", "-shared", "-fPIC", "-x", "c++", source, "-o"]);
    match compiler.arg(&library).status() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            // Unlike `eprintln!`, this is shown for a test that passes.
            let notice = b"skipped the CUDA kernels' tests: install a C++ compiler to run them\n";
            std::io::stderr().write_all(notice).unwrap();
            return None;
        }
        status => assert!(status.unwrap().success()),
    }
    // SAFETY: the library has no initialisers.
    Some(unsafe { Library::new(library) }.unwrap())
}

fn floats(span: In<'_>, bytes: usize) -> &[f32] {
    // SAFETY: the span is aligned and long enough, and its buffer is borrowed for as long.
    unsafe { std::slice::from_raw_parts(span.address(bytes) as *const f32, bytes / 4) }
}

fn floats_mut(span: Out<'_>, bytes: usize) -> &mut [f32] {
    // SAFETY: as above, and the borrow is exclusive.
    unsafe { std::slice::from_raw_parts_mut(span.address(bytes) as *mut f32, bytes / 4) }
}

impl Machine for Host {
    type Plan = Convolution;

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.transfers += 1;
        let memory = Vec::from_iter((0..bytes.div_ceil(16)).map(|_| UnsafeCell::new(0u128)));
        let address = memory.as_ptr() as u64;
        // SAFETY: the memory is new, and no work outlasts the call that queues it.
        Ok(unsafe { Buffer::new(address, bytes, (memory, self.allocations.clone())) })
    }

    fn upload(&mut self, from: &[u8], to: Out) -> Result<()> {
        self.transfers += 1;
        // SAFETY: `to` is long enough, and is borrowed exclusively.
        unsafe { from.as_ptr().copy_to(to.address(from.len()) as *mut u8, from.len()) };
        Ok(())
    }

    fn download(&mut self, from: In, to: &mut [u8]) -> Result<()> {
        self.transfers += 1;
        // SAFETY: `from` is long enough.
        unsafe { to.as_mut_ptr().copy_from(from.address(to.len()) as *const u8, to.len()) };
        Ok(())
    }

    fn launch<K: Kernel>(&mut self, items: u32, kernel: K) -> Result<()> {
        type Run = extern "C" fn(*const c_void, u32, u32, u32) -> bool;
        // SAFETY: this is the signature that the `KERNEL` macro gives it.
        let run: Symbol<Run> = unsafe { self.library.get(format!("run_{}", K::NAME)) }.unwrap();
        let (kernel, count) = ((&raw const kernel).cast(), self.threads.len() as u32);
        if self.threads.iter().all(|&thread| run(kernel, items, thread, count)) {
            return Ok(());
        }
        Err(Error::Device(format!("{} went out of bounds", K::NAME)))
    }

    fn multiply(&mut self, gemm: Gemm, [a, b]: [In; 2], c: Out) -> Result<()> {
        let Gemm { transposed: [turn_a, turn_b], m, n, k, lda, ldb, ldc } = gemm;
        let [a_bytes, b_bytes, c_bytes] = gemm.bytes();
        let (a, b, c) = (floats(a, a_bytes), floats(b, b_bytes), floats_mut(c, c_bytes));
        let at = |row: u32, column: u32, leading: u32, turned: bool| match turned {
            false => (row + column * leading) as usize,
            true => (column + row * leading) as usize,
        };
        for (row, column) in grid(m, n) {
            let term = |i| a[at(row, i, lda, turn_a)] * b[at(i, column, ldb, turn_b)];
            c[at(row, column, ldc, false)] = (0..k).map(term).sum();
        }
        Ok(())
    }

    fn plan(&mut self, convolution: Convolution) -> Result<(Convolution, usize)> {
        Ok((convolution, 0))
    }

    fn convolve(
        &mut self,
        convolution: &Convolution,
        pass: Pass,
        operands: [In; 2],
        result: Out,
        _workspace: Out,
    ) -> Result<()> {
        let Convolution { filter, covered, places, stride, padding, tf32, .. } = *convolution;
        let (extents, result_extent) = pass.roles(filter, covered, places);
        let [a, b] = [0, 1].map(|which| {
            let numbers = floats(operands[which], extents[which].bytes());
            Vec::from_iter(numbers.iter().map(|&n| if tf32 { (self.rounding)(n) } else { n }))
        });
        let result = floats_mut(result, result_extent.bytes());
        result.fill(0.0);

        let pixel = |of: Extent, image, (row, column)| {
            (((image * of.height + row) * of.width + column) * of.lanes()) as usize
        };
        let taps = |place| grid(filter.height, filter.width).map(move |tap| (place, tap));
        for (place, tap) in grid(places.height, places.width).flat_map(taps) {
            let row = (place.0 * stride[0] + tap.0).wrapping_sub(padding[0]);
            let column = (place.1 * stride[1] + tap.1).wrapping_sub(padding[1]);
            if row >= covered.height || column >= covered.width {
                continue;
            }
            for (image, map) in grid(places.images, places.lanes()) {
                let (w, x) = (pixel(filter, map, tap), pixel(covered, image, (row, column)));
                let y = pixel(places, image, place) + map as usize;
                for lane in 0..covered.lanes() as usize {
                    let ([i, j], to) = pass.roles(w + lane, x + lane, y);
                    result[to] += a[i] * b[j];
                }
            }
        }
        Ok(())
    }
}

fn grid(rows: u32, columns: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
}
