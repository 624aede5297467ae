//! What steps read and leave on the device, so that the host waits only between stretches.

use super::launches::{Advance, CrossEntropy, Fetch, SquaredError, Step, TotalError};
use super::machine::Machine;
use super::maps::{Maps, word};
use super::memory::Buffer;
use crate::Samples;
use crate::error::Result;
use crate::kernels::{Store, Verdict};
use crate::samples::Pick;
use crate::solver::Cue;

/// How many items share the squared error of one image.
const ERROR_PARTS: u32 = 128;
/// About how many bytes of pixels the host gathers before it uploads them.
const PIECE: usize = 4 << 20;

/// `Cue` in `arguments.cuh`: the bits of the rate, those of the correction, and the key.
type CueWords = [u32; 3];
/// `Verdict` in `feed.cuh`: the bits of the loss, and the guess.
type VerdictWords = [u32; 2];
/// `Pick` in `feed.cuh`.
type PickWords = [u32; 4];

/// A copy of the samples' pixels and labels, in the order of their rows.
pub struct Resident {
    pixels: Buffer,
    labels: Buffer,
}

impl Resident {
    pub fn new(machine: &mut impl Machine, samples: Samples) -> Result<Resident> {
        let picks = Vec::from_iter(0..word(samples.count())?);
        let values = samples.images.shape.values();
        let mut pixels = Buffer::zeros::<u8>(machine, picks.len() * values)?;
        for picks in picks.chunks(PIECE.div_ceil(values)) {
            let piece = Vec::from_iter(picks.iter().map(|&pick| samples.pixels(pick))).concat();
            let start = picks[0] as usize * values;
            machine.upload(&piece, pixels.write().slice(start..start + piece.len()))?;
        }
        let mut labels = Buffer::zeros::<u32>(machine, picks.len())?;
        let words = Vec::from_iter(picks.iter().map(|&pick| u32::from(samples.label(pick))));
        labels.upload(machine, &words)?;
        Ok(Resident { pixels, labels })
    }
}

/// The cues of a stretch, and the cursor into them.
pub struct Clock {
    cues: Buffer,
    cursor: Buffer,
}

impl Clock {
    pub fn step(&self) -> Step<'_> {
        Step { cues: self.cues.read(), cursor: self.cursor.read() }
    }
}

pub struct Feed {
    pub clock: Clock,
    picks: Buffer,
    /// How many picks the stretch has.
    loaded: usize,
    verdicts: Buffer,
    /// The labels of the step's images.
    labels: Buffer,
    /// The parts of each image's squared error.
    errors: Buffer,
}

impl Feed {
    pub fn new(machine: &mut impl Machine, batch: usize, steps: usize) -> Result<Feed> {
        let picks = word(batch.saturating_mul(steps))? as usize;
        let parts = word(batch.saturating_mul(ERROR_PARTS as usize))? as usize;
        let cues = Buffer::zeros::<CueWords>(machine, steps)?;
        Ok(Feed {
            clock: Clock { cues, cursor: Buffer::zeros::<u32>(machine, 1)? },
            picks: Buffer::zeros::<PickWords>(machine, picks)?,
            loaded: 0,
            verdicts: Buffer::zeros::<VerdictWords>(machine, picks)?,
            labels: Buffer::zeros::<u32>(machine, batch)?,
            errors: Buffer::zeros::<f32>(machine, parts)?,
        })
    }

    pub fn load(&mut self, machine: &mut impl Machine, cues: &[Cue], picks: &[Pick]) -> Result<()> {
        let words = |&Cue { rate, correction, key }| [rate.to_bits(), correction.to_bits(), key];
        self.clock.cues.upload::<CueWords>(machine, &Vec::from_iter(cues.iter().map(words)))?;
        self.clock.cursor.upload(machine, &[0u32])?;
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
        samples: &Resident,
        input: &mut Maps,
    ) -> Result<()> {
        let items = input.quads();
        let kernel = Fetch {
            pixels: samples.pixels.read(),
            labels: samples.labels.read(),
            picks: self.picks.read(),
            step: self.clock.step(),
            input: input.write(),
            batch_labels: self.labels.write(),
        };
        machine.launch(items, kernel)
    }

    pub fn advance(&mut self, machine: &mut impl Machine) -> Result<()> {
        machine.launch(1, Advance { cursor: self.clock.cursor.write() })
    }

    pub fn cross_entropy(
        &mut self,
        machine: &mut impl Machine,
        logits: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (batch, logits, labels) = (logits.extent.images, logits.write(), self.labels.read());
        let (step, verdicts) = (self.clock.step(), self.verdicts.write());
        machine.launch(batch, CrossEntropy { logits, labels, step, verdicts, store })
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
        let (errors, step, verdicts) =
            (self.errors.read(), self.clock.step(), self.verdicts.write());
        machine.launch(batch, TotalError { errors, step, verdicts, parts, batch })
    }
}
