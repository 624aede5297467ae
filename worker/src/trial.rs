//! Carries out one task in one slot. Executors and `swarmtune train` both come here.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use swarmtune_data::PartFile;
use swarmtune_engine::{Error, Samples, Slot};
use swarmtune_shared::task::{Measurement, Outcome, Task, Training};

/// How often a waiting test function shows that it is alive.
const NAP: Duration = Duration::from_millis(50);

/// Follows a trial as it runs.
pub trait Watcher {
    /// Hears, many times a second, how many steps are done, and says whether to go on.
    fn progress(&mut self, steps: u64) -> ControlFlow<()>;

    /// Is offered a checkpoint between steps, and calls `make` if it wants one.
    fn checkpoint(
        &mut self,
        _make: &mut dyn FnMut() -> Result<Vec<u8>, Error>,
    ) -> Result<(), Error> {
        Ok(())
    }
}

/// A trial that ran to its end.
pub struct Ended {
    /// Its result. A model is not named in it yet.
    pub outcome: Outcome,
    /// The trained weights, or nothing if the task keeps none.
    pub model: Vec<u8>,
}

/// Runs `task`, from `checkpoint` unless that is empty. `inputs` are the files of
/// [`Task::inputs`], in order. Returns none if the watcher stopped it.
///
/// # Errors
/// A fault that is not the candidate's own.
pub fn run(
    slot: &mut Slot,
    task: &Task,
    inputs: &[PartFile],
    checkpoint: &[u8],
    watcher: &mut dyn Watcher,
) -> Result<Option<Ended>, Error> {
    let start = Instant::now();
    let measured = match task {
        Task::Function { function, x, delay, .. } => wait(*delay, watcher)
            .map(|()| (Measurement { fitness: function.at(x), ..Default::default() }, Vec::new())),
        Task::Training(training) => train(slot, training, inputs, checkpoint, watcher),
    };
    match measured {
        Ok((measurement, model)) => {
            let outcome =
                Measurement { seconds: start.elapsed().as_secs_f64(), ..measurement }.into();
            Ok(Some(Ended { outcome, model }))
        }
        Err(diverged @ Error::Diverged { .. }) => {
            Ok(Some(Ended { outcome: Outcome::Invalid(diverged.to_string()), model: Vec::new() }))
        }
        Err(Error::Stopped) => Ok(None),
        Err(fault) => Err(fault),
    }
}

fn go_on(watcher: &mut dyn Watcher, steps: u64) -> Result<(), Error> {
    watcher.progress(steps).continue_value().ok_or(Error::Stopped)
}

fn wait(delay: Duration, watcher: &mut dyn Watcher) -> Result<(), Error> {
    let end = Instant::now() + delay;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        go_on(watcher, 0)?;
        std::thread::sleep(left.min(NAP));
    }
    Ok(())
}

fn train(
    slot: &mut Slot,
    training: &Training,
    inputs: &[PartFile],
    checkpoint: &[u8],
    watcher: &mut dyn Watcher,
) -> Result<(Measurement, Vec<u8>), Error> {
    let (fit, score) = (inputs[0].images(), inputs[1].images());
    let (fit_rows, score_rows) = (training.fit.rows(fit.labels), training.score.rows(score.labels));
    let mut trainer = slot.trainer(&training.plan, Samples { images: fit, rows: &fit_rows })?;
    if !checkpoint.is_empty() {
        match trainer.restore(checkpoint) {
            // Starting afresh takes longer, and gives the same result.
            Ok(()) | Err(Error::Checkpoint(_)) => {}
            Err(fault) => return Err(fault),
        }
    }

    let (first_step, start) = (trainer.step(), Instant::now());
    while !trainer.is_done() {
        go_on(watcher, trainer.step())?;
        watcher.checkpoint(&mut || trainer.checkpoint())?;
        trainer.advance()?;
    }
    let (last_step, train_seconds) = (trainer.step(), start.elapsed().as_secs_f64());
    let samples = Samples { images: score, rows: &score_rows };
    let score = trainer.score(samples, &mut || watcher.progress(last_step))?;
    let measurement = Measurement {
        fitness: score.loss,
        accuracy: score.accuracy,
        steps: last_step - first_step,
        train_seconds,
        ..Measurement::default()
    };
    Ok((measurement, if training.keep_model { trainer.weights()? } else { Vec::new() }))
}
