//! A stretch of steps in host memory, for the kernels that read it there.

use super::Verdict;
use crate::Samples;
use crate::solver::Cue;

#[derive(Default)]
pub struct HostFeed {
    batch: usize,
    cues: Vec<Cue>,
    picks: Vec<u32>,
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

    pub fn begin_stretch(&mut self, cues: &[Cue], picks: &[u32]) {
        *self = HostFeed { cues: cues.into(), picks: picks.into(), ..HostFeed::new(self.batch) };
    }

    /// Notes the step's labels, and gives its images.
    pub fn begin_step<'a>(&mut self, samples: &Samples<'a>) -> Vec<&'a [u8]> {
        let picks = &self.picks[self.cursor * self.batch..][..self.batch];
        self.labels = picks.iter().map(|&pick| samples.label(pick).into()).collect();
        picks.iter().map(|&pick| samples.pixels(pick)).collect()
    }

    pub fn cue(&self) -> Cue {
        self.cues[self.cursor]
    }

    pub fn end_step(&mut self) {
        self.cursor += 1;
    }
}
