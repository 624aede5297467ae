//! Trains a task's network on its images, and scores it.

use std::time::{Duration, Instant};

use swarmtune_engine::{Error, Samples, Slot, Trainer};
use swarmtune_shared::details::{Details, Reconstructions};
use swarmtune_shared::network::Loss;
use swarmtune_shared::task::{Measurement, Training};

use crate::curve::Curve;
use crate::trial::{Inputs, Watcher, go_on};

/// The most reconstructions that are recorded, and the most pixels in all of them.
const PICTURES: usize = 8;
const PICTURE_BYTES: usize = 256 << 10;

/// Gives the measurement, and the weights if the task keeps them.
pub(crate) fn train(
    slot: &mut Slot,
    training: &Training,
    inputs: &Inputs,
    checkpoint: &[u8],
    watcher: &mut dyn Watcher,
) -> Result<(Measurement, Vec<u8>), Error> {
    let images = || inputs.parts.iter().map(|part| part.images());
    let rows =
        Vec::from_iter(training.splits().zip(images()).map(|(split, of)| split.rows(of.labels)));
    let splits =
        Vec::from_iter(images().zip(&rows).map(|(images, rows)| Samples::new(images, rows)));
    let fit = Samples { more: splits.get(2), ..splits[0] };
    let scored = if training.score == training.fit { fit } else { splits[1] };

    let mut trainer = slot.trainer(&training.plan, fit)?;
    if training.start.is_some() {
        trainer.adopt(&inputs.start)?;
    }
    let mut curve = restore(&mut trainer, checkpoint)?.unwrap_or_else(|| Curve::new(training));
    let (first_step, mut training_time) = (trainer.step(), Duration::ZERO);
    while !trainer.is_done() {
        go_on(watcher, trainer.step())?;
        watcher.checkpoint(&mut || save(&mut trainer, &curve))?;
        let start = Instant::now();
        let losses = trainer.advance_until(curve.next_step())?;
        training_time += start.elapsed();
        let step = trainer.step();
        if curve.add(&losses, step) {
            match trainer.score(scored, &mut || watcher.progress(step)) {
                Ok(score) => curve.note_test(&score),
                // The test images decide nothing, not even whether the training goes on.
                Err(Error::Diverged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }
    let last_step = trainer.step();
    let score = trainer.score(scored, &mut || watcher.progress(last_step))?;
    curve.note_test(&score);

    let mut measurement = Measurement {
        fitness: score.loss,
        accuracy: score.accuracy(),
        steps: last_step - first_step,
        train_seconds: training_time.as_secs_f64(),
        ..Measurement::default()
    };
    if training.record {
        let reconstructions = match training.plan.network.loss() {
            Loss::Reconstruction => reconstruct(&mut trainer, scored)?,
            Loss::CrossEntropy => None,
        };
        let confusion = Details::confusion_of(&score.answers);
        measurement.details = Some(Box::new(Details {
            curve: curve.points,
            confusion,
            reconstructions,
            harvest: None,
        }));
    }
    Ok((measurement, if training.keep_model { trainer.weights()? } else { Vec::new() }))
}

/// A checkpoint is the curve so far, as a line of JSON, and then the engine's own.
fn save(trainer: &mut Trainer, curve: &Curve) -> Result<Vec<u8>, Error> {
    let line = serde_json::to_vec(curve).expect("a curve is plain data");
    Ok([line, trainer.checkpoint()?].join(&b'\n'))
}

/// Gives none if there is no checkpoint that fits. Starting afresh then gives the same result.
fn restore(trainer: &mut Trainer, checkpoint: &[u8]) -> Result<Option<Curve>, Error> {
    let mut halves = checkpoint.splitn(2, |&byte| byte == b'\n');
    let curve = halves.next().and_then(|line| serde_json::from_slice(line).ok());
    let Some((curve, state)) = curve.zip(halves.next()) else { return Ok(None) };
    match trainer.restore(state) {
        Ok(()) => Ok(Some(curve)),
        Err(Error::Checkpoint(_)) => Ok(None),
        Err(fault) => Err(fault),
    }
}

fn reconstruct(trainer: &mut Trainer, samples: Samples) -> Result<Option<Reconstructions>, Error> {
    let shape = samples.images.shape;
    let count = (PICTURE_BYTES / shape.values()).min(PICTURES).min(samples.rows.len());
    if count == 0 {
        return Ok(None);
    }
    let few = Samples::new(samples.images, &samples.rows[..count]);
    let originals = (0..count as u32).flat_map(|index| few.pixels(index)).copied().collect();
    // The cast clamps.
    let copies = trainer.outputs(few)?.into_iter().map(|value| (255.0 * value).round() as u8);
    Ok(Some(Reconstructions { shape, originals, copies: copies.collect() }))
}
