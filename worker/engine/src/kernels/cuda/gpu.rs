//! The machine that is a GPU: one stream of a candle device, with handles of cuDNN and cuBLAS.

#![allow(unsafe_code)]

mod cublas;
mod cudnn;
pub mod discovery;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use candle_core::CudaDevice;
use candle_core::cuda::cudarc::driver::{self, CudaFunction, CudaGraph, CudaStream, sys};
use candle_core::cuda::cudarc::driver::{DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg};

use super::launches::{self, Kernel};
use super::machine::Machine;
use super::memory::{Buffer, In, Out};
use super::product::{Operands, Operation, Product};
use crate::error::{Error, Result};

/// `cu/kernels.cu`, as the build script compiled it.
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

const THREADS_PER_BLOCK: u32 = 128;
/// Enough to fill any GPU several times over. Beyond it, each thread takes more items.
const MOST_BLOCKS: u32 = 8192;

/// What the slots of one GPU share.
pub struct Context {
    functions: HashMap<&'static str, CudaFunction>,
    device: CudaDevice,
}

impl Context {
    /// Opens the GPU with this ordinal, and loads the fused kernels.
    pub fn new(ordinal: usize) -> Result<Arc<Context>> {
        let device = CudaDevice::new_with_stream(ordinal)?;
        // SAFETY: every buffer is allocated, used and freed on one stream.
        unsafe { device.disable_event_tracking() };
        let context = device.cuda_stream().context().clone();
        // By default a waiting thread spins, and a GPU may have more slots than its host has cores.
        context.set_blocking_synchronize().during("setting how threads wait")?;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // Getting memory afresh is slow. So what trials free is kept, while the pool is under this.
        let mut kept = context.total_mem().during("asking for the GPU's memory")? as u64 / 4;
        // SAFETY: the device is open, and this attribute is a 64-bit number.
        unsafe {
            driver::result::device::get_default_mem_pool(context.cu_device()).and_then(|pool| {
                driver::result::mem_pool::set_attribute(pool, threshold, (&raw mut kept).cast())
            })
        }
        .during("setting up the GPU's memory")?;

        let mut functions = HashMap::new();
        for &(name, _) in launches::ALL {
            let function = device.get_or_load_custom_func(&format!("run_{name}"), "fused", PTX)?;
            functions.insert(name, function.into_cuda_function());
        }
        Ok(Arc::new(Context { functions, device }))
    }
}

pub struct Gpu {
    // First, so that they are destroyed while their stream and context still exist.
    cudnn: cudnn::Handle,
    cublas: cublas::Handle,
    stream: Arc<CudaStream>,
    context: Arc<Context>,
}

impl Gpu {
    /// Opens a new stream. This may wait for the whole GPU, which would spoil a recording on
    /// another stream: so all slots are made before any trains.
    pub fn new(context: &Arc<Context>) -> Result<Gpu> {
        let stream = context.device.cuda_stream().context().new_stream();
        let stream = stream.during("opening a stream")?;
        let (cudnn, cublas) = (cudnn::Handle::new(&stream)?, cublas::Handle::new()?);
        Ok(Gpu { cudnn, cublas, stream, context: context.clone() })
    }

    /// The libraries work in the calling thread's context, and a slot may change threads.
    fn bind(&self) -> Result<()> {
        self.stream.context().bind_to_thread().during("entering the GPU's context")
    }

    /// A fault in any work that was queued shows here.
    fn wait(&self) -> Result<()> {
        self.stream.synchronize().during("running the queued work")
    }
}

/// A kernel's struct, passed by value.
#[repr(transparent)]
struct Arguments<K>(K);

// SAFETY: a `Kernel` is laid out as the struct that its entry point takes.
unsafe impl<K: Kernel> DeviceRepr for Arguments<K> {}

pub enum Plan {
    Cudnn(cudnn::Plan),
    Cublas(cublas::Plan),
}

