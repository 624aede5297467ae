//! The machine that is a GPU: one candle device with a stream of its own, and a cuDNN handle.

#![allow(unsafe_code)]

mod cudnn;
pub mod discovery;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use candle_core::CudaDevice;
use candle_core::cuda::cudarc::cublas::result::sgemm;
use candle_core::cuda::cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use candle_core::cuda::cudarc::driver::{self, CudaFunction, CudaStream, LaunchConfig};
use candle_core::cuda::cudarc::driver::{DevicePtr, DeviceRepr, PushKernelArg};

use super::geometry::{Convolution, Gemm, Pass};
use super::launches::{self, Kernel};
use super::machine::Machine;
use super::memory::{Buffer, In, Out};
use crate::error::{Error, Result};

/// `cu/kernels.cu`, as the build script compiled it.
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

const THREADS_PER_BLOCK: u32 = 256;
/// Enough to fill any GPU several times over. Beyond it, each thread takes more items.
const MOST_BLOCKS: u32 = 4096;

pub struct Gpu {
    // First, so that it is destroyed while its stream and context still exist.
    cudnn: cudnn::Handle,
    functions: HashMap<&'static str, CudaFunction>,
    stream: Arc<CudaStream>,
    device: CudaDevice,
}

impl Gpu {
    /// Opens a new stream on the GPU with this ordinal, and loads the fused kernels.
    pub fn new(ordinal: usize) -> Result<Gpu> {
        let device = CudaDevice::new_with_stream(ordinal)?;
        // SAFETY: every buffer of this device is allocated, used and freed on its one stream.
        unsafe { device.disable_event_tracking() };
        let stream = device.cuda_stream();
        // By default a waiting thread spins, and a GPU may have more slots than its host has cores.
        stream.context().set_blocking_synchronize().during("setting how threads wait")?;

        let mut functions = HashMap::new();
        for &(name, _) in launches::ALL {
            let function = device.get_or_load_custom_func(&format!("run_{name}"), "fused", PTX)?;
            functions.insert(name, function.into_cuda_function());
        }
        Ok(Gpu { cudnn: cudnn::Handle::new(&stream)?, functions, stream, device })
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

impl Machine for Gpu {
    type Plan = cudnn::Plan;

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        let memory = self.stream.alloc_zeros::<u8>(bytes).during("allocating memory")?;
        let address = memory.device_ptr(&self.stream).0;
        // SAFETY: the memory is new, and it is freed in the order of the stream that uses it.
        Ok(unsafe { Buffer::new(address, bytes, memory) })
    }

    fn upload(&mut self, from: &[u8], to: Out) -> Result<()> {
        self.bind()?;
        let (to, stream) = (to.address(from.len()), self.stream.cu_stream());
        // SAFETY: `to` is long enough, and `from` outlives the copy, which is waited for below.
        unsafe { driver::result::memcpy_htod_async(to, from, stream) }.during("uploading")?;
        self.wait()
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
        let mut launch = self.stream.launch_builder(&self.functions[K::NAME]);
        // SAFETY: every entry point takes its struct and then the items, and stays in its spans.
        unsafe { launch.arg(&arguments).arg(&items).launch(config) }.during(K::NAME)?;
        Ok(())
    }

    fn multiply(&mut self, gemm: Gemm, [a, b]: [In; 2], c: Out) -> Result<()> {
        self.bind()?;
        let Gemm { transposed, m, n, k, lda, ldb, ldc } = gemm;
        let [m, n, k, lda, ldb, ldc] = [m, n, k, lda, ldb, ldc].map(u32::cast_signed);
        let [op_a, op_b] = transposed.map(|yes| if yes { CUBLAS_OP_T } else { CUBLAS_OP_N });
        let [a_bytes, b_bytes, c_bytes] = gemm.bytes();
        let (a, b) = (a.address(a_bytes) as *const f32, b.address(b_bytes) as *const f32);
        let c = c.address(c_bytes) as *mut f32;
        // cuBLAS repeats its bits as long as each stream has a handle of its own, as here.
        let blas = self.device.cublas_handle();
        // SAFETY: each matrix fits its span, and cuBLAS reads the two scalars before it returns.
        unsafe { sgemm(*blas.handle(), op_a, op_b, m, n, k, &1.0, a, lda, b, ldb, &0.0, c, ldc) }
            .during("cuBLAS's matrix product")
    }

    fn plan(&mut self, convolution: Convolution) -> Result<(cudnn::Plan, usize)> {
        self.bind()?;
        let plan = self.cudnn.plan(convolution)?;
        let workspace = plan.workspace();
        Ok((plan, workspace))
    }

    fn convolve(
        &mut self,
        plan: &cudnn::Plan,
        pass: Pass,
        operands: [In; 2],
        result: Out,
        workspace: Out,
    ) -> Result<()> {
        self.bind()?;
        self.cudnn.convolve(plan, pass, operands, result, workspace)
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
