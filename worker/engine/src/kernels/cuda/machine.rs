//! What runs the work: the few things that only a GPU and NVIDIA's libraries do.
//!
//! Everything above this trait is plain logic, and the tests run all of it with no GPU.

use super::geometry::{Convolution, Gemm, Pass};
use super::launches::Kernel;
use super::memory::{Buffer, In, Out};
use crate::error::Result;

/// One in-order queue of work. It is given only buffers that it allocated.
pub trait Machine: Send + 'static {
    /// A convolution that is ready to run.
    type Plan;

    /// Allocates `bytes` zeros, aligned to at least 16 bytes. `bytes` is not 0.
    fn allocate(&mut self, bytes: usize) -> Result<Buffer>;
    /// Copies `from` to the start of `to`, and waits for the queue.
    fn upload(&mut self, from: &[u8], to: Out) -> Result<()>;
    /// Waits for the queue, and fills `to` from the start of `from`.
    fn download(&mut self, from: In, to: &mut [u8]) -> Result<()>;

    /// Queues `kernel` for each of `items` items.
    fn launch<K: Kernel>(&mut self, items: u32, kernel: K) -> Result<()>;
    /// Queues a matrix product.
    fn multiply(&mut self, gemm: Gemm, operands: [In; 2], result: Out) -> Result<()>;

    /// Prepares `convolution`, and tells how many bytes of workspace its passes need.
    fn plan(&mut self, convolution: Convolution) -> Result<(Self::Plan, usize)>;
    /// Queues one pass of a convolution.
    fn convolve(
        &mut self,
        plan: &Self::Plan,
        pass: Pass,
        operands: [In; 2],
        result: Out,
        workspace: Out,
    ) -> Result<()>;
}
