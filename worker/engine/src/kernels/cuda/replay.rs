//! Records a step once and then replays it, which on a GPU is a CUDA graph.

use super::Cuda;
use super::lessons::Lessons;
use super::machine::Machine;
use crate::error::Result;

/// The steps in each recording, and how many must be asked for at once before it is made. The
/// longer one spreads the cost of a launch over steps that are short.
const RECORDINGS: [(usize, usize); 2] = [(8, 32), (1, 1)];

pub struct Replay<M: Machine> {
    /// Whether the step has run once. That plans its products, which a recording cannot do.
    has_run: bool,
    recordings: [Option<M::Recording>; RECORDINGS.len()],
}

impl<M: Machine> Default for Replay<M> {
    fn default() -> Replay<M> {
        Replay { has_run: false, recordings: Default::default() }
    }
}

impl<M: Machine> Replay<M> {
    pub fn repeat(
        &mut self,
        kernels: &mut Cuda<M>,
        mut times: usize,
        step: &mut dyn FnMut(&mut Cuda<M>) -> Result<()>,
    ) -> Result<()> {
        if times > 0 && !self.has_run {
            step(kernels)?;
            (self.has_run, times) = (true, times - 1);
        }
        for (recording, (steps, worthwhile)) in self.recordings.iter_mut().zip(RECORDINGS) {
            if recording.is_none() && times >= worthwhile {
                let mut attempt = || record(kernels, steps, step);
                // A library that waits for the whole GPU in another slot spoils a recording. Nothing
                // of it has run, so it can be made again.
                *recording = Some(attempt().or_else(|_| attempt()).or_else(|_| attempt())?);
            }
            if let Some(recording) = recording {
                (0..times / steps).try_for_each(|_| kernels.machine.replay(recording))?;
                times %= steps;
            }
        }
        Ok(())
    }
}

fn record<M: Machine>(
    kernels: &mut Cuda<M>,
    steps: usize,
    step: &mut dyn FnMut(&mut Cuda<M>) -> Result<()>,
) -> Result<M::Recording> {
    kernels.lessons = Lessons::default();
    kernels.machine.begin_recording()?;
    let recorded = (0..steps).try_for_each(|_| step(kernels));
    // The recording must end, even if the step has failed.
    recorded.and(kernels.machine.end_recording())
}
