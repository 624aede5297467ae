//! What a trial does, and what comes of it.
//!
//! Invariant: a task holds all that its trial reads and nothing else. So a worker needs no spec,
//! and two trials with one [`Task::key`] have one result.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::details::Details;
use crate::function::Function;
use crate::images::Blob;
use crate::plan::{GPU_IMAGES, Plan};
use crate::program::{Call, Harvest};
use crate::random::Seed;
use crate::split::Split;

/// Changes whenever the same task would give another result, or the same spec other results.
/// Results of different versions are never mixed.
pub const TRAINING_VERSION: u32 = 1;

/// The work of one trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// Wait, then evaluate a test function.
    Function {
        /// The function.
        function: Function,
        /// Where to evaluate it.
        x: Vec<f64>,
        /// The run's, so that runs share no trial here either.
        seed: Seed,
        /// How long to wait first.
        #[serde(with = "humantime_serde")]
        delay: Duration,
    },
    /// Train a network, then score it.
    Training(Box<Training>),
    /// Run a user's program.
    Program(Box<Call>),
}

/// A network to train and score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// The network, the solver and the seed.
    pub plan: Plan,
    /// The images to train on.
    pub fit: Split,
    /// The images whose loss is the fitness.
    pub score: Split,
    /// Whether the weights are stored. Search trials store none.
    pub keep_model: bool,
    /// Further images for an auto-encoder. They go wherever `fit` does, so also into a `score`
    /// that equals it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlabelled: Option<Split>,
    /// A trained auto-encoder. It gives its filters to the network's frozen convolutions or, if
    /// none are frozen, to all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Blob>,
    /// Whether [`Details`] are recorded.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub record: bool,
}

impl Training {
    /// How many images it trains on.
    pub fn images(&self) -> usize {
        self.fit.count + self.unlabelled.map_or(0, |split| split.count)
    }

    /// The images that it reads: `fit`, `score`, then any unlabelled ones.
    pub fn splits(&self) -> impl Iterator<Item = Split> {
        [self.fit, self.score].into_iter().chain(self.unlabelled)
    }
}

impl Task {
    /// The name under which the result can be reused.
    pub fn key(&self) -> String {
        self.key_under(TRAINING_VERSION)
    }

    /// The key that this has in a search of any training `version`.
    pub fn key_under(&self, version: u32) -> String {
        let json = serde_json::to_vec(&(version, self)).expect("a task is plain data");
        // 128 bits are enough against chance, and halve the index.
        blake3::hash(&json).to_hex()[..32].to_owned()
    }

    /// A rough guess at the seconds that this takes on one core. It orders and batches trials,
    /// and never affects a result.
    pub fn cost(&self) -> f64 {
        const HANDLING_SECONDS: f64 = 0.0002;
        const FLOPS_PER_SECOND: f64 = 1e11;
        const PROGRAM_SECONDS: f64 = 60.0;
        HANDLING_SECONDS
            + match self {
                Task::Function { delay, .. } => delay.as_secs_f64(),
                Task::Program(_) => PROGRAM_SECONDS,
                Task::Training(training) => {
                    let Training { plan, score, .. } = &**training;
                    // A backward pass costs about two forward ones.
                    let passes = 3.0 * plan.steps as f64 * plan.batch as f64 + score.count as f64;
                    passes * plan.network.flops() / FLOPS_PER_SECOND
                }
            }
    }

    /// The bytes that this needs on a device. A GPU holds a copy of the images for each trial, up
    /// to the size from which it streams them.
    pub fn memory(&self) -> u64 {
        self.training().map_or(0, |training @ Training { plan, .. }| {
            let images =
                training.splits().map(|split| split.part.blob.bytes.min(GPU_IMAGES as u64));
            let features = plan.kept_features(training.images());
            images.chain([features]).fold(plan.memory(), u64::saturating_add)
        })
    }

    /// This task, given the model of its last [prerequisite](crate::definition::Definition::prerequisites).
    #[must_use]
    pub fn starting_from(mut self, model: Option<Blob>) -> Task {
        if let Task::Training(training) = &mut self {
            training.start = model;
        }
        self
    }

    /// This task as that of the search with this [`Call::stamp`]. Only a program's differs by it.
    #[must_use]
    pub fn stamped(mut self, stamp: u64) -> Task {
        if let Task::Program(call) = &mut self {
            call.stamp = stamp;
        }
        self
    }

    /// The network to train, if there is one.
    pub fn training(&self) -> Option<&Training> {
        match self {
            Task::Function { .. } | Task::Program(_) => None,
            Task::Training(training) => Some(training),
        }
    }

    /// The blobs that this reads: the part of each of its [splits](Training::splits), then the model
    /// that it starts from.
    pub fn inputs(&self) -> Vec<Blob> {
        let Some(training) = self.training() else { return Vec::new() };
        training.splits().map(|split| split.part.blob).chain(training.start).collect()
    }
}

/// A candidate's own result, which any healthy worker would get.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// It has a finite fitness.
    Measured(Measurement),
    /// It has none, for the reason given.
    Invalid(String),
}

/// What a finished trial measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The loss on the scored images, or a function's or program's value. Lower is better.
    pub fitness: f64,
    /// The share of the scored images that a classifier got right.
    pub accuracy: Option<f64>,
    /// The training steps of this attempt. Those before a checkpoint are left out.
    pub steps: u64,
    /// The time spent on those steps.
    pub train_seconds: f64,
    /// The time spent on the whole attempt.
    pub seconds: f64,
    /// The trained weights, where the task keeps them.
    pub model: Option<Blob>,
    /// What it recorded, where the task asks for that.
    pub details: Option<Box<Details>>,
}

impl Measurement {
    /// What a user's program left, if this is the measurement of one.
    pub fn harvest(&self) -> Option<&Harvest> {
        self.details.as_ref()?.harvest.as_ref()
    }

    /// The fitness as its user knows it.
    pub fn in_users_sign(&self) -> f64 {
        self.harvest().map_or(self.fitness, |harvest| harvest.fitness)
    }
}

impl From<Measurement> for Outcome {
    fn from(measurement: Measurement) -> Outcome {
        if measurement.fitness.is_finite() {
            Outcome::Measured(measurement)
        } else {
            Outcome::Invalid(format!("the fitness is {}", measurement.fitness))
        }
    }
}
