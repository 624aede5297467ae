//! The layout of every array: `[image][row][column][channel]`, with the channels padded.
//!
//! Invariant: the padding holds zeros, in maps, weights, gradients and moments alike. Each kernel
//! makes zeros of zeros, so padded channels compute along with the others and change nothing.

use swarmtune_shared::images::Shape;

use super::machine::Machine;
use super::memory::{Buffer, In, Out};
use crate::error::{Error, Result};

/// Channels are padded to a multiple of this, which tensor cores need at every precision.
const LANES: usize = 8;

/// The four channels that one item of a kernel takes.
pub type Quad = [f32; 4];

/// A size as kernels, cuDNN and cuBLAS take it: it also fits an `i32`.
pub fn word(size: usize) -> Result<u32> {
    let refuse = |_| Error::Device("a layer is too large for a GPU; use a smaller batch".into());
    i32::try_from(size).map(i32::cast_unsigned).map_err(refuse)
}

/// The size of a batch of maps, of a filter or of a vector. It is `Extent` in `arguments.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Extent {
    pub images: u32,
    pub height: u32,
    pub width: u32,
    /// The real channels.
    pub channels: u32,
    /// The quads of a pixel.
    pub depth: u32,
}

impl Extent {
    /// Refuses an array whose values, padding included, cannot be counted in a [`word`].
    pub fn new(images: usize, Shape { channels, height, width }: Shape) -> Result<Extent> {
        let lanes = channels.next_multiple_of(LANES);
        word([images, height, width].into_iter().fold(lanes, usize::saturating_mul))?;
        Ok(Extent {
            images: word(images)?,
            height: word(height)?,
            width: word(width)?,
            channels: word(channels)?,
            depth: word(lanes / 4)?,
        })
    }

    /// The channels, padding included.
    pub fn lanes(self) -> u32 {
        4 * self.depth
    }

    /// The pixels of all images.
    pub fn pixels(self) -> u32 {
        self.images * self.height * self.width
    }

    pub fn quads(self) -> u32 {
        self.pixels() * self.depth
    }

    pub fn bytes(self) -> usize {
        self.quads() as usize * size_of::<Quad>()
    }

    /// Sets `buffer` from `[image][channel][row][column]`.
    pub fn upload(
        self,
        machine: &mut impl Machine,
        buffer: &mut Buffer,
        values: &[f32],
    ) -> Result<()> {
        assert_eq!(values.len(), (self.pixels() * self.channels) as usize);
        let mut packed = vec![0.0; 4 * self.quads() as usize];
        self.places().zip(values).for_each(|(place, &value)| packed[place] = value);
        buffer.upload(machine, &packed)
    }

    /// Gets `buffer` as `[image][channel][row][column]`.
    pub fn download(self, machine: &mut impl Machine, buffer: &Buffer) -> Result<Vec<f32>> {
        let packed = buffer.download(machine, 4 * self.quads() as usize)?;
        Ok(self.places().map(|place| packed[place]).collect())
    }

    /// Where each real value lies, in PyTorch's order.
    fn places(self) -> impl Iterator<Item = usize> {
        let (pixels, lanes) = (self.height * self.width, self.lanes());
        let planes = (0..self.images).flat_map(move |image| {
            (0..self.channels).map(move |channel| image * pixels * lanes + channel)
        });
        planes.flat_map(move |first| (0..pixels).map(move |pixel| (first + pixel * lanes) as usize))
    }
}

/// Maps as a kernel's argument. It is `View` in `arguments.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct View<S> {
    pub quads: S,
    pub extent: Extent,
}

pub type MapsIn<'a> = View<In<'a>>;
pub type MapsOut<'a> = View<Out<'a>>;

/// A batch of maps, or of their gradients.
pub struct Maps {
    pub buffer: Buffer,
    pub extent: Extent,
}

impl Maps {
    pub fn new(machine: &mut impl Machine, batch: usize, shape: Shape) -> Result<Maps> {
        let extent = Extent::new(batch, shape)?;
        Ok(Maps { buffer: Buffer::zeros::<u8>(machine, extent.bytes())?, extent })
    }

    pub fn quads(&self) -> u32 {
        self.extent.quads()
    }

    pub fn read(&self) -> MapsIn<'_> {
        View { quads: self.buffer.read(), extent: self.extent }
    }

    pub fn write(&mut self) -> MapsOut<'_> {
        View { quads: self.buffer.write(), extent: self.extent }
    }
}
