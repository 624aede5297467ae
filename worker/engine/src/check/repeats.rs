//! Checks that a training gives the same bits however it is run.

use std::thread;

use swarmtune_shared::plan::{Plan, Precision};

use super::Depth;
use super::cases::{self, Case};
use super::trace::Noise;
use crate::error::Result;
use crate::kernels::{Kernels, Verdict};
use crate::trainer::Train;
use crate::training::Training;

/// Enough for a GPU to make each of its recordings.
const STEPS: usize = 43;

/// Compares steps that are each run afresh with recorded ones, and one slot with two at once.
pub fn failures<K: Kernels>(first: &mut K, second: &mut K) -> Vec<String> {
    let plans = cases::trainings(Depth::StartUp).into_iter().flat_map(|plan| {
        [Precision::F32, Precision::Bf16].map(|precision| Plan {
            steps: STEPS as u64,
            precision,
            ..plan.clone()
        })
    });
    let describe = |plan: Plan| {
        let how = difference(first, second, &plan).unwrap_or_else(|error| Some(error.to_string()));
        Some(format!("{}: {}", Case::Training(plan), how?))
    };
    plans.filter_map(describe).collect()
}

fn difference<K: Kernels>(first: &mut K, second: &mut K, plan: &Plan) -> Result<Option<String>> {
    let expected = train(first, plan, 1)?;
    if train(first, plan, STEPS)? != expected {
        return Ok(Some("recorded steps give other bits than fresh ones".into()));
    }
    let (one, other) = thread::scope(|threads| {
        let other = threads.spawn(|| train(second, plan, STEPS));
        (train(first, plan, STEPS), other.join().expect("a slot does not panic"))
    });
    Ok((one? != expected || other? != expected)
        .then(|| "two slots give other bits than one".into()))
}

/// The verdicts and the last checkpoint, with no recording kept for more than a `stretch`.
fn train<K: Kernels>(
    kernels: &mut K,
    plan: &Plan,
    stretch: usize,
) -> Result<(Vec<Verdict>, Vec<u8>)> {
    let (input, classes) = (plan.network.input(), plan.network.output().channels);
    let noise = Noise::new(input, classes, 5 * plan.batch + 1, plan.seed);
    let (mut training, mut verdicts) = (Training::new(kernels, plan, noise.samples())?, Vec::new());
    while !training.is_done() {
        training.forget_recording();
        verdicts.extend(training.run(stretch)?);
    }
    Ok((verdicts, training.checkpoint()?))
}
