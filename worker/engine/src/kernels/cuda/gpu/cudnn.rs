//! Every call to cuDNN.
//!
//! Invariant: the algorithms and their workspaces follow from a convolution's shape alone, never
//! from timing or free memory. The three algorithms are cuDNN's deterministic matrix products,
//! which PyTorch's `Conv_v7.cpp` also picks for every shape when it is asked to be deterministic.

use std::ffi::{c_int, c_void};

use candle_core::cuda::cudarc::cudnn::result::{self as cudnn, CudnnResult};
use candle_core::cuda::cudarc::cudnn::sys;
use candle_core::cuda::cudarc::driver::CudaStream;

use super::During;
use crate::error::Result;
use crate::kernels::cuda::geometry::{Convolution, Pass};
use crate::kernels::cuda::maps::Extent;
use crate::kernels::cuda::memory::{In, Out};

const FLOAT: sys::cudnnDataType_t = sys::cudnnDataType_t::CUDNN_DATA_FLOAT;
const NHWC: sys::cudnnTensorFormat_t = sys::cudnnTensorFormat_t::CUDNN_TENSOR_NHWC;
/// Allows tensor cores to work in TF32, but not to convert to half precision.
const TF32: sys::cudnnMathType_t = sys::cudnnMathType_t::CUDNN_DEFAULT_MATH;
/// Keeps tensor cores out.
const FULL: sys::cudnnMathType_t = sys::cudnnMathType_t::CUDNN_FMA_MATH;

const GATHER: sys::cudnnConvolutionFwdAlgo_t =
    sys::cudnnConvolutionFwdAlgo_t::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
const SCATTER: sys::cudnnConvolutionBwdDataAlgo_t =
    sys::cudnnConvolutionBwdDataAlgo_t::CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
const CORRELATE: sys::cudnnConvolutionBwdFilterAlgo_t =
    sys::cudnnConvolutionBwdFilterAlgo_t::CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

/// One of cuDNN's objects. cudarc's own wrappers cannot leave their thread, and panic when they are
/// dropped after a fault.
struct Owned<T> {
    raw: *mut T,
    destroy: unsafe fn(*mut T) -> CudnnResult<()>,
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `destroy` is for this type, and nothing else holds `raw`.
        let _ = unsafe { (self.destroy)(self.raw) };
    }
}

/// A convolution as cuDNN describes it.
struct Descriptors {
    filter: Owned<sys::cudnnFilterStruct>,
    covered: Owned<sys::cudnnTensorStruct>,
    places: Owned<sys::cudnnTensorStruct>,
    window: Owned<sys::cudnnConvolutionStruct>,
}

impl Descriptors {
    fn new(convolution: Convolution) -> CudnnResult<Descriptors> {
        // cuDNN takes dimensions in this order whatever the layout.
        let dimensions = |extent: Extent| -> [c_int; 4] {
            [extent.images, extent.lanes(), extent.height, extent.width].map(u32::cast_signed)
        };
        let tensor = |extent| {
            let raw = cudnn::create_tensor_descriptor()?;
            let tensor = Owned { raw, destroy: cudnn::destroy_tensor_descriptor };
            // SAFETY: the descriptor was just created.
            unsafe { cudnn::set_tensor4d_descriptor(raw, NHWC, FLOAT, dimensions(extent)) }
                .map(|()| tensor)
        };

        let raw = cudnn::create_filter_descriptor()?;
        let filter = Owned { raw, destroy: cudnn::destroy_filter_descriptor };
        // SAFETY: the descriptor was just created.
        unsafe {
            cudnn::set_filter4d_descriptor(raw, FLOAT, NHWC, dimensions(convolution.filter))
        }?;

        let raw = cudnn::create_convolution_descriptor()?;
        let window = Owned { raw, destroy: cudnn::destroy_convolution_descriptor };
        let [top, left] = convolution.padding.map(u32::cast_signed);
        let [down, across] = convolution.stride.map(u32::cast_signed);
        let mode = sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION;
        // SAFETY: the descriptor was just created.
        unsafe {
            cudnn::set_convolution2d_descriptor(raw, top, left, down, across, 1, 1, mode, FLOAT)?;
            cudnn::set_convolution_math_type(raw, if convolution.tf32 { TF32 } else { FULL })?;
        }

        let (covered, places) = (tensor(convolution.covered)?, tensor(convolution.places)?);
        Ok(Descriptors { filter, covered, places, window })
    }
}

