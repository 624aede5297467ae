//! Carries out one task in one slot. Executors and `swarmtune train` both come here.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use swarmtune_data::PartFile;
use swarmtune_engine::{Error, Slot};
use swarmtune_shared::task::{Measurement, Outcome, Task};

use crate::training::train;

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

/// What a task reads, in the order of [`Task::inputs`].
#[derive(Default)]
pub struct Inputs {
    /// The part that holds each of its splits.
    pub parts: Vec<PartFile>,
    /// The model that it starts from, or nothing.
    pub start: Vec<u8>,
}

/// A trial that ran to its end.
pub struct Ended {
    /// Its result. A model is not named in it yet.
    pub outcome: Outcome,
    /// The trained weights, or nothing if the task keeps none.
    pub model: Vec<u8>,
}

/// Runs `task`, from `checkpoint` unless that is empty. Returns none if the watcher stopped it.
///
/// # Errors
/// A fault that is not the candidate's own.
pub fn run(
    slot: &mut Slot,
    task: &Task,
    inputs: &Inputs,
    checkpoint: &[u8],
    watcher: &mut dyn Watcher,
) -> Result<Option<Ended>, Error> {
    let start = Instant::now();
    let measured = match task {
        Task::Function { function, x, delay, .. } => wait(*delay, watcher)
            .map(|()| (Measurement { fitness: function.at(x), ..Default::default() }, Vec::new())),
        Task::Program(_) => unreachable!("a program has a supervisor, and takes no slot"),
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

pub(crate) fn go_on(watcher: &mut dyn Watcher, steps: u64) -> Result<(), Error> {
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
