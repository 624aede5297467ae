//! The kinds of layer, and the shape that each makes of its input.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Window;
use crate::images::Shape;

/// The most pixels in a pooling window, so that a byte can name its winner.
const MAX_POOL_PIXELS: usize = 255;

/// How a layer's weights are first drawn. Biases start at zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    /// Uniform within ±√(6 / (fan-in + fan-out)), after Glorot and Bengio.
    Glorot,
    /// Uniform within ±√(3 / fan-in), which Caffe calls `xavier`.
    FanIn,
    /// Normal, with this standard deviation.
    Normal(f64),
}

/// How a layer's weights start, and how they are penalised.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// Their first values.
    pub init: Init,
    /// The training loss gains `l2 · Σ w²`. Biases are left out.
    pub l2: f64,
}

/// One layer of a [`Network`](super::Network).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Layer {
    /// A convolution with a bias for each map.
    Conv {
        /// The filter's extent, stride and padding.
        window: Window,
        /// How many maps it makes.
        maps: usize,
        /// Its filters.
        weights: Weights,
    },
    /// The transpose of the convolution that takes `output` to this layer's input, with filters
    /// and biases of its own.
    ConvTranspose {
        /// That convolution's window.
        window: Window,
        /// That convolution's input, which a stride would leave ambiguous.
        output: Shape,
        /// Its filters.
        weights: Weights,
    },
    /// The largest value in each window. Padding never wins.
    MaxPool {
        /// The window's extent, stride and padding.
        window: Window,
    },
    /// The mean of those pixels of each window that are inside the image.
    AveragePool {
        /// The window's extent, stride and padding.
        window: Window,
    },
    /// `255·x` less the mean of the training images, in pixels from 0 to 255. It can only be first.
    Centre,
    /// Nearest-neighbour upsampling, cropped at the bottom and right.
    Upsample {
        /// How often each row is repeated.
        rows: usize,
        /// How often each column is repeated.
        columns: usize,
        /// The shape after cropping.
        output: Shape,
    },
    /// A fully connected layer with biases. It reads its input as `[channel][row][column]`.
    Dense {
        /// How many outputs it has.
        units: usize,
        /// Its matrix.
        weights: Weights,
    },
    /// Batch normalisation of each map, with a momentum of 0.1 and an ε of 1e-5.
    BatchNorm,
    /// `max(x, 0)`.
    Relu,
    /// In training, zeroes each value with probability `rate` and scales the rest by
    /// `1 / (1 − rate)`. Afterwards it does nothing.
    Dropout {
        /// From 0 to 1, both included.
        rate: f64,
    },
}

impl Layer {
    /// The settings of the layer's filters or matrix, if it has any.
    pub fn weights(&self) -> Option<Weights> {
        match *self {
            Layer::Conv { weights, .. }
            | Layer::ConvTranspose { weights, .. }
            | Layer::Dense { weights, .. } => Some(weights),
            _ => None,
        }
    }

    /// What the layer makes of `input`, which may be empty, or why it cannot take it.
    pub(super) fn output(&self, input: Shape) -> Result<Shape, &'static str> {
        let require = |holds: bool, reason| if holds { Ok(()) } else { Err(reason) };
        if let Some(Weights { l2, .. }) = self.weights() {
            require(l2.is_finite() && l2 >= 0.0, "its L2 coefficient must be 0 or more")?;
        }
        match *self {
            Layer::Conv { window, maps, .. } => {
                window.check()?;
                Ok(window.output(input, maps))
            }
            Layer::ConvTranspose { window, output, .. } => {
                window.check()?;
                let undone = window.output(output, input.channels);
                require(undone == input, "the convolution that it undoes gives another shape")?;
                Ok(output)
            }
            Layer::MaxPool { window } | Layer::AveragePool { window } => {
                window.check()?;
                let pixels = window.rows.size.saturating_mul(window.columns.size);
                require(pixels <= MAX_POOL_PIXELS, "its window may cover at most 255 pixels")?;
                Ok(window.output(input, input.channels))
            }
            Layer::Upsample { rows, columns, output } => {
                require(rows > 0 && columns > 0, "its factors must be at least 1")?;
                let (height, width) =
                    (output.height.div_ceil(rows), output.width.div_ceil(columns));
                let source = Shape { height, width, ..output };
                require(source == input, "cropping cannot give its output")?;
                Ok(output)
            }
            Layer::Dense { units, .. } => Ok(Shape { channels: units, height: 1, width: 1 }),
            Layer::Dropout { rate } => {
                require((0.0..=1.0).contains(&rate), "its rate must be from 0 to 1")?;
                Ok(input)
            }
            Layer::Centre | Layer::BatchNorm | Layer::Relu => Ok(input),
        }
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Layer::Conv { window, maps, .. } => write!(f, "{window} convolution to {maps} maps"),
            Layer::ConvTranspose { window, output, .. } => {
                write!(f, "{window} transposed convolution to {output}")
            }
            Layer::MaxPool { window } => write!(f, "{window} max-pooling"),
            Layer::AveragePool { window } => write!(f, "{window} average pooling"),
            Layer::Centre => f.write_str("subtraction of the mean image"),
            Layer::Upsample { output, .. } => write!(f, "upsampling to {output}"),
            Layer::Dense { units, .. } => write!(f, "dense layer of {units}"),
            Layer::BatchNorm => f.write_str("batch normalisation"),
            Layer::Relu => f.write_str("ReLU"),
            Layer::Dropout { rate } => write!(f, "dropout of {rate}"),
        }
    }
}
