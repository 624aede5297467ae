//! A network as a list of layers that knows its shapes, weights and operations.
//!
//! Invariant: every [`Network`] has been checked, also one that was deserialised. Each layer fits
//! the one before it, and no count of values or weights overflows.

mod block;
mod families;
mod layer;
mod window;

use serde::{Deserialize, Serialize};

pub use self::block::{Architecture, Block, ConvSpec, PoolSpec, Size};
pub use self::layer::{Init, Layer, Weights};
pub use self::window::{Axis, Window};
use crate::images::Shape;

/// The most numbers in one image's maps, or in one layer's weights.
const MAX_VALUES: usize = i32::MAX as usize;

/// What training minimises, apart from the layers' L2 terms. It is averaged over images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// The softmax cross-entropy of the output against the label.
    CrossEntropy,
    /// The squared differences between the output and the input, summed over the image. Where
    /// there are frozen layers, their output stands for the input.
    Reconstruction,
}

/// Why some layers make no network. Layers are counted from 1.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ShapeError {
    /// A window is larger than what it slides over, or a layer has no outputs.
    #[error("layer {number} ({layer}) shrinks its {input} input to nothing")]
    Vanishes {
        /// The layer's place.
        number: usize,
        /// The layer, in words.
        layer: String,
        /// What it is given.
        input: Shape,
    },
    /// A layer's settings contradict each other or its input.
    #[error("layer {number} ({layer}) cannot take a {input} input: {reason}")]
    Unfit {
        /// The layer's place.
        number: usize,
        /// The layer, in words.
        layer: String,
        /// What it is given.
        input: Shape,
        /// The contradiction.
        reason: &'static str,
    },
    /// The images are empty or enormous.
    #[error("a network cannot take {0} images")]
    Input(Shape),
    /// There is nothing to train.
    #[error("a network needs at least one convolution or dense layer")]
    NoWeights,
    /// The last layer's output does not suit the loss.
    #[error("the last layer gives {found}, but the loss needs {needed}")]
    Output {
        /// The last layer's output.
        found: Shape,
        /// What the loss reads.
        needed: Shape,
    },
}

/// An input shape, the layers that follow it, and a loss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Network {
    input: Shape,
    layers: Vec<Layer>,
    loss: Loss,
    #[serde(skip_serializing_if = "crate::is_default")]
    frozen: usize,
    #[serde(skip_serializing)]
    outputs: Vec<Shape>,
}

#[derive(Deserialize)]
struct Unchecked {
    input: Shape,
    layers: Vec<Layer>,
    loss: Loss,
    #[serde(default)]
    frozen: usize,
}

impl TryFrom<Unchecked> for Network {
    type Error = ShapeError;

    fn try_from(parts: Unchecked) -> Result<Network, ShapeError> {
        let mut stack = Stack { frozen: parts.frozen, ..Stack::on(parts.input)? };
        parts.layers.into_iter().try_for_each(|layer| stack.push(layer))?;
        stack.finish(parts.loss)
    }
}

/// A layer in its place.
#[derive(Clone, Copy, Debug)]
pub struct Stage<'a> {
    /// The layer.
    pub layer: &'a Layer,
    /// What it reads.
    pub input: Shape,
    /// What it writes.
    pub output: Shape,
}

impl Network {
    /// Checks that `layers` fit `input`, each other and `loss`.
    pub fn new(input: Shape, layers: Vec<Layer>, loss: Loss) -> Result<Network, ShapeError> {
        Unchecked { input, layers, loss, frozen: 0 }.try_into()
    }

    /// The shape of the images that it reads.
    pub fn input(&self) -> Shape {
        self.input
    }

    /// The shape of its last layer's output.
    pub fn output(&self) -> Shape {
        self.outputs.last().copied().unwrap_or(self.input)
    }

    /// What training minimises.
    pub fn loss(&self) -> Loss {
        self.loss
    }

    /// How many of its first layers keep the weights that they are given.
    pub fn frozen(&self) -> usize {
        self.frozen
    }

    /// The shape of what its frozen layers make of an image.
    pub fn features(&self) -> Shape {
        self.stages().take(self.frozen).last().map_or(self.input, |stage| stage.output)
    }

    /// The share of [`Network::flops`] that its frozen layers take.
    pub fn frozen_flops(&self) -> f64 {
        self.stages().take(self.frozen).map(Stage::flops).sum()
    }