impl Machine for Gpu {
    type Plan = Plan;
    type Recording = CudaGraph;

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        let memory = self.stream.alloc_zeros::<u8>(bytes).during("allocating memory")?;
        let address = memory.device_ptr(&self.stream).0;
        // SAFETY: the memory is new, and it is freed in the order of the stream that uses it.
        Ok(unsafe { Buffer::new(address, bytes, memory) })
    }

    fn upload(&mut self, from: &[u8], to: Out) -> Result<()> {
        self.bind()?;
        let (to, stream) = (to.address(from.len()), self.stream.cu_stream());
        // SAFETY: `to` is long enough. `from` is pageable, so the driver has taken a copy of it by
        // the time that it returns.
        unsafe { driver::result::memcpy_htod_async(to, from, stream) }.during("uploading")
    }

    fn download(&mut self, from: In, to: &mut [u8]) -> Result<()> {
        // The copy would wait too, but by spinning.
        self.wait()?;
        let (from, stream) = (from.address(to.len()), self.stream.cu_stream());
        // SAFETY: `from` is long enough, and `to` outlives the copy, which is waited for below.
        unsafe { driver::result::memcpy_dtoh_async(to, from, stream) }.during("downloading")?;
        self.wait()
    }

    fn launch<K: Kernel>(&mut self, items: u32, kernel: K) -> Result<()> {
        let config = LaunchConfig {
            grid_dim: (items.div_ceil(THREADS_PER_BLOCK).clamp(1, MOST_BLOCKS), 1, 1),
            block_dim: (THREADS_PER_BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        let arguments = Arguments(kernel);
        let mut launch = self.stream.launch_builder(&self.context.functions[K::NAME]);
        // SAFETY: every entry point takes its struct and then the items, and stays in its spans.
        unsafe { launch.arg(&arguments).arg(&items).launch(config) }.during(K::NAME)?;
        Ok(())
    }

    fn plan(&mut self, product: Product, workspace: usize) -> Result<Option<Plan>> {
        self.bind()?;
        Ok(match product.operation {
            Operation::Convolve(convolution, pass) => {
                self.cudnn.plan(product, convolution, pass, workspace)?.map(Plan::Cudnn)
            }
            Operation::Multiply(gemm) => {
                self.cublas.plan(product, gemm, workspace)?.map(Plan::Cublas)
            }
        })
    }

    fn compute(&mut self, plan: &Plan, operands: Operands) -> Result<()> {
        self.bind()?;
        match plan {
            Plan::Cudnn(plan) => self.cudnn.compute(plan, operands),
            Plan::Cublas(plan) => self.cublas.compute(plan, operands, &self.stream),
        }
    }

    fn begin_recording(&mut self) -> Result<()> {
        // In the default mode, other slots could not allocate meanwhile.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        self.stream.begin_capture(mode).during("recording a step")
    }

    fn end_recording(&mut self) -> Result<CudaGraph> {
        let graph = self.stream.end_capture(sys::CUgraphInstantiate_flags(0));
        graph.during("recording a step")?.ok_or("it is empty").during("recording a step")
    }

    fn replay(&mut self, graph: &CudaGraph) -> Result<()> {
        graph.launch().during("replaying a step")
    }
}

/// One of a library's objects. cudarc's own wrappers cannot leave their thread, and panic when they
/// are dropped after a fault.
struct Owned<T, E> {
    raw: *mut T,
    destroy: unsafe fn(*mut T) -> Result<(), E>,
}

impl<T, E> Drop for Owned<T, E> {
    fn drop(&mut self) {
        // SAFETY: `destroy` is for this type, and nothing else holds `raw`.
        let _ = unsafe { (self.destroy)(self.raw) };
    }
}

/// Says what was being done when a call failed, which a status code alone does not.
trait During<T> {
    fn during(self, work: impl Display) -> Result<T>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, work: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Device(format!("{work}: {cause}")))
    }
}
