//! The spec: what a user asks for. `docs/spec.md` describes every key.
//!
//! A [`Spec`] has its defaults filled in, so it means the same in every later release. It comes
//! from a file through [`Source`].

mod data;
mod defaults;
mod diff;
mod search;
mod setting;
mod source;
mod validate;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::data::Data;
pub use self::diff::differences;
pub use self::search::{Algorithm, Bat, Cuckoo, Firefly, Pso, Reference, Search};
pub use self::setting::{Scale, Setting};
pub use self::source::{MAX_SPEC_BYTES, Source, SpecError};
use crate::function::Function;
use crate::plan::Schedule;
use crate::random::Seed;

/// A mistake in a spec, before it is traced to a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    /// The dotted path of the key at fault.
    pub key: String,
    /// The cause, and the fix.
    pub message: String,
}

impl Mistake {
    /// A mistake whose message is the key followed by `complaint`.
    pub(crate) fn new(key: &str, complaint: impl std::fmt::Display) -> Mistake {
        Mistake { key: key.to_owned(), message: format!("`{key}` {complaint}") }
    }
}

/// One search, as its user wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// What the search is known by.
    pub name: String,
    /// The root of all randomness.
    pub seed: Seed,
    /// How many independent swarms search.
    pub runs: usize,
    /// The images.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Data>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fcae: Option<Fcae>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dropout: Option<Dropout>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) function: Option<TestFunction>,
    /// The algorithm and its budget.
    pub search: Search,
    /// What is trained and tested afterwards.
    #[serde(rename = "final")]
    pub final_training: Final,
}

impl Spec {
    /// What is searched for. Validation sees to it that there is exactly one.
    pub fn objective(&self) -> Objective<'_> {
        self.objectives().next().expect("a validated spec has an objective")
    }

    fn objectives(&self) -> impl Iterator<Item = Objective<'_>> {
        let fcae = self.fcae.iter().map(Objective::Fcae);
        let dropout = self.dropout.iter().map(Objective::Dropout);
        fcae.chain(dropout).chain(self.function.iter().map(Objective::Function))
    }

    /// The budget of the whole search.
    pub fn evaluations(&self) -> u64 {
        self.runs as u64 * self.search.population as u64 * self.search.generations as u64
    }
}

/// The one table that says what is searched for.
#[derive(Clone, Copy, Debug)]
pub enum Objective<'a> {
    /// `[fcae]`
    Fcae(&'a Fcae),
    /// `[dropout]`
    Dropout(&'a Dropout),
    /// `[function]`
    Function(&'a TestFunction),
}

/// `[fcae]`: the architecture of a flexible convolutional auto-encoder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fcae {
    /// How many blocks are searched.
    pub blocks: usize,
    /// How many convolutions the encoder has.
    pub conv_layers: Setting,
    /// The side of a filter.
    pub kernel: Setting,
    /// The feature maps of a convolution.
    pub maps: Setting,
    /// The coefficient of a convolution's squared weights in the loss.
    pub l2: Setting,
    /// How many pooling layers follow.
    pub pool_layers: Setting,
    /// The side and stride of a pooling window.
    pub pool_size: Setting,
    /// Passes over the training images in a search trial.
    pub epochs: u64,
    /// Images in a step.
    pub batch: usize,
    /// Adam's rate.
    pub learning_rate: f64,
    /// What ranks the candidates.
    pub fitness: Fitness,
    /// The arithmetic of convolutions and matrix products.
    pub precision: Precision,
}

/// What ranks auto-encoders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fitness {
    /// The squared error over the training images.
    Reconstruction,
    /// The cross-entropy on the validation images of a classifier trained for as many epochs.
    Validation,
}

/// The arithmetic of convolutions and matrix products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Single precision.
    F32,
}

/// `[dropout]`: the dropout rate of a fixed network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dropout {
    /// The network.
    pub network: NetworkName,
    /// The share of units dropped.
    pub rate: Setting,
    /// Steps in a trial.
    pub steps: u64,
    /// Images in a step.
    pub batch: usize,
    /// The solver's rate at the first step.
    pub learning_rate: f64,
    /// The solver's momentum.
    pub momentum: f64,
    /// The solver's weight decay.
    pub weight_decay: f64,
    /// The arithmetic of convolutions and matrix products.
    pub precision: Precision,
}

/// The networks of the dropout search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkName {
    /// Caffe's LeNet.
    Lenet,
}

/// `[function]`: the minimum of a test function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestFunction {
    /// The function.
    pub name: Function,
    /// How many coordinates it has.
    pub dimensions: usize,
    /// The range of each.
    pub x: Setting,
    /// How long each trial waits.
    #[serde(with = "humantime_serde")]
    pub delay: Duration,
}

/// `[final]`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Final {
    /// How often the best, and each baseline, is trained and tested.
    pub repeats: usize,
    /// Passes over the images in an auto-encoder's deep training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epochs: Option<u64>,
    /// How Adam's rate changes in deep training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// Whether the validation images are trained on too.
    pub include_validation: bool,
    /// Candidates to compare the best with, each written like `params`.
    pub baselines: Vec<serde_json::Value>,
}
