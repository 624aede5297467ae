//! The training loop.
//!
//! Invariant: a step is a function of the plan, the samples, the weights and its own number. So
//! neither the ends of stretches nor a checkpoint can change a result.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use swarmtune_shared::network::Loss;
use swarmtune_shared::plan::{GPU_IMAGES, Plan};

use crate::error::{Error, Result};
use crate::features::Features;
use crate::kernels::{Kernels, Mode, Verdict};
use crate::model::Model;
use crate::samples::Order;
use crate::scoring::Scoring;
use crate::solver::Cue;
use crate::trainer::Train;
use crate::{Samples, Score, snapshot};

/// How long a stretch should take: soon enough to cancel, and long enough to hide a GPU's wait.
const STRETCH: Duration = Duration::from_millis(50);
/// The most images in a stretch of more than one step, which bounds the feed.
const MAX_PICKS: usize = 1 << 16;
/// The most bytes in those images, which bounds the room that a GPU streams them through.
const MAX_PIXELS: usize = GPU_IMAGES / 4;
/// The most steps in a stretch.
const MAX_STEPS: usize = 1024;

/// One plan in training on one slot's kernels.
pub struct Training<'a, K: Kernels> {
    // First, so that it is dropped before the buffers that it refers to.
    replay: K::Replay,
    kernels: &'a mut K,
    model: Model<K>,
    feed: K::Feed,
    samples: K::Samples<'a>,
    /// What `samples` were made of.
    source: Samples<'a>,
    order: Order,
    features: Option<Features>,
    plan: Plan,
    step: u64,
    /// The steps that the feed has room for.
    capacity: usize,
    /// The steps of the next stretch.
    pace: usize,
}

impl<'a, K: Kernels> Training<'a, K> {
    /// Allocates everything that `plan` needs.
    pub fn new(kernels: &'a mut K, plan: &Plan, samples: Samples<'a>) -> Result<Self> {
        samples.check(&plan.network)?;
        if plan.batch == 0 {
            return Err(Error::Samples("a batch needs at least one".into()));
        }
        let picks = MAX_PICKS.min(MAX_PIXELS / plan.network.input().values());
        let capacity = (picks / plan.batch).clamp(1, MAX_STEPS);
        Ok(Training {
            replay: K::Replay::default(),
            model: Model::new(kernels, plan, samples)?,
            feed: kernels.feed(plan.batch, capacity)?,
            samples: kernels.samples(samples, capacity * plan.batch)?,
            source: samples,
            kernels,
            order: Order::new(plan.seed, samples.count()),
            features: Features::new::<K>(plan, samples.count()),
            plan: plan.clone(),
            step: 0,
            capacity,
            pace: 1,
        })
    }

    /// Runs the next `count` steps, which must fit the feed, and gives their verdicts.
    pub fn run(&mut self, count: usize) -> Result<Vec<Verdict>> {
        let Training { replay, kernels, model, feed, samples, order, features, plan, step, .. } =
            self;
        let (steps, batch) = (*step..*step + count as u64, plan.batch as u64);
        let mut picks = Vec::with_capacity(count * plan.batch);
        steps.clone().for_each(|step| picks.extend(order.batch(plan, step)));
        let cues: Vec<_> = steps.map(|step| Cue::new(plan, step)).collect();

        kernels.stage(samples, &mut picks)?;
        kernels.begin_stretch(feed, &cues, &picks)?;
        if let Some(features) = features {
            for picks in picks.chunks(plan.batch) {
                model.fetch(kernels, feed, samples)?;
                features.supply(*kernels, model, feed, picks)?;
                model.finish_step(kernels, feed, Mode::Training)?;
            }
        } else {
            kernels.repeat(replay, count, &mut |k| model.step(k, feed, samples, Mode::Training))?;
        }
        let verdicts = kernels.end_stretch(feed)?;

        if let Some(place) = verdicts.iter().position(|verdict| !verdict.loss.is_finite()) {
            return Err(Error::Diverged { step: *step + place as u64 / batch });
        }
        *step += count as u64;
        Ok(verdicts)
    }

    /// Has the next step run as the first one does, and not from a recording.
    #[cfg(any(feature = "cuda", test))]
    pub fn forget_recording(&mut self) {
        self.replay = K::Replay::default();
    }
}

impl<K: Kernels> Train for Training<'_, K> {
    fn advance(&mut self, until: u64) -> Result<Vec<f64>> {
        let left = until.min(self.plan.steps).saturating_sub(self.step);
        let count = left.min(self.pace as u64) as usize;
        if count == 0 {
            return Ok(Vec::new());
        }
        let start = Instant::now();
        let verdicts = self.run(count)?;
        let fitting = count as f64 * STRETCH.div_duration_f64(start.elapsed());
        self.pace = (fitting as usize).clamp(1, self.capacity);
        let mean = |step: &[Verdict]| {
            step.iter().map(|v| f64::from(v.loss)).sum::<f64>() / step.len() as f64
        };
        Ok(verdicts.chunks(self.plan.batch).map(mean).collect())
    }

    fn step(&self) -> u64 {
        self.step
    }

    fn is_done(&self) -> bool {
        self.step == self.plan.steps
    }

    fn score(
        &mut self,
        samples: Samples,
        progress: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Score> {
        let Training { kernels, model, feed, plan, capacity, .. } = self;
        samples.check(&plan.network)?;
        let (count, batch) = (samples.count(), plan.batch);
        let (mut loss, mut guesses) = (0.0, Vec::with_capacity(count));
        let mut pass = Scoring { kernels: *kernels, model, feed, batch, capacity: *capacity };
        let mut note = |verdict: Verdict| {
            loss += f64::from(verdict.loss);
            guesses.push(verdict.guess as u16);
        };
        if samples.is_same_as(&self.source) {
            pass.run(&mut self.samples, count, progress, &mut note)?;
        } else {
            let mut others = pass.kernels.samples(samples, *capacity * batch)?;
            pass.run(&mut others, count, progress, &mut note)?;
        }
        if !loss.is_finite() {
            return Err(Error::Diverged { step: self.step });
        }
        let answers = (0..).zip(guesses).map(|(index, guess)| (samples.label(index), guess));
        let classifies = plan.network.loss() == Loss::CrossEntropy;
        let answers = if classifies { answers.collect() } else { Vec::new() };
        Ok(Score { loss: loss / count as f64, answers })
    }

    fn outputs(&mut self, samples: Samples) -> Result<Vec<f32>> {
        let Training { kernels, model, feed, plan, .. } = self;
        samples.check(&plan.network)?;
        let mut outputs = model.infer(kernels, feed, plan.batch, samples)?;
        outputs.truncate(samples.count() * plan.network.output().values());
        Ok(outputs)
    }

    fn adopt(&mut self, auto_encoder: &[u8]) -> Result<()> {
        snapshot::adopt(self.kernels, &mut self.model, &self.plan.network, auto_encoder)
    }

    fn weights(&mut self) -> Result<Vec<u8>> {
        snapshot::save(self.kernels, &mut self.model, None)
    }

    fn checkpoint(&mut self) -> Result<Vec<u8>> {
        snapshot::save(self.kernels, &mut self.model, Some(self.step))
    }

    fn restore(&mut self, checkpoint: &[u8]) -> Result<()> {
        self.step = snapshot::restore(self.kernels, &mut self.model, checkpoint, self.plan.steps)?;
        Ok(())
    }
}
