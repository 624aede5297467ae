//! Restates a layer in the terms of cuDNN, which pads both ends of a side alike, or of cuBLAS.

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Axis, Window};

use super::maps::{Extent, word};
use crate::error::Result;
use crate::kernels::ConvShape;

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

/// A cross-correlation with symmetric padding. Pairs are `[rows, columns]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    /// One image for each lane of `places`, with the lanes of `covered`.
    pub filter: Extent,
    /// The maps that the window slides over, in their frame.
    pub covered: Extent,
    /// The maps with a pixel for each place of the window.
    pub places: Extent,
    pub stride: [u32; 2],
    pub padding: [u32; 2],
    /// Where the layer's own maps start within `covered`. The rest of it is a frame of zeros, which
    /// is the padding that one end of a side has beyond the other's.
    pub corner: [u32; 2],
    /// Whether cuDNN may round what it multiplies to TF32. A dense layer is never rounded.
    pub tf32: bool,
}

impl Convolution {
    pub fn new(batch: usize, shape: ConvShape, tf32: bool) -> Result<Convolution> {
        let ((covered, places), Window { rows, columns }) = (shape.sides(), shape.window);
        let both = |size: fn(Axis) -> usize| -> Result<_> {
            Ok([word(size(rows))?, word(size(columns))?])
        };
        let framed = |side: usize, axis: Axis| side + axis.before.abs_diff(axis.after);
        let (height, width) = (framed(covered.height, rows), framed(covered.width, columns));
        let places = Extent::new(batch, places)?;
        let filter = Shape { height: rows.size, width: columns.size, ..covered };
        Ok(Convolution {
            filter: Extent::new(places.lanes() as usize, filter)?,
            covered: Extent::new(batch, Shape { height, width, ..covered })?,
            places,
            stride: both(|axis| axis.stride)?,
            padding: both(|axis| axis.before.min(axis.after))?,
            corner: both(|axis| axis.before.saturating_sub(axis.after))?,
            tf32,
        })
    }

    /// Whether the window has one place, which covers everything. Then each image is one vector.
    pub fn is_dense(&self) -> bool {
        let Convolution { filter, covered, .. } = self;
        (filter.height, filter.width) == (covered.height, covered.width) && self.padding == [0, 0]
    }

    /// A pass of a dense layer. cuBLAS is column-major, so it sees each image as a column: the
    /// filter is `features × units`, `covered` is `features × batch` and `places` `units × batch`.
    pub fn gemm(&self, pass: Pass) -> Gemm {
        let (batch, units) = (self.places.images, self.places.lanes());
        let features = self.covered.height * self.covered.width * self.covered.lanes();
        let (transposed, m, n, k) = match pass {
            Pass::Gather => ([true, false], units, batch, features),
            Pass::Scatter => ([false, false], features, batch, units),
            Pass::Correlate => ([false, true], features, units, batch),
        };
        let ([lda, ldb], ldc) = pass.roles(features, features, units);
        Gemm { transposed, m, n, k, lda, ldb, ldc }
    }
}

/// The arguments of BLAS's `C = op(A) · op(B)`, for matrices with no gaps between their columns.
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
    /// The rows of A as it is stored.
    pub lda: u32,
    /// The rows of B as it is stored.
    pub ldb: u32,
    /// The rows of C as it is stored.
    pub ldc: u32,
}

impl Gemm {
    /// The bytes that BLAS may touch of A, B and C.
    pub fn bytes(self) -> [usize; 3] {
        let Gemm { transposed: [a, b], m, n, k, lda, ldb, ldc } = self;
        [(lda, if a { m } else { k }), (ldb, if b { k } else { n }), (ldc, n)]
            .map(|(rows, columns)| rows as usize * columns as usize * size_of::<f32>())
    }
}
