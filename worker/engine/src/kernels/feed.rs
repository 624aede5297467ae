//! A stretch of steps in host memory, for the kernels that read it there.

use std::borrow::Cow;

use super::Verdict;
use crate::Samples;
use crate::samples::Pick;
use crate::solver::Cue;

#[derive(Default)]
pub struct HostFeed {
    batch: usize,
    cues: Vec<Cue>,
    picks: Vec<Pick>,
    cursor: usize,
    /// The labels of the step at the cursor.
    pub labels: Vec<u32>,
    /// One for each pick so far.
    pub verdicts: Vec<Verdict>,
}

impl HostFeed {
    pub fn new(batch: usize) -> HostFeed {
        HostFeed { batch, ..HostFeed::default() }
    }

    pub fn begin_stretch(&mut self, cues: &[Cue], picks: &[Pick]) {
        *self = HostFeed { cues: cues.into(), picks: picks.into(), ..HostFeed::new(self.batch) };
    }

    /// Notes the step's labels, and gives its images.
    pub fn begin_step<'a>(&mut self, samples: &Samples<'a>) -> Vec<Cow<'a, [u8]>> {
        let picks = &self.picks[self.cursor * self.batch..][..self.batch];
        self.labels = picks.iter().map(|&pick| samples.label(pick.sample).into()).collect();
        picks.iter().map(|&pick| pick.pixels(samples)).collect()
    }

    pub fn cue(&self) -> Cue {
        self.cues[self.cursor]
    }

    pub fn end_step(&mut self) {
        self.cursor += 1;
    }
}
