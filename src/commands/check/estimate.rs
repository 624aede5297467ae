//! How long a search would take on this machine, and in how much memory.
//!
//! Candidates are drawn as a first generation's are. For each kind of training, the middling one
//! makes real steps in as many slots as would be at work, and the others are scaled from it by their
//! arithmetic.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use indicatif::HumanDuration;
use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::{Definition, Purpose};
use swarmtune_shared::spec::{Fcae, Objective};
use swarmtune_shared::task::Task;
use swarmtune_shared::text::counted;
use swarmtune_worker::engine::{Opened, Slot};
use swarmtune_worker::trial::{self, Inputs, Watcher};
use swarmtune_worker::{Share, usable_memory};

use super::Lines;
use crate::search_file::SearchFile;

const CANDIDATES: usize = 101;
/// How long steps are timed for, after the first, which also sets things up.
const TIMED: Duration = Duration::from_millis(300);

#[derive(serde::Serialize)]
pub struct Estimate {
    device: String,
    slots: usize,
    /// The mean of the search trials.
    trial_seconds: f64,
    search_seconds: f64,
    final_seconds: f64,
    /// The bytes of the largest training.
    trial_memory: u64,
    /// The bytes of as many of those as would run at once.
    memory: u64,
    usable_memory: u64,
}

impl Estimate {
    /// Gives none for a search that trains no network. `devices` are taken to be alike.
    pub fn of(file: &SearchFile, share: Share, devices: usize) -> Result<Option<Estimate>> {
        let (definition, spec) = (&file.definition, file.definition.spec());
        if definition.images().is_none() {
            return Ok(None);
        }
        let mut bench =
            Bench { file, opened: share.open_pooled()?, devices, trial_memory: 0, memory: 0 };
        let stacks = draw(definition);
        let (mut trial_seconds, mut search_seconds, mut final_seconds) = (0.0, 0.0, 0.0);
        for block in 0..spec.swarms() {
            let candidates = stacks.iter().map(|stack| &stack[block]);
            let count = spec.runs * spec.search.population;
            let pace = bench.pace(candidates, Purpose::Search, count)?;
            search_seconds += pace.all_seconds * spec.search.generations as f64;
            trial_seconds += pace.seconds / spec.swarms() as f64;
        }
        let finals = definition.finals();
        for purpose in [Purpose::AutoEncoder, Purpose::Final { repeat: 0 }] {
            let is_alike =
                |other| std::mem::discriminant(other) == std::mem::discriminant(&purpose);
            if let count @ 1.. = finals.iter().filter(|(_, other)| is_alike(other)).count() {
                let candidates = stacks.iter().filter_map(|stack| stack.last());
                final_seconds += bench.pace(candidates, purpose, spec.runs * count)?.all_seconds;
            }
        }
        Ok(Some(Estimate {
            device: share.device.to_string(),
            slots: share.slots * devices,
            trial_seconds,
            search_seconds,
            final_seconds,
            trial_memory: bench.trial_memory,
            memory: bench.memory,
            usable_memory: usable_memory(bench.opened.memory),
        }))
    }

    pub fn describe(&self, lines: &mut Lines) {
        let Estimate { device, slots, search_seconds, final_seconds, .. } = self;
        let time =
            |seconds: f64| HumanDuration(Duration::from_secs(seconds.max(1.0).round() as u64));
        let (all, slots) = (time(search_seconds + final_seconds), counted(*slots, "slot"));
        lines.push(("time", format!("about {all} in {slots} on {device}, if no result is reused")));
        let stages = [("  search", *search_seconds), ("  final", *final_seconds)];
        let stages = stages.into_iter().filter(|&(_, seconds)| seconds > 0.0);
        lines.extend(stages.map(|(stage, seconds)| (stage, time(seconds).to_string())));
        let [trial, all, usable] =
            [self.trial_memory, self.memory, self.usable_memory].map(ByteSize);
        lines.push(("memory", format!("up to {trial} for a trial, and {all} in all, of {usable}")));
    }
}

