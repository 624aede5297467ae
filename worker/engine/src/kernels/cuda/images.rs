//! Puts a training's images on the device: all at once or, if they are too many, stretch by stretch.

use super::machine::Machine;
use super::maps::word;
use super::memory::Buffer;
use crate::Samples;
use crate::error::Result;
use crate::samples::Pick;

/// About how many bytes of pixels the host gathers before it uploads them.
const PIECE: usize = 4 << 20;

/// Pixels and labels where kernels can read them.
pub struct Images<'a> {
    pub pixels: Buffer,
    pub labels: Buffer,
    /// The samples, if the buffers hold only those of one stretch.
    streamed: Option<Samples<'a>>,
}

impl<'a> Images<'a> {
    /// Streams samples of more than `most_bytes`, to stretches of up to `picks` picks.
    pub fn new(
        machine: &mut impl Machine,
        samples: Samples<'a>,
        picks: usize,
        most_bytes: usize,
    ) -> Result<Images<'a>> {
        let (count, values) = (samples.count(), samples.images.shape.values());
        let is_streamed = count > picks && count * values > most_bytes;
        let room = if is_streamed { picks } else { count };
        let mut images = Images {
            pixels: Buffer::zeros::<u8>(machine, room * values)?,
            labels: Buffer::zeros::<u32>(machine, room)?,
            streamed: is_streamed.then_some(samples),
        };
        if !is_streamed {
            images.load(machine, samples, &Vec::from_iter(0..word(count)?))?;
        }
        Ok(images)
    }

    /// Makes the images of `picks` readable, under the numbers that it leaves there.
    pub fn stage(&mut self, machine: &mut impl Machine, picks: &mut [Pick]) -> Result<()> {
        let Some(samples) = self.streamed else { return Ok(()) };
        let renumber = |(pick, place): (&mut Pick, u32)| std::mem::replace(&mut pick.sample, place);
        self.load(machine, samples, &Vec::from_iter(picks.iter_mut().zip(0..).map(renumber)))
    }

    fn load(&mut self, machine: &mut impl Machine, samples: Samples, which: &[u32]) -> Result<()> {
        let (mut piece, mut start) = (Vec::new(), 0);
        for some in which.chunks(PIECE.div_ceil(samples.images.shape.values())) {
            piece.clear();
            some.iter().for_each(|&sample| piece.extend_from_slice(samples.pixels(sample)));
            machine.upload(&piece, self.pixels.part(start..start + piece.len()).write())?;
            start += piece.len();
        }
        let labels = which.iter().map(|&sample| u32::from(samples.label(sample)));
        self.labels.upload(machine, &Vec::from_iter(labels))
    }
}
