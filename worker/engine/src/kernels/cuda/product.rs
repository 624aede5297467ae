//! What is asked of cuDNN and cuBLAS.

use super::maps::{Element, Extent};
use super::memory::{In, Out};

/// One of the three products of a convolution. Each finds one of its arrays from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// `[filter, covered]` to `places`: cuDNN's forward pass.
    Gather,
    /// `[filter, places]` to `covered`: the gradient of the data.
    Scatter,
    /// `[covered, places]` to `filter`: the gradient of the filter.
    Correlate,
}

impl Pass {
    /// Sorts the three arrays into this pass's operands and its result.
    pub fn roles<T>(self, filter: T, covered: T, places: T) -> ([T; 2], T) {
        match self {
            Pass::Gather => ([filter, covered], places),
            Pass::Scatter => ([filter, places], covered),
            Pass::Correlate => ([covered, places], filter),
        }
    }
}

/// A cross-correlation. Pairs are `[rows, columns]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    /// One image for each lane of `places`, with the lanes of `covered`.
    pub filter: Extent,
    /// The maps that the window slides over.
    pub covered: Extent,
    /// The maps with a pixel for each place of the window.
    pub places: Extent,
    pub stride: [u32; 2],
    /// The padding at the start of each side.
    pub before: [u32; 2],
    /// The padding at its end.
    pub after: [u32; 2],
}

/// The arguments of BLAS's `C = op(A) · op(B)`, whose matrices are stored column by column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gemm {
    /// Whether `op` transposes A, and B.
    pub transposed: [bool; 2],
    /// The rows of C.
    pub m: u32,
    /// The columns of C.
    pub n: u32,
    /// The terms of each sum.
    pub k: u32,
    /// The numbers from one column of C to the next. A and B have no gaps.
    pub pitch: u32,
}

impl Gemm {
    /// The rows, columns and pitch of A, B and C as they are stored.
    pub fn stored(self) -> [[u32; 3]; 3] {
        let Gemm { transposed: [a, b], m, n, k, pitch } = self;
        [
            if a { [k, m, k] } else { [m, k, m] },
            if b { [n, k, n] } else { [k, n, k] },
            [m, n, pitch],
        ]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Convolve(Convolution, Pass),
    Multiply(Gemm),
}

/// What a library does to a result before it stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Epilogue {
    Nothing,
    /// Adds a number to each map, or to each row of C.
    Bias,
    BiasAndRelu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub operation: Operation,
    pub epilogue: Epilogue,
    /// That of all its arrays. Sums are in `f32`.
    pub element: Element,
    /// Whether `f32` factors may be rounded to TF32.
    pub tf32: bool,
}

/// The memory of a product.
pub struct Operands<'a> {
    pub factors: [In<'a>; 2],
    /// It is read only by an epilogue.
    pub bias: In<'a>,
    pub result: Out<'a>,
    pub workspace: Out<'a>,
}

impl Product {
    /// The bytes of the two factors, the bias and the result.
    pub fn bytes(self) -> [usize; 4] {
        let ([first, second, result], maps) = match self.operation {
            Operation::Convolve(Convolution { filter, covered, places, .. }, pass) => {
                let ([first, second], result) = pass.roles(filter, covered, places);
                ([first, second, result].map(Extent::values), result.lanes())
            }
            Operation::Multiply(gemm) => {
                (gemm.stored().map(|[_, columns, pitch]| columns as usize * pitch as usize), gemm.m)
            }
        };
        let bias = if self.epilogue == Epilogue::Nothing { 0 } else { maps as usize };
        [first, second, bias, result].map(|values| values * self.element.bytes())
    }

    /// The addresses of the same four. It panics unless each span is long enough.
    pub fn addresses(self, Operands { factors: [a, b], bias, result, .. }: &Operands) -> [u64; 4] {
        let bytes = self.bytes();
        [a.address(bytes[0]), b.address(bytes[1]), bias.address(bytes[2]), result.address(bytes[3])]
    }
}