/// A convolution that is ready to run.
pub struct Plan {
    convolution: Convolution,
    descriptors: Descriptors,
    /// The bytes that each pass asked for, in the order of [`Pass`].
    workspaces: [usize; 3],
}

impl Plan {
    /// The bytes of a workspace that serves every pass.
    pub fn workspace(&self) -> usize {
        self.workspaces.into_iter().fold(0, usize::max)
    }
}

/// cuDNN on one stream. Its caller makes the stream's context current before each call.
pub struct Handle(Owned<sys::cudnnContext>);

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

    pub fn plan(&mut self, convolution: Convolution) -> Result<Plan> {
        let descriptors = Descriptors::new(convolution).during("describing a layer to cuDNN")?;
        let Descriptors { filter, covered, places, window } = &descriptors;
        let (handle, w, x, y, conv) = (self.0.raw, filter.raw, covered.raw, places.raw, window.raw);
        // SAFETY: the handle and the descriptors are alive.
        let workspaces = unsafe {
            [
                cudnn::get_convolution_forward_workspace_size(handle, x, w, conv, y, GATHER)
                    .during("planning cuDNN's forward pass")?,
                cudnn::get_convolution_backward_data_workspace_size(handle, w, y, conv, x, SCATTER)
                    .during("planning cuDNN's data gradient")?,
                cudnn::get_convolution_backward_filter_workspace_size(
                    handle, x, y, conv, w, CORRELATE,
                )
                .during("planning cuDNN's filter gradient")?,
            ]
        };
        Ok(Plan { convolution, descriptors, workspaces })
    }

    pub fn convolve(
        &mut self,
        plan: &Plan,
        pass: Pass,
        [first, second]: [In; 2],
        result: Out,
        workspace: Out,
    ) -> Result<()> {
        let Convolution { filter, covered, places, .. } = plan.convolution;
        let (operand_extents, result_extent) = pass.roles(filter, covered, places);
        let first = first.address(operand_extents[0].bytes()) as *const c_void;
        let second = second.address(operand_extents[1].bytes()) as *const c_void;
        let out = result.address(result_extent.bytes()) as *mut c_void;
        // Exactly what the pass asked for: with more, cuDNN would be free to choose another kernel.
        let bytes = plan.workspaces[pass as usize];
        let work = workspace.address(bytes) as *mut c_void;

        let Descriptors { filter, covered, places, window } = &plan.descriptors;
        let (handle, w, x, y, conv) = (self.0.raw, filter.raw, covered.raw, places.raw, window.raw);
        // With β = 0, cuDNN does not read what the result held.
        let [alpha, beta] = [&1f32, &0f32].map(|scalar| std::ptr::from_ref(scalar).cast());
        // SAFETY: each span holds what its descriptor describes, and the result overlaps no other.
        unsafe {
            match pass {
                Pass::Gather => cudnn::convolution_forward(
                    handle, alpha, x, second, w, first, conv, GATHER, work, bytes, beta, y, out,
                )
                .during("cuDNN's forward pass"),
                Pass::Scatter => cudnn::convolution_backward_data(
                    handle, alpha, w, first, y, second, conv, SCATTER, work, bytes, beta, x, out,
                )
                .during("cuDNN's data gradient"),
                Pass::Correlate => cudnn::convolution_backward_filter(
                    handle, alpha, x, first, y, second, conv, CORRELATE, work, bytes, beta, w, out,
                )
                .during("cuDNN's filter gradient"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::cuda::tests::random_convolutions;

    /// Descriptors live on the host, so this asks the real library and needs no GPU.
    #[test]
    fn cudnn_expects_the_output_that_each_layer_has() {
        for convolution in random_convolutions(500) {
            let Descriptors { filter, covered, window, .. } =
                Descriptors::new(convolution).unwrap();
            let mut found = [0; 4];
            let [n, c, h, w] = found.each_mut();
            // SAFETY: the descriptors are alive, and each of the four pointers is to an `int`.
            let status = unsafe {
                sys::cudnnGetConvolution2dForwardOutputDim(
                    window.raw,
                    covered.raw,
                    filter.raw,
                    n,
                    c,
                    h,
                    w,
                )
            };
            status.result().unwrap();
            let Extent { images, height, width, .. } = convolution.places;
            let expected = [images, convolution.places.lanes(), height, width];
            assert_eq!(found.map(c_int::cast_unsigned), expected, "{convolution:?}");
        }
    }
}
