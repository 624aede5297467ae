//! The networks that searches train, as `docs/methods.md` describes them.

use serde::{Deserialize, Serialize};

use super::{Axis, Init, Layer, Loss, Network, ShapeError, Stack, Weights, Window};
use crate::images::Shape;

/// The encoder of a flexible convolutional auto-encoder: convolutions, then pooling layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// The convolutions, in order.
    pub conv: Vec<ConvSpec>,
    /// The pooling layers, in order.
    pub pool: Vec<PoolSpec>,
}

/// A convolution with a square filter, a stride of 1 and SAME padding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConvSpec {
    /// The side of the filter.
    pub kernel: usize,
    /// How many maps it makes.
    pub maps: usize,
    /// The coefficient of the filters' L2 term.
    pub l2: f64,
}

/// Max-pooling over square windows that do not overlap, with SAME padding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PoolSpec {
    /// The side of the window, which is also its stride.
    pub size: usize,
}

const GLOROT: Weights = Weights { init: Init::Glorot, l2: 0.0 };

impl Network {
    /// Caffe's LeNet, with dropout of `rate` before the last layer.
    pub fn lenet(input: Shape, classes: usize, rate: f64) -> Result<Network, ShapeError> {
        let weights = Weights { init: Init::FanIn, l2: 0.0 };
        let filter = Axis::unpadded(if input.height.min(input.width) < 28 { 3 } else { 5 }, 1);
        let mut stack = Stack::on(input)?;
        for maps in [20, 50] {
            let window = Window { rows: filter, columns: filter };
            stack.push(Layer::Conv { window, maps, weights })?;
            // For a window of 2, SAME padding is Caffe's rounding up.
            stack.push(Layer::MaxPool { window: Window::same(stack.top(), 2, 2) })?;
        }
        stack.head(500, rate, classes, weights)
    }

    /// `block`, then the decoder that mirrors it.
    pub fn auto_encoder(input: Shape, block: &Block) -> Result<Network, ShapeError> {
        let mut stack = Stack::on(input)?;
        stack.encoder(block, &[Layer::Relu])?;
        let inputs = std::iter::once(input).chain(stack.outputs.iter().copied());
        let encoder: Vec<_> = stack.layers.iter().cloned().zip(inputs).collect();
        for (depth, (layer, output)) in encoder.into_iter().enumerate().rev() {
            match layer {
                Layer::MaxPool { window } => {
                    let (rows, columns) = (window.rows.stride, window.columns.stride);
                    stack.push(Layer::Upsample { rows, columns, output })?;
                }
                Layer::Conv { window, .. } => {
                    stack.push(Layer::ConvTranspose { window, output, weights: GLOROT })?;
                    if depth > 0 {
                        stack.push(Layer::Relu)?;
                    }
                }
                _ => {}
            }
        }
        stack.finish(Loss::Reconstruction)
    }

    /// The network of deep training: `blocks` with batch normalisation, then a dense layer of 512
    /// and dropout of a half.
    pub fn classifier(
        input: Shape,
        classes: usize,
        blocks: &[Block],
    ) -> Result<Network, ShapeError> {
        let mut stack = Stack::on(input)?;
        for block in blocks {
            stack.encoder(block, &[Layer::BatchNorm, Layer::Relu])?;
        }
        stack.head(512, 0.5, classes, GLOROT)
    }
}

impl Stack {
    /// Adds `block`, with `activation` after each convolution.
    fn encoder(&mut self, block: &Block, activation: &[Layer]) -> Result<(), ShapeError> {
        for &ConvSpec { kernel, maps, l2 } in &block.conv {
            let window = Window::same(self.top(), kernel, 1);
            self.push(Layer::Conv { window, maps, weights: Weights { l2, ..GLOROT } })?;
            activation.iter().try_for_each(|layer| self.push(layer.clone()))?;
        }
        for &PoolSpec { size } in &block.pool {
            self.push(Layer::MaxPool { window: Window::same(self.top(), size, size) })?;
        }
        Ok(())
    }

    /// Ends a classifier with a hidden layer, dropout and one output for each class.
    fn head(
        mut self,
        hidden: usize,
        rate: f64,
        classes: usize,
        weights: Weights,
    ) -> Result<Network, ShapeError> {
        self.push(Layer::Dense { units: hidden, weights })?;
        self.push(Layer::Relu)?;
        self.push(Layer::Dropout { rate })?;
        self.push(Layer::Dense { units: classes, weights })?;
        self.finish(Loss::CrossEntropy)
    }
}