    /// The layers in order, with their shapes.
    pub fn stages(&self) -> impl Iterator<Item = Stage<'_>> {
        let inputs = std::iter::once(&self.input).chain(&self.outputs);
        let shapes = inputs.zip(&self.outputs);
        self.layers.iter().zip(shapes).map(|(layer, (&input, &output))| Stage {
            layer,
            input,
            output,
        })
    }

    /// The multiplications and additions of convolutions and dense layers in one image's forward
    /// pass. A training step takes about three times as many.
    pub fn flops(&self) -> f64 {
        self.stages().map(Stage::flops).sum()
    }

    /// How many numbers training adjusts, biases and batch-norm scales included.
    pub fn weights(&self) -> usize {
        self.stages().map(Stage::weights).sum()
    }
}

impl Stage<'_> {
    /// Puts `layers` in their places after `input`, and checks that they fit. Unlike those of a
    /// [`Network`], they may end anywhere.
    pub fn chain(input: Shape, layers: &[Layer]) -> Result<Vec<Stage<'_>>, ShapeError> {
        let mut stack = Stack::on(input)?;
        let place = |layer| {
            let input = stack.top();
            stack.push(Layer::clone(layer)).map(|()| Stage { layer, input, output: stack.top() })
        };
        layers.iter().map(place).collect()
    }

    /// The dimensions of the layer's filters or matrix as PyTorch orders them, if it has any.
    pub fn filter(self) -> Option<[usize; 4]> {
        let (from, to) = (self.input.channels, self.output.channels);
        match self.layer {
            Layer::Conv { window, .. } => Some([to, from, window.rows.size, window.columns.size]),
            Layer::ConvTranspose { window, .. } => {
                Some([from, to, window.rows.size, window.columns.size])
            }
            Layer::Dense { .. } => Some([to, from, self.input.height, self.input.width]),
            _ => None,
        }
    }

    fn weights(self) -> usize {
        match (self.filter(), self.layer) {
            (Some(filter), _) => filter.iter().product::<usize>() + self.output.channels,
            (None, Layer::BatchNorm) => 2 * self.output.channels,
            (None, _) => 0,
        }
    }

    fn flops(self) -> f64 {
        let Some(filter) = self.filter() else { return 0.0 };
        let transposed = matches!(self.layer, Layer::ConvTranspose { .. });
        let places = if transposed { self.input } else { self.output };
        2.0 * filter.iter().product::<usize>() as f64 * (places.height * places.width) as f64
    }
}

/// A network under construction, whose layers so far fit.
struct Stack {
    input: Shape,
    layers: Vec<Layer>,
    outputs: Vec<Shape>,
    frozen: usize,
}

impl Stack {
    fn on(input: Shape) -> Result<Stack, ShapeError> {
        if !(1..=MAX_VALUES).contains(&count([input.channels, input.height, input.width])) {
            return Err(ShapeError::Input(input));
        }
        Ok(Stack { input, layers: Vec::new(), outputs: Vec::new(), frozen: 0 })
    }

    /// The shape that the next layer will read.
    fn top(&self) -> Shape {
        self.outputs.last().copied().unwrap_or(self.input)
    }

    fn push(&mut self, layer: Layer) -> Result<(), ShapeError> {
        let (number, input) = (self.layers.len() + 1, self.top());
        let unfit = |reason| ShapeError::Unfit { number, layer: layer.to_string(), input, reason };
        if layer == Layer::Centre && number > 1 {
            return Err(unfit("it must be the first layer"));
        }
        let output = layer.output(input).map_err(unfit)?;
        let values = count([output.channels, output.height, output.width]);
        if values == 0 {
            return Err(ShapeError::Vanishes { number, layer: layer.to_string(), input });
        }
        let weights = Stage { layer: &layer, input, output }.filter().map_or(0, count);
        if values.max(weights) > MAX_VALUES {
            return Err(unfit("it would have more than 2³¹ weights or outputs"));
        }
        self.layers.push(layer);
        self.outputs.push(output);
        Ok(())
    }

    fn finish(self, loss: Loss) -> Result<Network, ShapeError> {
        let Stack { input, layers, outputs, frozen } = self;
        if layers.iter().skip(frozen).all(|layer| layer.weights().is_none()) {
            return Err(ShapeError::NoWeights);
        }
        let network = Network { input, layers, loss, frozen, outputs };
        let found = network.output();
        let needed = match loss {
            Loss::CrossEntropy => Shape { height: 1, width: 1, ..found },
            Loss::Reconstruction => network.features(),
        };
        if found != needed {
            return Err(ShapeError::Output { found, needed });
        }
        Ok(network)
    }
}

fn count<const N: usize>(dimensions: [usize; N]) -> usize {
    dimensions.into_iter().fold(1, usize::saturating_mul)
}

#[cfg(test)]
mod tests;
