//! Convolutions by cuDNN.

mod backend;
mod engine;
mod graph;

use candle_core::cuda::cudarc::cudnn::{CudnnError, result as cudnn, sys};
use candle_core::cuda::cudarc::driver::CudaStream;

use self::backend::{Address, Descriptor, Kind, set};
pub use self::engine::Plan;
use self::engine::Target;
use self::graph::IDS;
use super::{During, Owned};
use crate::error::Result;
use crate::kernels::cuda::product::{Convolution, Operands, Pass, Product};

/// cuDNN on one stream. Its caller makes the stream's context current before each call.
pub struct Handle(Owned<sys::cudnnContext, CudnnError>);

// SAFETY: cuDNN lets a handle change threads as long as one uses it at a time.
unsafe impl Send for Handle {}

impl Handle {
    /// The handle must be dropped before `stream`.
    pub fn new(stream: &CudaStream) -> Result<Handle> {
        stream.context().bind_to_thread().during("starting cuDNN")?;
        let raw = cudnn::create_handle().during("starting cuDNN")?;
        let handle = Handle(Owned { raw, destroy: cudnn::destroy_handle });
        // SAFETY: both are alive, and the runtime's streams are the driver's.
        unsafe { cudnn::set_stream(raw, stream.cu_stream().cast()) }.during("starting cuDNN")?;
        Ok(handle)
    }

    pub fn plan(
        &mut self,
        product: Product,
        convolution: Convolution,
        pass: Pass,
        room: usize,
    ) -> Result<Option<Plan>> {
        let handle = [self.0.raw];
        // HANDLE, for both.
        let target =
            Target { graph: &[set(800, &handle)], heuristics: &[], plan: &[set(400, &handle)] };
        engine::choose(&target, product, (convolution, pass), room)
            .during("planning cuDNN's convolution")
    }

    pub fn compute(&mut self, plan: &Plan, operands: Operands) -> Result<()> {
        let given = IDS.into_iter().zip(plan.product.addresses(&operands).map(Address));
        let (ids, addresses): (Vec<_>, Vec<_>) = given.filter(|(_, at)| *at != Address(0)).unzip();
        let workspace = [Address(operands.workspace.address(plan.workspace))];
        // UNIQUE_IDS, DATA_POINTERS and WORKSPACE.
        let attributes = [set(1000, &ids), set(1001, &addresses), set(1003, &workspace)];
        Descriptor::new(Kind::VariantPack, &attributes)
            // SAFETY: each span holds what its tensor describes, and the result overlaps no other.
            .and_then(|arguments| unsafe { plan.descriptor.run(self.0.raw, &arguments) })
            .during("cuDNN's convolution")
    }
}
