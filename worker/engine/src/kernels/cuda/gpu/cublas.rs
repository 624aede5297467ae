//! Every call to cuBLAS, through its `Lt` interface, which fuses a bias and a ReLU.
//!
//! Invariant: an algorithm follows from its product alone, never from timing or free memory. cuBLAS
//! then repeats its bits, as long as each stream has a workspace of its own.

use std::ffi::c_void;

use candle_core::cuda::cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use candle_core::cuda::cudarc::cublaslt::result::{self as lt, CublasError};
use candle_core::cuda::cudarc::cublaslt::sys;
use candle_core::cuda::cudarc::driver::CudaStream;
use sys::cublasComputeType_t::{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32};
use sys::cublasLtEpilogue_t::*;
use sys::cublasLtMatmulDescAttributes_t::*;
use sys::cublasLtMatmulPreferenceAttributes_t::*;
use sys::cudaDataType::{CUDA_R_16BF, CUDA_R_32F};

use super::During;
use crate::error::Result;
use crate::kernels::cuda::maps::Element;
use crate::kernels::cuda::product::{Epilogue, Gemm, Operands, Product};

type Owned<T> = super::Owned<T, CublasError>;

/// A matrix product that is ready to run.
pub struct Plan {
    product: Product,
    description: Owned<sys::cublasLtMatmulDescOpaque_t>,
    layouts: [Owned<sys::cublasLtMatrixLayoutOpaque_t>; 3],
    choice: sys::cublasLtMatmulHeuristicResult_t,
}

/// Its caller makes the GPU's context current before each call.
pub struct Handle(Owned<sys::cublasLtContext>);

// SAFETY: cuBLAS lets any thread use a handle.
unsafe impl Send for Handle {}

impl Handle {
    pub fn new() -> Result<Handle> {
        let raw = lt::create_handle().during("starting cuBLAS")?;
        Ok(Handle(Owned { raw, destroy: lt::destroy_handle }))
    }

    pub fn plan(&mut self, product: Product, gemm: Gemm, workspace: usize) -> Result<Option<Plan>> {
        match self.choose(product, gemm, workspace as u64) {
            Err(CublasError(sys::cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED)) => Ok(None),
            plan => plan.map(Some).during("planning cuBLAS's matrix product"),
        }
    }

    fn choose(&self, product: Product, gemm: Gemm, workspace: u64) -> Result<Plan, CublasError> {
        let (element, compute) = match (product.element, product.tf32) {
            (Element::F32, true) => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32),
            (Element::F32, false) => (CUDA_R_32F, CUBLAS_COMPUTE_32F),
            (Element::Bf16, _) => (CUDA_R_16BF, CUBLAS_COMPUTE_32F),
        };
        let epilogue = match product.epilogue {
            Epilogue::Nothing => CUBLASLT_EPILOGUE_DEFAULT,
            Epilogue::Bias => CUBLASLT_EPILOGUE_BIAS,
            Epilogue::BiasAndRelu => CUBLASLT_EPILOGUE_RELU_BIAS,
        };
        let raw = lt::create_matmul_desc(compute, CUDA_R_32F)?;
        let description = Owned { raw, destroy: lt::destroy_matmul_desc };
        let [a, b] = gemm.transposed.map(|yes| if yes { CUBLAS_OP_T } else { CUBLAS_OP_N });
        describe(&description, CUBLASLT_MATMUL_DESC_TRANSA, &a)?;
        describe(&description, CUBLASLT_MATMUL_DESC_TRANSB, &b)?;
        describe(&description, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue)?;

        let [a, b, c] = gemm.stored().map(|[rows, columns, pitch]| {
            let raw = lt::create_matrix_layout(element, rows.into(), columns.into(), pitch.into())?;
            Ok(Owned { raw, destroy: lt::destroy_matrix_layout })
        });
        let layouts = [a?, b?, c?];

        let wishes = Owned { raw: lt::create_matmul_pref()?, destroy: lt::destroy_matmul_pref };
        // A long sum may be split, if its parts are kept in `f32` and added in order.
        let splits = sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE as u32;
        let [a, b, c] = layouts.each_ref().map(|layout| layout.raw);
        // SAFETY: all the objects are alive, and each attribute comes with its size.
        let choice = unsafe {
            let wish = |name, value: *const c_void, bytes| {
                lt::set_matmul_pref_attribute(wishes.raw, name, value, bytes)
            };
            wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, (&raw const workspace).cast(), 8)?;
            wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, (&raw const splits).cast(), 4)?;
            lt::get_matmul_algo_heuristic(self.0.raw, description.raw, a, b, c, c, wishes.raw)?
        };
        Ok(Plan { product, description, layouts, choice })
    }

    pub fn compute(&mut self, plan: &Plan, operands: Operands, stream: &CudaStream) -> Result<()> {
        let Plan { product, description, layouts, choice } = plan;
        let [a, b, bias, c] = product.addresses(&operands).map(|address| address as *mut c_void);
        let [of_a, of_b, of_c] = layouts.each_ref().map(|layout| layout.raw);
        let (bytes, algorithm) = (choice.workspaceSize, &raw const choice.algo);
        let workspace = operands.workspace.address(bytes) as *mut c_void;
        // With β = 0, cuBLAS does not read what the result held.
        let [alpha, beta] = [&1f32, &0f32].map(|scalar| std::ptr::from_ref(scalar).cast());
        let (handle, stream) = (self.0.raw, stream.cu_stream().cast());
        describe(description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias)
            // SAFETY: each span holds what its layout describes, and the result overlaps no other.
            .and_then(|()| unsafe {
                let how = description.raw;
                lt::matmul(
                    handle, how, alpha, beta, a, of_a, b, of_b, c, of_c, c, of_c, algorithm,
                    workspace, bytes, stream,
                )
            })
            .during("cuBLAS's matrix product")
    }
}

fn describe<T>(
    description: &Owned<sys::cublasLtMatmulDescOpaque_t>,
    name: sys::cublasLtMatmulDescAttributes_t,
    value: &T,
) -> Result<(), CublasError> {
    let (raw, value) = (description.raw, std::ptr::from_ref(value).cast());
    // SAFETY: the description is alive, and cuBLAS checks the size against the attribute.
    unsafe { lt::set_matmul_desc_attribute(raw, name, value, size_of::<T>()) }
}
