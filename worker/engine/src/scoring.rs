//! Judges a network on some images, in inference mode.

use std::ops::ControlFlow;

use crate::error::{Error, Result};
use crate::kernels::{Kernels, Mode, Verdict};
use crate::model::Model;
use crate::samples::Pick;
use crate::solver::Cue;

pub struct Scoring<'a, K: Kernels> {
    pub kernels: &'a mut K,
    pub model: &'a mut Model<K>,
    pub feed: &'a mut K::Feed,
    pub batch: usize,
    /// The steps that the feed has room for.
    pub capacity: usize,
}

impl<K: Kernels> Scoring<'_, K> {
    /// Gives `note` the verdict on each of `count` samples, and calls `progress` after each batch.
    pub fn run(
        &mut self,
        samples: &mut K::Samples<'_>,
        count: usize,
        progress: &mut dyn FnMut() -> ControlFlow<()>,
        note: &mut dyn FnMut(Verdict),
    ) -> Result<()> {
        let Scoring { kernels, model, feed, batch, capacity } = self;
        let mut replay = K::Replay::default();
        for first in (0..count).step_by(*capacity * *batch) {
            let steps = (count - first).div_ceil(*batch).min(*capacity);
            let mut picks = Pick::in_order(first, steps * *batch, count);
            kernels.stage(samples, &mut picks)?;
            kernels.begin_stretch(feed, &vec![Cue::default(); steps], &picks)?;
            for _ in 0..steps {
                let mut step = |k: &mut K| model.step(k, feed, samples, Mode::Inference);
                kernels.repeat(&mut replay, 1, &mut step)?;
                progress().continue_value().ok_or(Error::Stopped)?;
            }
            kernels.end_stretch(feed)?.into_iter().take(count - first).for_each(&mut *note);
        }
        Ok(())
    }
}
