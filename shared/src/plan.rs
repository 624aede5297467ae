//! Everything that decides one training, apart from its images.

use std::f64::consts::PI;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::images::Shape;
use crate::network::{Layer, Network, Stage};
use crate::random::Seed;

/// The most bytes of a split's images that a training keeps on a GPU. More are streamed.
pub const GPU_IMAGES: usize = 1 << 30;

/// How the learning rate changes over a training.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// It stays as it is.
    Constant,
    /// It falls to zero along half a cosine.
    Cosine,
    /// Caffe's `inv` policy for LeNet: `(1 + 0.0001·step)^−0.75`.
    #[schemars(skip)]
    Inverse,
}

impl Schedule {
    /// The share of the learning rate that `step` uses, counting from 0, in a training of `steps`.
    pub fn factor(self, step: u64, steps: u64) -> f64 {
        match self {
            Schedule::Constant => 1.0,
            Schedule::Cosine => (1.0 + (PI * step as f64 / steps as f64).cos()) / 2.0,
            Schedule::Inverse => (1.0 + 1e-4 * step as f64).powf(-0.75),
        }
    }
}

/// How gradients change the weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Solver {
    /// Kingma and Ba's, with β₁ 0.9, β₂ 0.999 and ε 1e-8.
    Adam {
        /// The learning rate.
        rate: f64,
        /// How it changes.
        schedule: Schedule,
    },
    /// Caffe's: `h ← momentum·h + rate·m·(gradient + weight_decay·w)`, then `w ← w − h`, where `m`
    /// is 2 for biases and 1 for weights.
    Sgd {
        /// The learning rate.
        rate: f64,
        /// The share of the last change that is kept.
        momentum: f64,
        /// The pull of weights and biases toward zero.
        weight_decay: f64,
        /// How the learning rate changes.
        schedule: Schedule,
    },
}

/// The arithmetic of convolutions and matrix products. Weights and sums are always in `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Single precision. A GPU rounds what it multiplies to TF32, which has 11 significant bits.
    #[default]
    F32,
    /// What is multiplied may be rounded to bfloat16, which has 8 significant bits.
    Bf16,
}

/// Random changes to a training image, drawn afresh each time that it is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Augmentation {
    /// The most pixels that it moves by in each direction. Its edge fills the gap.
    pub shift: u8,
    /// Whether it is mirrored left to right half of the time.
    pub flip: bool,
}

/// One training. On one model of device, a plan and its images decide every bit of the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// What is trained.
    pub network: Network,
    /// How it is trained.
    pub solver: Solver,
    /// The images in each step.
    pub batch: usize,
    /// How many steps there are.
    pub steps: u64,
    /// The source of the first weights, the batch order, the dropout masks and the augmentation.
    pub seed: Seed,
    /// What is done to the training images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub augmentation: Option<Augmentation>,
    /// How exact its products are.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub precision: Precision,
}

impl Plan {
    /// A training in `f32`, with no augmentation.
    pub fn new(network: Network, solver: Solver, batch: usize, steps: u64, seed: Seed) -> Plan {
        Plan { network, solver, batch, steps, seed, augmentation: None, precision: Precision::F32 }
    }

    /// The bytes that a processor spends on keeping what the frozen layers make of `images`
    /// training images. It is 0 where they are computed afresh in each step, with the same result.
    pub fn kept_features(&self, images: usize) -> u64 {
        const MOST_BYTES: f64 = (1 << 30) as f64;
        /// Below this, computing a feature is as quick as fetching it.
        const FEWEST_FLOPS: f64 = 500.0;

        let values = self.network.features().values() as f64;
        let bytes = size_of::<f32>() as f64 * values * images as f64;
        let pays = self.network.frozen_flops() >= FEWEST_FLOPS * values
            && self.steps as f64 * self.batch as f64 >= 2.0 * images as f64;
        if pays && bytes <= MOST_BYTES && self.augmentation.is_none() { bytes as u64 } else { 0 }
    }

    /// An upper estimate of the bytes that this training takes on a device, apart from its images.
    pub fn memory(&self) -> u64 {
        /// The least of a GPU's workspace, and its rounding of allocations.
        const FIXED: f64 = (32 << 20) as f64;
        /// The value, its gradient and two moments; then a checkpoint's three, twice over.
        const COPIES_OF_A_WEIGHT: f64 = 10.0;

        // The CPU rounds a batch up to whole vectors or groups, and a GPU rounds maps up to eights.
        let unit = if self.batch > 64 { 64 } else { 16 };
        let images = self.batch.div_ceil(unit) as f64 * unit as f64;
        let values = |shape: Shape| {
            (shape.channels.next_multiple_of(8) * shape.height * shape.width) as f64 * images
        };
        // A ReLU is part of the layer before it, and has no output of its own.
        let stages = || self.network.stages().filter(|stage| *stage.layer != Layer::Relu);
        let outputs = || stages().map(|stage| values(stage.output));
        let input = values(self.network.input());
        // Each output is kept for the backward pass. Gradients and scratch copies are short-lived.
        let maps = input + outputs().sum::<f64>() + 4.0 * outputs().fold(input, f64::max);
        let weights = COPIES_OF_A_WEIGHT * self.network.weights() as f64;
        let tiles = self.network.stages().map(|stage| tiles(stage, images)).fold(0.0, f64::max);
        // A GPU keeps the patches of each thin layer, and needs as much again as scratch.
        let patches = 2.0 * self.network.stages().filter_map(patches).map(values).sum::<f64>();
        // The cast saturates.
        (FIXED + size_of::<f32>() as f64 * (maps + weights + tiles.max(patches))) as u64
    }
}

/// What a GPU [unfolds](crate::network::Window::unfolded) one image's maps into.
fn patches(Stage { layer, input, output }: Stage) -> Option<Shape> {
    let (window, covered, places) = match *layer {
        Layer::Conv { window, .. } => (window, input, output),
        Layer::ConvTranspose { window, .. } => (window, output, input),
        _ => return None,
    };
    window.unfolded(covered).map(|channels| Shape { channels, ..places })
}

/// The values that 16 CPU threads hold while each convolves a tile of 8×8 pixels.
fn tiles(Stage { layer, input, output }: Stage, images: f64) -> f64 {
    let (Layer::Conv { .. } | Layer::ConvTranspose { .. }) = layer else { return 0.0 };
    let [from, to] = [input, output].map(|shape| shape.channels.next_multiple_of(16) as f64);
    // At each pixel: two sets of maps, and two gradients of the filter.
    16.0 * 64.0 * 2.0 * (from.max(to) * images.min(64.0) + from * to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schedules_follow_their_formulas() {
        assert_eq!(Schedule::Constant.factor(7, 10), 1.0);
        assert_eq!(Schedule::Cosine.factor(0, 10), 1.0);
        assert!((Schedule::Cosine.factor(1, 3) - 0.75).abs() < 1e-12);
        // 1 + 15 is 2⁴, and (2⁴)^−0.75 is 1/8.
        assert!((Schedule::Inverse.factor(150_000, 1) - 0.125).abs() < 1e-12);
    }

    #[test]
    fn memory_saturates_on_an_absurd_batch() {
        let network = Network::lenet(Shape { channels: 1, height: 28, width: 28 }, 10, 0.5);
        let solver = Solver::Adam { rate: 0.001, schedule: Schedule::Constant };
        let plan = Plan::new(network.unwrap(), solver, usize::MAX, 1, Seed(0));
        assert_eq!(plan.memory(), u64::MAX);
    }
}
