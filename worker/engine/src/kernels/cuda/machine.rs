//! What runs the work: the few things that only a GPU and NVIDIA's libraries do.
//!
//! Everything above this trait is plain logic, and the tests run all of it with no GPU.

use super::launches::Kernel;
use super::memory::{Buffer, In, Out};
use super::product::{Operands, Product};
use crate::error::Result;

/// One in-order queue of work. It is given only buffers that it allocated.
pub trait Machine: Send + 'static {
    /// A product that is ready to run.
    type Plan;
    /// Work that can be queued again and again. It keeps none of its buffers or plans alive.
    type Recording;

    /// Allocates `bytes` zeros, aligned to at least 16 bytes. `bytes` is not 0.
    fn allocate(&mut self, bytes: usize) -> Result<Buffer>;
    /// Queues a copy of `from` to the start of `to`.
    fn upload(&mut self, from: &[u8], to: Out) -> Result<()>;
    /// Waits for the queue, and fills `to` from the start of `from`.
    fn download(&mut self, from: In, to: &mut [u8]) -> Result<()>;

    /// Queues `kernel` for each of `items` items.
    fn launch<K: Kernel>(&mut self, items: u32, kernel: K) -> Result<()>;

    /// Prepares `product`, for a workspace of so many bytes. It gives none if the libraries have no
    /// way to compute it, as may happen with an epilogue.
    fn plan(&mut self, product: Product, workspace: usize) -> Result<Option<Self::Plan>>;
    /// Queues a product.
    fn compute(&mut self, plan: &Self::Plan, operands: Operands) -> Result<()>;

    /// From now on, work is recorded and not run. Only `launch` and `compute` may follow.
    fn begin_recording(&mut self) -> Result<()>;
    /// Goes back to running work.
    fn end_recording(&mut self) -> Result<Self::Recording>;
    /// Queues what was recorded.
    fn replay(&mut self, recording: &Self::Recording) -> Result<()>;
}
