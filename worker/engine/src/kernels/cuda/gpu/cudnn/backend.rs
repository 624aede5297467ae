//! cuDNN's graph interface, which cudarc does not bind. The numbers are those of `cudnn_graph.h`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use candle_core::cuda::cudarc::cudnn::sys::cudnnHandle_t;

unsafe extern "C" {
    fn cudnnBackendCreateDescriptor(kind: Kind, descriptor: *mut Raw) -> c_int;
    fn cudnnBackendDestroyDescriptor(descriptor: Raw) -> c_int;
    fn cudnnBackendFinalize(descriptor: Raw) -> c_int;
    fn cudnnBackendSetAttribute(
        of: Raw,
        name: c_int,
        of_type: c_int,
        count: i64,
        from: Raw,
    ) -> c_int;
    fn cudnnBackendGetAttribute(
        of: Raw,
        name: c_int,
        of_type: c_int,
        room: i64,
        count: *mut i64,
        to: Raw,
    ) -> c_int;
    fn cudnnBackendExecute(handle: cudnnHandle_t, plan: Raw, arguments: Raw) -> c_int;
    fn cudnnGetLastErrorString(message: *mut c_char, room: usize);
}

type Raw = *mut c_void;

/// `cudnnBackendDescriptorType_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Kind {
    Pointwise = 0,
    Convolution = 1,
    Engine = 2,
    EngineConfig = 3,
    Heuristics = 4,
    Plan = 5,
    Forward = 10,
    FilterGradient = 11,
    DataGradient = 12,
    PointwiseOperation = 13,
    Graph = 15,
    VariantPack = 16,
    Tensor = 17,
    #[cfg(test)]
    DeviceProperties = 38,
}

/// The Rust type of a `cudnnBackendAttributeType_t`.
pub trait Value: Copy {
    const TYPE: c_int;
}

macro_rules! values {
    ($($type:ty = $number:literal),*) => { $(impl Value for $type { const TYPE: c_int = $number; })* };
}

macro_rules! wrappers {
    ($($name:ident($type:ty) = $number:literal),*) => {$(
        #[derive(Clone, Copy, PartialEq)]
        #[repr(transparent)]
        pub struct $name(pub $type);
        values!($name = $number);
    )*};
}

values!(cudnnHandle_t = 0, bool = 2, i64 = 3, f32 = 4, u8 = 24);
wrappers!(
    DataType(c_int) = 1,
    Address(u64) = 6,
    ConvolutionMode(c_int) = 7,
    HeuristicsMode(c_int) = 8,
    NumericalNote(c_int) = 11,
    PointwiseMode(c_int) = 14,
    Reference(Raw) = 15,
    BehaviourNote(c_int) = 19
);

/// A `cudnnBackendAttributeName_t` with its values.
#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    name: c_int,
    of_type: c_int,
    count: usize,
    values: &'a [u8],
}

/// The attribute with this number.
pub fn set<T: Value>(name: c_int, values: &[T]) -> Attribute<'_> {
    // SAFETY: no value has padding.
    let bytes = unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
    Attribute { name, of_type: T::TYPE, count: values.len(), values: bytes }
}

/// Why cuDNN refused a call.
#[derive(Debug, thiserror::Error)]
#[error("status {status}, {message}")]
pub struct Refusal {
    status: c_int,
    message: String,
}

impl Refusal {
    /// Whether the request is sound, but beyond cuDNN.
    pub fn is_unsupported(&self) -> bool {
        self.status / 1000 == 3
    }
}

fn checked(status: c_int) -> Result<(), Refusal> {
    if status == 0 {
        return Ok(());
    }
    let mut text = [0_u8; 512];
    // SAFETY: it writes no more than the room that it is given, which leaves the last zero.
    unsafe { cudnnGetLastErrorString(text.as_mut_ptr().cast(), text.len() - 1) };
    let message = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into();
    Err(Refusal { status, message })
}

/// One of cuDNN's objects. It must outlive those that [refer](Descriptor::reference) to it.
pub struct Descriptor(Raw);

impl Descriptor {
    /// One that is yet to be filled by cuDNN.
    pub fn empty(kind: Kind) -> Result<Descriptor, Refusal> {
        let mut raw = null_mut();
        // SAFETY: the pointer is to a descriptor.
        checked(unsafe { cudnnBackendCreateDescriptor(kind, &raw mut raw) })?;
        Ok(Descriptor(raw))
    }

    pub fn new(kind: Kind, attributes: &[Attribute]) -> Result<Descriptor, Refusal> {
        let descriptor = Descriptor::empty(kind)?;
        for &Attribute { name, of_type, count, values } in attributes {
            let (count, values) = (count as i64, values.as_ptr().cast_mut().cast());
            // SAFETY: there are so many values of that type, which cuDNN only reads.
            checked(unsafe {
                cudnnBackendSetAttribute(descriptor.0, name, of_type, count, values)
            })?;
        }
        // SAFETY: the descriptor is alive.
        checked(unsafe { cudnnBackendFinalize(descriptor.0) }).map(|()| descriptor)
    }

    pub fn reference(&self) -> [Reference; 1] {
        [Reference(self.0)]
    }

    /// Reads an attribute into `values`, and gives how many values it has.
    pub fn get<T: Value>(&self, name: c_int, values: &mut [T]) -> Result<usize, Refusal> {
        let (mut count, room) = (0, values.len() as i64);
        let values = if values.is_empty() { null_mut() } else { values.as_mut_ptr().cast() };
        // SAFETY: there is room for so many values of that type.
        checked(unsafe {
            cudnnBackendGetAttribute(self.0, name, T::TYPE, room, &mut count, values)
        })?;
        Ok(count as usize)
    }

    /// Queues this plan.
    ///
    /// # Safety
    ///
    /// The addresses in `arguments` must hold what the plan's tensors describe.
    pub unsafe fn run(&self, handle: cudnnHandle_t, arguments: &Descriptor) -> Result<(), Refusal> {
        // SAFETY: the caller's promise.
        checked(unsafe { cudnnBackendExecute(handle, self.0, arguments.0) })
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: nothing else owns it.
        unsafe { cudnnBackendDestroyDescriptor(self.0) };
    }
}
