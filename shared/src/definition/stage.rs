//! Builds the training of a network: its seed and splits from the run, the rest from the spec.

use super::{Definition, Purpose};
use crate::candidate::Rate;
use crate::images::SetInfo;
use crate::network::{Block, Loss, Network, ShapeError};
use crate::plan::{Augmentation, Plan, Precision, Schedule, Solver};
use crate::random::Seed;
use crate::spec::{Dropout, Fcae, Fitness, NetworkName};
use crate::split::Split;
use crate::task::Training;

/// An auto-encoder that is trained for its weights is scored on this many of its images.
const SAMPLE: usize = 1000;

/// What a training takes from its run and purpose, whatever the candidate.
pub(super) struct Stage<'a> {
    definition: &'a Definition,
    images: &'a SetInfo,
    purpose: Purpose,
    seed: Seed,
    fit: Split,
    held_out: Split,
    unlabelled: Option<Split>,
}

impl<'a> Stage<'a> {
    pub fn new(definition: &'a Definition, run: usize, purpose: Purpose) -> Stage<'a> {
        let (images, splits) =
            definition.images().zip(definition.splits(run)).expect("networks have data");
        let (seed, last) = (definition.run_seed(run), &definition.spec.final_training);
        let all = if last.include_validation { splits.drawn } else { splits.train };
        let (seed, fit, held_out) = match purpose {
            Purpose::Search | Purpose::Base => {
                (seed.derive("trial", 0), splits.train, splits.validation)
            }
            Purpose::AutoEncoder => (seed.derive("encoder", 0), all, splits.validation),
            Purpose::Final { repeat } => {
                let fit = match last.labels {
                    // A stretch may start with the validation images, which are no fair sample.
                    Some(few) if all.count < all.part.images && few <= splits.train.count => {
                        splits.train.first(few)
                    }
                    Some(few) => all.first(few),
                    None => all,
                };
                (seed.derive("final", repeat as u64), fit, splits.test)
            }
        };
        Stage { definition, images, purpose, seed, fit, held_out, unlabelled: splits.unlabelled }
    }

    pub fn fcae(self, fcae: &Fcae, blocks: &[Block]) -> Result<Training, ShapeError> {
        let (shape, classes) = (self.images.shape, self.images.classes.len());
        let last = &self.definition.spec.final_training;
        let (final_epochs, final_schedule) =
            last.epochs.zip(last.schedule).expect("these were checked");
        let (epochs, schedule, frozen) = match self.purpose {
            Purpose::Search | Purpose::Base => (fcae.epochs, Schedule::Constant, blocks.len() - 1),
            Purpose::AutoEncoder => (self.definition.encoder_epochs(), final_schedule, 0),
            Purpose::Final { .. } => (final_epochs, final_schedule, 0),
        };
        let (frozen, blocks) = blocks.split_at(frozen);
        let network = match (self.purpose, fcae.fitness) {
            (Purpose::Final { .. }, _) | (Purpose::Search, Fitness::Validation) => {
                Network::classifier_on(shape, classes, frozen, blocks)?
            }
            _ => Network::auto_encoder_on(shape, frozen, blocks, fcae.noise)?,
        };
        let solver = Solver::Adam { rate: fcae.learning_rate, schedule };
        let mut training = self.training(network, solver, fcae.batch, 0, fcae.precision);
        training.plan.steps =
            epochs.saturating_mul(training.images() as u64).div_ceil(fcae.batch as u64);
        Ok(training)
    }

    pub fn dropout(self, spec: &Dropout, candidate: Rate) -> Result<Training, ShapeError> {
        let (build, schedule): (fn(_, _, _) -> _, _) = match spec.network {
            NetworkName::Lenet => (Network::lenet, Schedule::Inverse),
            NetworkName::CifarQuick => (Network::cifar_quick, Schedule::Constant),
        };
        let network = build(self.images.shape, self.images.classes.len(), candidate.rate)?;
        let solver = Solver::Sgd {
            rate: candidate.learning_rate.unwrap_or(spec.learning_rate.min),
            momentum: candidate.momentum.unwrap_or(spec.momentum.min),
            weight_decay: candidate.weight_decay.unwrap_or(spec.weight_decay.min),
            schedule,
        };
        Ok(self.training(network, solver, spec.batch, spec.steps, spec.precision))
    }

    fn training(
        &self,
        network: Network,
        solver: Solver,
        batch: usize,
        steps: u64,
        precision: Precision,
    ) -> Training {
        let (score, unlabelled) = match (network.loss(), self.purpose) {
            (Loss::CrossEntropy, _) => (self.held_out, None),
            (Loss::Reconstruction, Purpose::Search) => (self.fit, self.unlabelled),
            (Loss::Reconstruction, _) => (self.fit.first(SAMPLE), self.unlabelled),
        };
        let is_final = matches!(self.purpose, Purpose::Final { .. });
        let augment = self.definition.spec.final_training.augment.filter(|_| is_final);
        let augmentation = augment.map(|augment| Augmentation {
            shift: augment.shift.expect("a definition has its shift") as u8,
            flip: augment.flip,
        });
        Training {
            plan: Plan { network, solver, batch, steps, seed: self.seed, augmentation, precision },
            fit: self.fit,
            score,
            keep_model: self.purpose != Purpose::Search,
            unlabelled,
            start: None,
            record: is_final || self.purpose == Purpose::AutoEncoder,
        }
    }
}
