//! Runs a model on image files.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use rayon::prelude::*;
use swarmtune_engine::{Device, Predictor};
use swarmtune_shared::images::Shape;

use super::description::Role;
use super::{Model, ModelError};
use crate::Share;

/// A larger batch would cost memory and gain no speed.
const MOST_IN_A_BATCH: NonZeroUsize = NonZeroUsize::new(256).unwrap();
/// Enough files at once to keep the threads that decode them busy.
const FEWEST_IN_A_ROUND: usize = 64;

/// A model on a device.
pub struct Labeller<'a> {
    model: &'a Model,
    classifier: Option<Predictor>,
    encoder: Option<Predictor>,
    decoders: rayon::ThreadPool,
    round: usize,
}

/// What a model makes of one image.
pub struct Prediction<'a> {
    /// The classifier's answer, if there is a classifier.
    pub guess: Option<Guess<'a>>,
    /// The encoder's output as `[channel][row][column]`, if it was asked for.
    pub features: Option<Vec<f32>>,
}

/// The likeliest class.
pub struct Guess<'a> {
    /// Its name.
    pub label: &'a str,
    /// Its share of the softmax.
    pub probability: f32,
}

impl<'a> Labeller<'a> {
    /// Loads the classifier and, for `features`, the encoder, as far as the model has them.
    pub fn new(
        model: &'a Model,
        features: bool,
        device: Device,
        threads: Option<usize>,
    ) -> Result<Labeller<'a>, ModelError> {
        // The two networks take turns, so each may have every core.
        let share =
            Share { slots: 1 + usize::from(features), ..Share::new(device, Some(1), threads) };
        let mut opened = share.open()?;
        opened.warnings.iter().for_each(|warning| tracing::warn!("{device}: {warning}"));
        let batch = model.batch.min(MOST_IN_A_BATCH);
        let mut load = |role| {
            let (trained, slot) = (model.network(role)?, opened.slots.pop()?);
            Some(slot.predictor(model.input, &trained.layers, &trained.content, batch))
        };
        let classifier = load(Role::Classifier).transpose()?;
        let encoder = features.then(|| load(Role::Encoder)).flatten().transpose()?;

        let (outputs, classes) =
            (classifier.as_ref().map(|c| c.output().values()), model.classes.len());
        if let Some(outputs) = outputs.filter(|&outputs| outputs != classes) {
            return Err(ModelError::misfit(format!(
                "it names {classes} classes for {outputs} outputs"
            )));
        }
        let decoders = rayon::ThreadPoolBuilder::new().num_threads(share.threads).build();
        let decoders =
            decoders.map_err(|cause| swarmtune_engine::Error::Device(cause.to_string()))?;
        let round = FEWEST_IN_A_ROUND.next_multiple_of(batch.get());
        Ok(Labeller { model, classifier, encoder, decoders, round })
    }

    /// The shape of one image's features, if the encoder is loaded.
    pub fn features(&self) -> Option<Shape> {
        self.encoder.as_ref().map(Predictor::output)
    }

    /// How many files to give to each call of [`Labeller::label`].
    pub fn round(&self) -> usize {
        self.round
    }

    /// For each of `files` in order, its prediction, or why it cannot be read.
    pub fn label(
        &mut self,
        files: &[PathBuf],
    ) -> Result<Vec<Result<Prediction<'a>, swarmtune_data::Error>>, ModelError> {
        let Model { input, preprocessing, classes, .. } = self.model;
        let read = |file: &PathBuf| swarmtune_data::read_image(file, *input, preprocessing);
        let images: Vec<_> = self.decoders.install(|| files.par_iter().map(read).collect());
        let pixels = Vec::from_iter(images.iter().flatten().map(Vec::as_slice)).concat();

        let mut scores = rows(&mut self.classifier, &pixels)?.into_iter();
        let mut features = rows(&mut self.encoder, &pixels)?.into_iter();
        let mut next = || Prediction {
            guess: scores.next().map(|scores| guess(&scores, classes)),
            features: features.next(),
        };
        Ok(images.into_iter().map(|image| image.map(|_| next())).collect())
    }
}

/// Each image's output, or nothing where there is no network.
fn rows(network: &mut Option<Predictor>, pixels: &[u8]) -> Result<Vec<Vec<f32>>, ModelError> {
    let Some(network) = network else { return Ok(Vec::new()) };
    Ok(network.predict(pixels)?.chunks(network.output().values()).map(Vec::from).collect())
}

/// Of equal scores the first wins, as it does when a training is tested.
fn guess<'a>(scores: &[f32], classes: &'a [String]) -> Guess<'a> {
    let best =
        (1..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best });
    let total: f64 = scores.iter().map(|&score| f64::from(score - scores[best]).exp()).sum();
    Guess { label: &classes[best], probability: total.recip() as f32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_is_the_first_of_the_highest_scores_with_its_share_of_the_softmax() {
        let classes = ["a", "b", "c"].map(String::from);
        // e^500 overflows, but the shares are 1 : 2 : 2 however high the scores are.
        let scores = [1.0_f32, 2.0, 2.0].map(|share| 500.0 + share.ln());
        let Guess { label, probability } = guess(&scores, &classes);
        assert_eq!(label, "b");
        assert!((probability - 0.4).abs() < 1e-5, "{probability}");
    }
}
