//! Builds the training of a network: its seed and splits from the run, the rest from the spec.

use super::{Definition, Purpose};
use crate::images::SetInfo;
use crate::network::{Block, Network, ShapeError};
use crate::plan::{Plan, Schedule, Solver};
use crate::random::Seed;
use crate::spec::{Dropout, Fcae, Final, Fitness, NetworkName};
use crate::split::Split;
use crate::task::Training;

/// What a training takes from its run and purpose, whatever the candidate.
pub(super) struct Stage<'a> {
    images: &'a SetInfo,
    purpose: Purpose,
    seed: Seed,
    fit: Split,
    held_out: Split,
}

impl<'a> Stage<'a> {
    pub fn new(definition: &'a Definition, run: usize, purpose: Purpose) -> Stage<'a> {
        let (images, splits) =
            definition.images().zip(definition.splits(run)).expect("networks have data");
        let seed = definition.run_seed(run);
        let (seed, fit, held_out) = match purpose {
            Purpose::Search => (seed.derive("trial", 0), splits.train, splits.validation),
            Purpose::Final { repeat } => (
                seed.derive("final", repeat as u64),
                if definition.spec.final_training.include_validation {
                    splits.drawn
                } else {
                    splits.train
                },
                splits.test,
            ),
        };
        Stage { images, purpose, seed, fit, held_out }
    }

    pub fn fcae(self, fcae: &Fcae, last: &Final, block: &Block) -> Result<Training, ShapeError> {
        let (shape, classes) = (self.images.shape, self.images.classes.len());
        let (epochs, schedule) = match self.purpose {
            Purpose::Search => (fcae.epochs, Schedule::Constant),
            Purpose::Final { .. } => last.epochs.zip(last.schedule).expect("these were checked"),
        };
        let (network, score) = match (self.purpose, fcae.fitness) {
            (Purpose::Search, Fitness::Reconstruction) => {
                (Network::auto_encoder(shape, block)?, self.fit)
            }
            _ => (Network::classifier(shape, classes, std::slice::from_ref(block))?, self.held_out),
        };
        let steps = epochs.saturating_mul(self.fit.count as u64).div_ceil(fcae.batch as u64);
        let solver = Solver::Adam { rate: fcae.learning_rate, schedule };
        Ok(self
            .training(Plan { network, solver, batch: fcae.batch, steps, seed: self.seed }, score))
    }

    pub fn dropout(self, spec: &Dropout, rate: f64) -> Result<Training, ShapeError> {
        let network = match spec.network {
            NetworkName::Lenet => {
                Network::lenet(self.images.shape, self.images.classes.len(), rate)?
            }
        };
        let solver = Solver::Sgd {
            rate: spec.learning_rate,
            momentum: spec.momentum,
            weight_decay: spec.weight_decay,
            schedule: Schedule::Inverse,
        };
        let plan = Plan { network, solver, batch: spec.batch, steps: spec.steps, seed: self.seed };
        Ok(self.training(plan, self.held_out))
    }

    fn training(&self, plan: Plan, score: Split) -> Training {
        Training { plan, fit: self.fit, score, keep_model: self.purpose != Purpose::Search }
    }
}
