//! Device memory, and the borrowed spans of it that kernels take as arguments.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::machine::Machine;
use crate::error::Result;

/// An allocation on a machine. A clone names the same memory, and keeps it alive. The default one
/// is empty, and belongs to no machine.
#[derive(Clone, Default)]
pub struct Buffer {
    address: u64,
    bytes: usize,
    owner: Option<Arc<dyn Send + Sync>>,
}

impl Buffer {
    /// Takes over an allocation.
    ///
    /// # Safety
    ///
    /// The `bytes` bytes at `address` must be this buffer's alone until it drops `owner`, and
    /// dropping `owner` must not free them under work that is already queued.
    #[allow(unsafe_code)]
    pub unsafe fn new(address: u64, bytes: usize, owner: impl Send + Sync + 'static) -> Buffer {
        Buffer { address, bytes, owner: Some(Arc::new(owner)) }
    }

    /// Room for `count` of `T`, all zero.
    pub fn zeros<T>(machine: &mut impl Machine, count: usize) -> Result<Buffer> {
        match count.saturating_mul(size_of::<T>()) {
            0 => Ok(Buffer::default()),
            bytes => machine.allocate(bytes),
        }
    }

    /// Makes the buffer at least `bytes` long. It may lose its content.
    pub fn reserve(&mut self, machine: &mut impl Machine, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            *self = machine.allocate(bytes)?;
        }
        Ok(())
    }

    /// The given bytes of the buffer. It panics unless they lie within it.
    pub fn part(&self, bytes: Range<usize>) -> Buffer {
        assert!(bytes.start <= bytes.end);
        let address = self.read().address(bytes.end) + bytes.start as u64;
        Buffer { address, bytes: bytes.len(), owner: self.owner.clone() }
    }

    /// Sets the start of the buffer.
    pub fn upload<T: Pod>(&mut self, machine: &mut impl Machine, values: &[T]) -> Result<()> {
        machine.upload(bytemuck::cast_slice(values), self.write())
    }

    /// Gets the first `count` of `T`.
    pub fn download<T: Pod>(&self, machine: &mut impl Machine, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        machine.download(self.read(), bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    pub fn read(&self) -> In<'_> {
        Span { address: self.address, bytes: self.bytes as u64, borrow: PhantomData }
    }

    pub fn write(&mut self) -> Out<'_> {
        Span { address: self.address, bytes: self.bytes as u64, borrow: PhantomData }
    }
}

/// Part of a buffer, borrowed as `B` is. It is `Span` in `arguments.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span<B> {
    address: u64,
    bytes: u64,
    borrow: PhantomData<B>,
}

/// A span that is only read.
pub type In<'a> = Span<&'a Buffer>;
/// A span that may be written, and overlaps no other.
pub type Out<'a> = Span<&'a mut Buffer>;

impl In<'_> {
    /// Stands for an argument that is left out.
    pub const NONE: Self = Span { address: 0, bytes: 0, borrow: PhantomData };
}

impl<B> Default for Span<B> {
    fn default() -> Span<B> {
        Span { address: 0, bytes: 0, borrow: PhantomData }
    }
}

impl<B> Span<B> {
    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    /// Where the span starts. It panics unless the span holds at least `bytes` bytes.
    pub fn address(&self, bytes: usize) -> u64 {
        assert!(bytes <= self.bytes(), "{bytes} bytes are needed of a span of {}", self.bytes);
        self.address
    }
}
