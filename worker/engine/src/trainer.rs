//! Slots and trainers as callers see them, with the type of their kernels hidden.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::Layer;
use swarmtune_shared::plan::Plan;

use crate::error::{Error, Result};
use crate::kernels::Kernels;
use crate::training::Training;
use crate::{Predictor, Samples};

/// A share of a device that trains one plan at a time. One thread owns it.
pub struct Slot(Box<dyn Start>);

impl Slot {
    pub(crate) fn new(kernels: impl Kernels) -> Slot {
        Slot(Box::new(kernels))
    }

    /// Allocates what `plan` needs to train on `samples`, and draws its first weights.
    pub fn trainer<'a>(
        &'a mut self,
        plan: &Plan,
        samples: Samples<'a>,
    ) -> Result<Trainer<'a>, Error> {
        self.0.start(plan, samples)
    }

    /// Gives the slot over to trained `layers`, with `weights` as [`Trainer::weights`] names them.
    /// They compute in `f32`. With the `batch` of a training in `f32`, their outputs have the very
    /// bits that it scored.
    pub fn predictor(
        self,
        input: Shape,
        layers: &[Layer],
        weights: &[u8],
        batch: NonZeroUsize,
    ) -> Result<Predictor, Error> {
        self.0.load(input, layers, weights, batch.get())
    }
}

/// How a network does on some images.
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The mean loss, without L2 terms.
    pub loss: f64,
    /// Each image's label, and a classifier's guess at it. An auto-encoder has none.
    pub answers: Vec<(u16, u16)>,
}

impl Score {
    /// The share that a classifier gets right, from 0 to 1.
    pub fn accuracy(&self) -> Option<f64> {
        let right = self.answers.iter().filter(|(label, guess)| label == guess).count();
        (!self.answers.is_empty()).then(|| right as f64 / self.answers.len() as f64)
    }
}

/// One plan in training. Dropping it frees its memory.
pub struct Trainer<'a>(Box<dyn Train + 'a>);

impl Trainer<'_> {
    /// Trains for about 50 ms, and for at least one step unless it is done.
    /// Where these stretches end never changes a result.
    pub fn advance(&mut self) -> Result<(), Error> {
        self.advance_until(u64::MAX).map(drop)
    }

    /// Like [`Trainer::advance`], but stops once `step` steps are done. Gives each step's loss.
    pub fn advance_until(&mut self, step: u64) -> Result<Vec<f64>, Error> {
        self.0.advance(step)
    }

    /// Before the first step, takes the filters of a trained auto-encoder, as [`Trainer::weights`]
    /// gave them: for the frozen convolutions or, if none are frozen, for all.
    pub fn adopt(&mut self, auto_encoder: &[u8]) -> Result<(), Error> {
        self.0.adopt(auto_encoder)
    }

    /// The network's output in inference mode, as `[image][channel][row][column]`.
    pub fn outputs(&mut self, samples: Samples) -> Result<Vec<f32>, Error> {
        self.0.outputs(samples)
    }

    /// How many steps are done.
    pub fn step(&self) -> u64 {
        self.0.step()
    }

    /// Whether all of the plan's steps are done.
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Judges the network as it stands, in inference mode, and calls `progress` after each batch.
    /// It has no effect on the training. A `Break` ends it with [`Error::Stopped`].
    pub fn score(
        &mut self,
        samples: Samples,
        progress: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Score, Error> {
        self.0.score(samples, progress)
    }

    /// The weights and batch-norm statistics as safetensors, in PyTorch's layouts. Names count the
    /// network's layers from 0: `0.weight`, `0.bias`, `1.running_mean`, `1.running_var`.
    pub fn weights(&mut self) -> Result<Vec<u8>, Error> {
        self.0.weights()
    }

    /// The weights, the solver's state and the step, in a form that any device can restore.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>, Error> {
        self.0.checkpoint()
    }

    /// Goes on from a checkpoint of the same plan. After [`Error::Checkpoint`] nothing has changed.
    pub fn restore(&mut self, checkpoint: &[u8]) -> Result<(), Error> {
        self.0.restore(checkpoint)
    }
}

/// The methods of [`Trainer`], for any kernels.
pub(crate) trait Train {
    fn advance(&mut self, until: u64) -> Result<Vec<f64>>;
    fn adopt(&mut self, auto_encoder: &[u8]) -> Result<()>;
    fn outputs(&mut self, samples: Samples) -> Result<Vec<f32>>;
    fn step(&self) -> u64;
    fn is_done(&self) -> bool;
    fn score(
        &mut self,
        samples: Samples,
        progress: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Score>;
    fn weights(&mut self) -> Result<Vec<u8>>;
    fn checkpoint(&mut self) -> Result<Vec<u8>>;
    fn restore(&mut self, checkpoint: &[u8]) -> Result<()>;
}

trait Start: Send {
    fn start<'a>(&'a mut self, plan: &Plan, samples: Samples<'a>) -> Result<Trainer<'a>>;
    fn load(
        self: Box<Self>,
        input: Shape,
        layers: &[Layer],
        weights: &[u8],
        batch: usize,
    ) -> Result<Predictor>;
}

impl<K: Kernels> Start for K {
    fn start<'a>(&'a mut self, plan: &Plan, samples: Samples<'a>) -> Result<Trainer<'a>> {
        Ok(Trainer(Box::new(Training::new(self, plan, samples)?)))
    }

    fn load(
        self: Box<Self>,
        input: Shape,
        layers: &[Layer],
        weights: &[u8],
        batch: usize,
    ) -> Result<Predictor> {
        Predictor::new(*self, input, layers, weights, batch)
    }
}