/// For each of many particles, its candidate in each block.
fn draw(definition: &Definition) -> Vec<Vec<Candidate>> {
    let spec = definition.spec();
    if let Objective::Fcae(Fcae { architecture: Some(given), .. }) = spec.objective() {
        return vec![vec![Candidate::Architecture(given.clone())]];
    }
    let (space, mut random) = (spec.objective().space(), spec.seed.derive("estimate", 0).stream());
    let stack = |_| {
        let mut stack = Vec::new();
        for _ in 0..spec.swarms() {
            let below = match stack.last() {
                Some(Candidate::Architecture(architecture)) => &architecture.0[..],
                _ => &[],
            };
            stack.push(spec.objective().decode(&space.draw(&mut random), below));
        }
        stack
    };
    (0..CANDIDATES).map(stack).collect()
}

struct Pace {
    /// The mean time of a training.
    seconds: f64,
    /// The time of all, side by side as far as they fit.
    all_seconds: f64,
}

struct Bench<'a> {
    file: &'a SearchFile,
    opened: Opened,
    devices: usize,
    trial_memory: u64,
    memory: u64,
}

impl Bench<'_> {
    fn pace<'c>(
        &mut self,
        candidates: impl Iterator<Item = &'c Candidate>,
        purpose: Purpose,
        trainings: usize,
    ) -> Result<Pace> {
        let tasks = candidates.map(|candidate| self.file.definition.task(0, candidate, purpose));
        let tasks: Vec<_> = tasks.collect();
        let mut fit: Vec<_> = tasks.iter().flatten().collect();
        fit.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
        let Some(&middling) = fit.get(fit.len() / 2) else {
            bail!("no candidate can be trained: {}", tasks[0].as_ref().expect_err("none is fit"));
        };
        let usable = usable_memory(self.opened.memory);
        let at_once = |bytes: u64| self.opened.slots.len().min((usable / bytes) as usize);
        let largest = fit.iter().map(|task| task.memory()).max().unwrap_or(0);
        self.trial_memory = self.trial_memory.max(largest);
        self.memory = self.memory.max(largest * at_once(largest).max(1) as u64);
        // A training that has its device to itself is faster than one that shares it.
        let slots @ 1.. = at_once(middling.memory()).min(trainings.div_ceil(self.devices)) else {
            let [needed, usable] = [middling.memory(), usable].map(ByteSize);
            bail!("a middling candidate needs {needed} of memory, and there is {usable}");
        };

        let endless = endless(middling.clone());
        let parts = endless.inputs().into_iter().map(|blob| self.file.part(blob));
        let inputs = Inputs { parts: parts.collect::<Result<_>>()?, start: Vec::new() };
        let step_seconds = std::thread::scope(|scope| {
            let time = |slot| scope.spawn(|| time_a_step(slot, &endless, &inputs));
            let timings = Vec::from_iter(self.opened.slots[..slots].iter_mut().map(time));
            timings
                .into_iter()
                .map(|it| it.join().expect("a trial does not panic"))
                .sum::<Result<f64>>()
        })? / slots as f64;
        let mean_cost = fit.iter().map(|task| task.cost()).sum::<f64>() / tasks.len() as f64;
        let seconds = mean_cost * step_seconds * ENDLESS_STEPS as f64 / endless.cost();
        Ok(Pace { seconds, all_seconds: seconds * trainings.div_ceil(slots * self.devices) as f64 })
    }
}

const ENDLESS_STEPS: u64 = 1 << 30;

/// The same steps as `task`'s, over a few of its images, with nothing before or between them.
fn endless(mut task: Task) -> Task {
    if let Task::Training(training) = &mut task {
        training.fit = training.fit.first(8 * training.plan.batch);
        (training.plan.steps, training.unlabelled, training.record) = (ENDLESS_STEPS, None, false);
    }
    task
}

fn time_a_step(slot: &mut Slot, task: &Task, inputs: &Inputs) -> Result<f64> {
    let mut stopwatch = Stopwatch { first: None, step_seconds: None };
    trial::run(slot, task, inputs, &[], &mut stopwatch)?;
    stopwatch.step_seconds.context("the training diverges in its first steps")
}

struct Stopwatch {
    first: Option<(u64, Instant)>,
    step_seconds: Option<f64>,
}

impl Watcher for Stopwatch {
    fn progress(&mut self, steps: u64) -> ControlFlow<()> {
        match self.first {
            Some((first, since)) if steps > first => {
                self.step_seconds = Some(since.elapsed().as_secs_f64() / (steps - first) as f64);
                if since.elapsed() >= TIMED {
                    return ControlFlow::Break(());
                }
            }
            None if steps > 0 => self.first = Some((steps, Instant::now())),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
