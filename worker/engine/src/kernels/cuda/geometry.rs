//! Decides from a layer's shape how its three products are computed.

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Axis, Window};

use super::launches;
use super::maps::{Divisor, Element, Extent, LANES, word};
use super::param::Layout;
use super::product::{Convolution, Gemm, Operation, Pass};
use crate::error::Result;
use crate::kernels::ConvShape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// By cuDNN.
    Sliding,
    /// By cuBLAS. The window has one place, which covers everything, so each image is a vector.
    Dense,
    /// By cuBLAS, on these patches of the covered maps. Those are so few that cuDNN would mostly
    /// multiply their padding.
    Unfolded(Extent),
}

#[derive(Clone, Copy)]
pub struct Geometry {
    pub method: Method,
    pub convolution: Convolution,
    pub window: [launches::Axis; 2],
    pub filter: Layout,
    /// Whether the layer's forward pass is [`Pass::Scatter`].
    pub transposed: bool,
}

impl Geometry {
    pub fn new(batch: usize, mut shape: ConvShape, element: Element) -> Result<Geometry> {
        let Window { rows, columns } = shape.window;
        let patch = shape.window.unfolded(shape.sides().0);
        // At a stride of 1 a transpose is itself a convolution, and cuDNN fuses more with those.
        let mirrored =
            shape.transposed && patch.is_none() && [rows.stride, columns.stride] == [1; 2];
        if mirrored {
            let window = Window { rows: mirror(rows), columns: mirror(columns) };
            shape = ConvShape { window, transposed: false, ..shape };
        }

        let ((covered, places), Window { rows, columns }) = (shape.sides(), shape.window);
        let both = |size: fn(Axis) -> usize| -> Result<_> {
            Ok([word(size(rows))?, word(size(columns))?])
        };
        let maps = places.channels.next_multiple_of(LANES as usize);
        let filter = Shape { height: rows.size, width: columns.size, ..covered };
        let convolution = Convolution {
            filter: Extent::new(maps, filter, element)?,
            covered: Extent::new(batch, covered, element)?,
            places: Extent::new(batch, places, element)?,
            stride: both(|axis| axis.stride)?,
            before: both(|axis| axis.before)?,
            after: both(|axis| axis.after)?,
        };
        let is_dense = filter == covered && [convolution.before, convolution.after] == [[0; 2]; 2];
        let (method, extent) = match patch {
            Some(channels) => (
                Method::Unfolded(Extent::new(batch, Shape { channels, ..places }, element)?),
                Extent::new(maps, Shape { channels, height: 1, width: 1 }, element)?,
            ),
            None if is_dense => (Method::Dense, convolution.filter),
            None => (Method::Sliding, convolution.filter),
        };
        Ok(Geometry {
            method,
            convolution,
            window: axes(shape.window)?,
            filter: Layout { extent, images: word(places.channels)?, mirrored },
            transposed: shape.transposed,
        })
    }

    /// cuBLAS is column-major, so it sees each place as a column: the filter is `features × maps`,
    /// the covered maps are `features × places`, and the others `maps × places`.
    pub fn operation(&self, pass: Pass) -> Operation {
        let (filter, places) = (self.filter.extent, self.convolution.places.pixels());
        let (maps, features) = (filter.images, filter.height * filter.width * filter.lanes());
        let gemm = |transposed, m, n, k| Gemm { transposed, m, n, k, pitch: m };
        Operation::Multiply(match (self.method, pass) {
            (Method::Sliding, _) => return Operation::Convolve(self.convolution, pass),
            (_, Pass::Gather) => gemm([true, false], maps, places, features),
            (_, Pass::Correlate) => gemm([false, true], features, maps, places),
            (Method::Dense, Pass::Scatter) => gemm([false, false], features, places, maps),
            // `Refold` reads the transpose, which takes the factors in the other order.
            (Method::Unfolded(_), Pass::Scatter) => {
                Gemm { pitch: self.pitch(), ..gemm([true, true], places, features, maps) }
            }
        })
    }

    /// The places, rounded up so that each column of scattered patches is aligned.
    pub fn pitch(&self) -> u32 {
        self.convolution.places.pixels().next_multiple_of(LANES)
    }

    /// The bytes that the libraries may use as they like. `Plan::memory` allows for so many.
    pub fn workspace(&self) -> usize {
        let Convolution { covered, places, .. } = self.convolution;
        (16 << 20) + 3 * size_of::<f32>() * covered.values().max(places.values())
    }

    /// The most bytes that a pass writes before its result is finished.
    pub fn product_bytes(&self) -> usize {
        let Convolution { covered, places, .. } = self.convolution;
        let scattered = match self.method {
            Method::Unfolded(patches) => {
                self.pitch() as usize * patches.lanes() as usize * patches.element.bytes()
            }
            _ => covered.bytes(),
        };
        scattered.max(places.bytes())
    }
}

/// The padding of the convolution that is the transpose of one along `axis`.
fn mirror(axis: Axis) -> Axis {
    Axis { before: axis.size - 1 - axis.before, after: axis.size - 1 - axis.after, ..axis }
}

/// A window as kernels take it.
pub fn axes(window: Window) -> Result<[launches::Axis; 2]> {
    let axis = |Axis { size, stride, before, .. }| -> Result<_> {
        let stride = Divisor::new(word(stride)?);
        Ok(launches::Axis { size: word(size)?, before: word(before)?, stride })
    };
    Ok([axis(window.rows)?, axis(window.columns)?])
}
