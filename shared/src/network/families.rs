//! The networks that searches train, as `docs/methods.md` describes them.

use super::{Axis, Block, ConvSpec, Init, Layer, Loss, Network, PoolSpec, ShapeError, Size};
use super::{Stack, Weights, Window};
use crate::images::Shape;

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

    /// Caffe's quick network for CIFAR-10, with dropout of `rate` before the last layer.
    pub fn cifar_quick(input: Shape, classes: usize, rate: f64) -> Result<Network, ShapeError> {
        let normal = |deviation| Weights { init: Init::Normal(deviation), l2: 0.0 };
        let mut stack = Stack::on(input)?;
        stack.push(Layer::Centre)?;
        for (depth, (maps, deviation)) in
            [(32, 0.0001), (32, 0.01), (64, 0.01)].into_iter().enumerate()
        {
            let Shape { height, width, .. } = stack.top();
            let window = Window::same(stack.top(), 5, 1);
            stack.push(Layer::Conv { window, maps, weights: normal(deviation) })?;
            let [rows, columns] = [height, width].map(|side| Axis::rounded_up(side, 3, 2));
            let window = Window { rows, columns };
            let after = match depth {
                0 => [Layer::MaxPool { window }, Layer::Relu],
                _ => [Layer::Relu, Layer::AveragePool { window }],
            };
            after.into_iter().try_for_each(|layer| stack.push(layer))?;
        }
        stack.push(Layer::Dense { units: 64, weights: normal(0.1) })?;
        stack.push(Layer::Dropout { rate })?;
        stack.push(Layer::Dense { units: classes, weights: normal(0.1) })?;
        stack.finish(Loss::CrossEntropy)
    }

    /// `block`, then the decoder that mirrors it.
    pub fn auto_encoder(input: Shape, block: &Block) -> Result<Network, ShapeError> {
        Network::auto_encoder_on(input, &[], std::slice::from_ref(block), 0.0)
    }

    /// An auto-encoder of `blocks`, which reconstructs what the `frozen` blocks make of an image.
    /// In training, a share of `noise` of that is masked before the encoder sees it.
    pub fn auto_encoder_on(
        input: Shape,
        frozen: &[Block],
        blocks: &[Block],
        noise: f64,
    ) -> Result<Network, ShapeError> {
        let mut stack = Stack::on_frozen(input, frozen)?;
        if noise > 0.0 {
            stack.push(Layer::Dropout { rate: noise })?;
        }
        let first = stack.layers.len();
        blocks.iter().try_for_each(|block| stack.encoder(block, &[Layer::Relu]))?;
        let inputs = std::iter::once(input).chain(stack.outputs.iter().copied());
        let encoder: Vec<_> = stack.layers.iter().cloned().zip(inputs).skip(first).collect();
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
        Network::classifier_on(input, classes, &[], blocks)
    }

    /// A [classifier](Network::classifier) of what the `frozen` blocks make of an image.
    pub fn classifier_on(
        input: Shape,
        classes: usize,
        frozen: &[Block],
        blocks: &[Block],
    ) -> Result<Network, ShapeError> {
        let mut stack = Stack::on_frozen(input, frozen)?;
        for block in blocks {
            stack.encoder(block, &[Layer::BatchNorm, Layer::Relu])?;
        }
        stack.head(512, 0.5, classes, GLOROT)
    }
}

impl Stack {
    /// Starts with the encoder of `blocks`, which does not learn.
    fn on_frozen(input: Shape, blocks: &[Block]) -> Result<Stack, ShapeError> {
        let mut stack = Stack::on(input)?;
        blocks.iter().try_for_each(|block| stack.encoder(block, &[Layer::Relu]))?;
        Ok(Stack { frozen: stack.layers.len(), ..stack })
    }

    /// A window over the last layer's output, with SAME padding.
    fn window(&self, size: Size, stride: Size) -> Window {
        Window {
            rows: Axis::same(self.top().height, size.height, stride.height),
            columns: Axis::same(self.top().width, size.width, stride.width),
        }
    }

    /// Adds `block`, with `activation` after each convolution.
    fn encoder(&mut self, block: &Block, activation: &[Layer]) -> Result<(), ShapeError> {
        for &ConvSpec { kernel, maps, l2, stride } in &block.conv {
            let window = self.window(kernel, stride);
            self.push(Layer::Conv { window, maps, weights: Weights { l2, ..GLOROT } })?;
            activation.iter().try_for_each(|layer| self.push(layer.clone()))?;
        }
        for &PoolSpec { size, stride } in &block.pool {
            self.push(Layer::MaxPool { window: self.window(size, stride) })?;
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
