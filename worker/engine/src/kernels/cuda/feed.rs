//! What steps read and leave on the device, so that the host waits only between stretches.

use super::images::Images;
use super::launches::{CrossEntropy, Fetch, Ledger, SquaredError, TotalError};
use super::machine::Machine;
use super::maps::{Maps, word};
use super::memory::Buffer;
use crate::error::Result;
use crate::kernels::{Store, Verdict};
use crate::samples::Pick;
use crate::solver::Cue;

/// How many items share the squared error of one image.
const ERROR_PARTS: u32 = 256;

/// `Cue` in `arguments.cuh`: the bits of the rate, those of the correction, and the key.
type CueWords = [u32; 3];
/// `Moment` in `arguments.cuh`: a cue, and its place in the stretch.
type MomentWords = [u32; 4];
/// `Verdict` in `feed.cuh`: the bits of the loss, and the guess.
type VerdictWords = [u32; 2];
/// `Pick` in `feed.cuh`.
type PickWords = [u32; 4];

pub struct Feed {
    /// The step in progress.
    pub now: Buffer,
    /// The place of the next step to begin.
    cursor: Buffer,
    cues: Buffer,
    picks: Buffer,
    /// How many picks the stretch has.
    loaded: usize,
    pub verdicts: Buffer,
    pub batch: u32,
    /// The labels of the step's images.
    labels: Buffer,
    /// The parts of each image's squared error.
    errors: Buffer,
}

impl Feed {
    pub fn new(machine: &mut impl Machine, batch: usize, steps: usize) -> Result<Feed> {
        let picks = word(batch.saturating_mul(steps))? as usize;
        let parts = word(batch.saturating_mul(ERROR_PARTS as usize))? as usize;
        Ok(Feed {
            now: Buffer::zeros::<MomentWords>(machine, 1)?,
            cursor: Buffer::zeros::<u32>(machine, 1)?,
            cues: Buffer::zeros::<CueWords>(machine, steps)?,
            picks: Buffer::zeros::<PickWords>(machine, picks)?,
            loaded: 0,
            batch: word(batch)?,
            verdicts: Buffer::zeros::<VerdictWords>(machine, picks)?,
            labels: Buffer::zeros::<u32>(machine, batch)?,
            errors: Buffer::zeros::<f32>(machine, parts)?,
        })
    }

    pub fn load(&mut self, machine: &mut impl Machine, cues: &[Cue], picks: &[Pick]) -> Result<()> {
        let words = |&Cue { rate, correction, key }| [rate.to_bits(), correction.to_bits(), key];
        let cues: Vec<CueWords> = cues.iter().map(words).collect();
        self.cues.upload(machine, &cues)?;
        // A layer that is checked alone has no fetch before it to set this.
        self.now.upload(machine, &cues[..1])?;
        self.cursor.upload(machine, &[0u32])?;
        self.loaded = picks.len();
        let words = |&Pick { sample, offset: [rows, columns], flip }| {
            [sample, rows.cast_unsigned(), columns.cast_unsigned(), flip.into()]
        };
        self.picks.upload::<PickWords>(machine, &Vec::from_iter(picks.iter().map(words)))
    }

    pub fn verdicts(&self, machine: &mut impl Machine) -> Result<Vec<Verdict>> {
        let words = self.verdicts.download::<VerdictWords>(machine, self.loaded)?.into_iter();
        Ok(words.map(|[loss, guess]| Verdict { loss: f32::from_bits(loss), guess }).collect())
    }

    pub fn fetch(
        &mut self,
        machine: &mut impl Machine,
        images: &Images,
        input: &mut Maps,
    ) -> Result<()> {
        let items = input.packs();
        let kernel = Fetch {
            pixels: images.pixels.read(),
            labels: images.labels.read(),
            picks: self.picks.read(),
            cues: self.cues.read(),
            cursor: self.cursor.read(),
            input: input.write(),
            batch_labels: self.labels.write(),
            now: self.now.write(),
        };
        machine.launch(items, kernel)
    }

    pub fn cross_entropy(
        &mut self,
        machine: &mut impl Machine,
        logits: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let Feed { now, verdicts, cursor, labels, .. } = self;
        let ledger = Ledger { now: now.read(), verdicts: verdicts.write(), cursor: cursor.write() };
        let (batch, logits) = (logits.extent.images, logits.write());
        machine.launch(batch, CrossEntropy { logits, labels: labels.read(), ledger, store })
    }

    pub fn squared_error(
        &mut self,
        machine: &mut impl Machine,
        target: &Maps,
        output: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (batch, parts) = (output.extent.images, ERROR_PARTS);
        let (target, output, errors) = (target.read(), output.write(), self.errors.write());
        machine.launch(batch * parts, SquaredError { target, output, errors, parts, store })?;
        let Feed { now, verdicts, cursor, errors, .. } = self;
        let ledger = Ledger { now: now.read(), verdicts: verdicts.write(), cursor: cursor.write() };
        machine.launch(batch, TotalError { errors: errors.read(), ledger, parts, batch })
    }
}
