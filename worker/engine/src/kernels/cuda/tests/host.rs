//! The machine that is this processor. It runs the real fused kernels, compiled as C++, and works
//! out each product from its definition. So it tests what is asked of a GPU, and says nothing about
//! the calls in `gpu`, the driver or NVIDIA's libraries.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io::{ErrorKind, Write};
use std::mem::MaybeUninit;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use libloading::{Library, Symbol};

use super::products::compute;
use crate::error::{Error, Result};
use crate::kernels::cuda::launches::Kernel;
use crate::kernels::cuda::machine::Machine;
use crate::kernels::cuda::memory::{Buffer, In, Out};
use crate::kernels::cuda::product::Epilogue;
use crate::kernels::cuda::product::{Operands, Product};

#[derive(Clone)]
pub struct Host {
    library: &'static Library,
    /// The threads of a launch, in the order in which they run.
    pub threads: Vec<u32>,
    /// What a convolution that may use TF32 makes of each number before it multiplies it.
    pub rounding: fn(f32) -> f32,
    /// Whether its products can have an epilogue.
    pub fuses: bool,
    /// What a recording keeps of the work that it is given.
    pub recall: fn(Vec<Work>) -> Vec<Work>,
    /// How many more recordings break after their 20th piece of work.
    pub spoilt: usize,
    /// How many allocations and copies there have been.
    pub transfers: usize,
    /// The bytes that are allocated, which clones count together.
    pub allocated: Arc<AtomicUsize>,
    recording: Option<Vec<Work>>,
}

/// Like a GPU's queued work, it holds bare addresses and its arguments as they were.
pub type Work = Arc<dyn Fn() -> Result<()> + Send + Sync>;

struct Allocation(Mutex<Vec<u128>>, Arc<AtomicUsize>);

impl Drop for Allocation {
    fn drop(&mut self) {
        self.1.fetch_sub(size_of_val(&self.0.get_mut().unwrap()[..]), Relaxed);
    }
}

impl Host {
    /// Gives nothing, and says so, on a machine with no C++ compiler.
    pub fn new() -> Option<Host> {
        static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
        Some(Host {
            library: LIBRARY.get_or_init(compile).as_ref()?,
            threads: (0..5).collect(),
            rounding: |number| number,
            fuses: true,
            recall: |work| work,
            spoilt: 0,
            transfers: 0,
            allocated: Arc::default(),
            recording: None,
        })
    }

    fn queue(&mut self, work: impl Fn() -> Result<()> + Send + Sync + 'static) -> Result<()> {
        let Some(recording) = &mut self.recording else { return work() };
        if self.spoilt > 0 && recording.len() == 20 {
            self.spoilt -= 1;
            return Err(Error::Device("the recording is spoilt".into()));
        }
        recording.push(Arc::new(work));
        Ok(())
    }

    fn note_transfer(&mut self) {
        assert!(self.recording.is_none(), "a GPU cannot record this");
        self.transfers += 1;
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
    compiler.args([
        "-std=c++17",
        "-O1",
        "-fno-strict-aliasing",
        "-shared",
        "-fPIC",
        "-x",
        "c++",
        source,
        "-o",
    ]);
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

impl Machine for Host {
    /// A product, and the workspace that it was offered.
    type Plan = (Product, usize);
    type Recording = Vec<Work>;

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.note_transfer();
        let mut memory = vec![0_u128; bytes.div_ceil(16)];
        self.allocated.fetch_add(size_of_val(&memory[..]), Relaxed);
        let address = memory.as_mut_ptr() as u64;
        let owner = Allocation(Mutex::new(memory), self.allocated.clone());
        // SAFETY: the memory is new, and no work outlasts the call that runs it.
        Ok(unsafe { Buffer::new(address, bytes, owner) })
    }

    fn upload(&mut self, from: &[u8], to: Out) -> Result<()> {
        self.note_transfer();
        // SAFETY: `to` is long enough, and nothing else uses it meanwhile.
        unsafe { from.as_ptr().copy_to(to.address(from.len()) as *mut u8, from.len()) };
        Ok(())
    }

    fn download(&mut self, from: In, to: &mut [u8]) -> Result<()> {
        self.note_transfer();
        // SAFETY: `from` is long enough.
        unsafe { to.as_mut_ptr().copy_from(from.address(to.len()) as *const u8, to.len()) };
        Ok(())
    }

    fn launch<K: Kernel>(&mut self, items: u32, kernel: K) -> Result<()> {
        type Run = extern "C" fn(*const c_void, u32, u32, u32) -> bool;
        // SAFETY: this is the signature that the `KERNEL` macro gives it.
        let run: Run = *unsafe { self.library.get(format!("run_{}", K::NAME)) }.unwrap();
        let mut arguments = vec![MaybeUninit::<u64>::uninit(); size_of::<K>().div_ceil(8)];
        // SAFETY: there is room, and no kernel's struct is aligned to more than 8 bytes.
        unsafe { arguments.as_mut_ptr().cast::<K>().write(kernel) };
        let (threads, name) = (self.threads.clone(), K::NAME);
        self.queue(move || {
            let (kernel, count) = (arguments.as_ptr().cast(), threads.len() as u32);
            match threads.iter().all(|&thread| run(kernel, items, thread, count)) {
                true => Ok(()),
                false => Err(Error::Device(format!("{name} went out of bounds"))),
            }
        })
    }

    fn plan(&mut self, product: Product, workspace: usize) -> Result<Option<Self::Plan>> {
        assert!(self.recording.is_none(), "a GPU cannot record this");
        Ok((self.fuses || product.epilogue == Epilogue::Nothing).then_some((product, workspace)))
    }

    fn compute(&mut self, &(product, workspace): &Self::Plan, operands: Operands) -> Result<()> {
        assert!(operands.workspace.bytes() >= workspace);
        let (addresses, bytes) = (product.addresses(&operands), product.bytes());
        let rounding = if product.tf32 { self.rounding } else { |number| number };
        self.queue(move || {
            let [first, second, bias] = [0, 1, 2].map(|which| match bytes[which] {
                0 => Vec::new(),
                // SAFETY: each span was long enough, and a step's buffers outlive its recording.
                length => product.element.decode(unsafe {
                    std::slice::from_raw_parts(addresses[which] as *const u8, length)
                }),
            });
            let [a, b] = [first, second].map(|all| Vec::from_iter(all.into_iter().map(rounding)));
            let result = product.element.encode(&compute(product, &a, &b, &bias));
            // SAFETY: as above.
            unsafe { result.as_ptr().copy_to(addresses[3] as *mut u8, bytes[3]) };
            Ok(())
        })
    }

    fn begin_recording(&mut self) -> Result<()> {
        self.recording = Some(Vec::new());
        Ok(())
    }

    fn end_recording(&mut self) -> Result<Vec<Work>> {
        Ok((self.recall)(self.recording.take().unwrap()))
    }

    fn replay(&mut self, recording: &Vec<Work>) -> Result<()> {
        recording.iter().try_for_each(|work| work())
    }
}
