//! The layout of every array: `[image][row][column][channel]`, with the channels padded.
//!
//! Invariant: the padding holds zeros, in maps, weights, gradients and moments alike. Each kernel
//! makes zeros of zeros, so padded channels compute along with the others and change nothing.

use half::bf16;
use swarmtune_shared::images::Shape;

use super::machine::Machine;
use super::memory::{Buffer, In, Out};
use crate::error::{Error, Result};

/// Channels are padded to a multiple of this, which tensor cores need at every precision.
pub const LANES: u32 = 8;

/// The channels that one item of a kernel takes.
pub type Pack = [f32; LANES as usize];

/// A size as kernels, cuDNN and cuBLAS take it: it also fits an `i32`.
pub fn word(size: usize) -> Result<u32> {
    let refuse = |_| Error::Device("a layer is too large for a GPU; use a smaller batch".into());
    i32::try_from(size).map(i32::cast_unsigned).map_err(refuse)
}

/// How a number is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Element {
    #[default]
    F32,
    Bf16,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Element::F32 => size_of::<f32>(),
            Element::Bf16 => size_of::<bf16>(),
        }
    }

    /// Rounds to the nearest, with ties to even, as the kernels do.
    pub fn encode(self, values: &[f32]) -> Vec<u8> {
        match self {
            Element::F32 => bytemuck::cast_slice(values).to_vec(),
            Element::Bf16 => values.iter().flat_map(|&v| bf16::from_f32(v).to_ne_bytes()).collect(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Element::F32 => bytes.as_chunks().0.iter().map(|&b| f32::from_ne_bytes(b)).collect(),
            Element::Bf16 => {
                bytes.as_chunks().0.iter().map(|&b| bf16::from_ne_bytes(b).to_f32()).collect()
            }
        }
    }
}

/// What a kernel divides by with a multiplication and a shift: Granlund and Montgomery's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Divisor {
    pub value: u32,
    magic: u32,
    shift: u32,
}

impl Divisor {
    /// `value` is a [`word`], and not 0.
    pub fn new(value: u32) -> Divisor {
        let shift = value.next_power_of_two().ilog2();
        Divisor { value, magic: (1_u64 << (31 + shift)).div_ceil(value.into()) as u32, shift }
    }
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
    /// The packs of a pixel.
    pub depth: u32,
    pub element: Element,
    divisors: [Divisor; 3],
}

impl Extent {
    /// Refuses an array whose values, padding included, cannot be counted in a [`word`].
    pub fn new(images: usize, shape: Shape, element: Element) -> Result<Extent> {
        let lanes = shape.channels.next_multiple_of(LANES as usize);
        word([images, shape.height, shape.width].into_iter().fold(lanes, usize::saturating_mul))?;
        let (height, width, depth) =
            (word(shape.height)?, word(shape.width)?, word(lanes)? / LANES);
        Ok(Extent {
            images: word(images)?,
            height,
            width,
            channels: word(shape.channels)?,
            depth,
            element,
            divisors: [height, width, depth].map(Divisor::new),
        })
    }

    pub fn with_images(self, images: u32) -> Extent {
        Extent { images, ..self }
    }

    /// One number for each of these maps.
    #[cfg(feature = "cuda")]
    pub fn of_one_pixel(self) -> Extent {
        let divisors = [1, 1, self.depth].map(Divisor::new);
        Extent { images: 1, height: 1, width: 1, divisors, ..self }
    }

    /// The channels, padding included.
    pub fn lanes(self) -> u32 {
        LANES * self.depth
    }

    /// The pixels of all images.
    pub fn pixels(self) -> u32 {
        self.images * self.height * self.width
    }

    pub fn packs(self) -> u32 {
        self.pixels() * self.depth
    }

    /// The numbers, padding included.
    pub fn values(self) -> usize {
        (LANES * self.packs()) as usize
    }

    pub fn bytes(self) -> usize {
        self.values() * self.element.bytes()
    }

    /// Where the numbers of one channel of one image lie, in reading order.
    pub fn plane(self, image: u32, channel: u32) -> impl DoubleEndedIterator<Item = usize> {
        let (pixels, lanes) = (self.height * self.width, self.lanes());
        (0..pixels).map(move |pixel| ((image * pixels + pixel) * lanes + channel) as usize)
    }

    /// Where each real value lies, in PyTorch's order: `[image][channel][row][column]`.
    pub fn places(self) -> impl Iterator<Item = usize> {
        let image = move |image| (0..self.channels).flat_map(move |at| self.plane(image, at));
        (0..self.images).flat_map(image)
    }

    /// Puts `values` in their `places`, with zeros between.
    pub fn spread(self, places: impl Iterator<Item = usize>, values: &[f32]) -> Vec<f32> {
        let (mut packed, mut count) = (vec![0.0; self.values()], 0);
        places.for_each(|place| {
            packed[place] = values[count];
            count += 1;
        });
        assert_eq!(count, values.len());
        packed
    }
}

/// Maps as a kernel's argument. It is `View` in `arguments.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct View<S> {
    pub memory: S,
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
    pub fn new(machine: &mut impl Machine, extent: Extent) -> Result<Maps> {
        Ok(Maps { buffer: Buffer::zeros::<u8>(machine, extent.bytes())?, extent })
    }

    pub fn packs(&self) -> u32 {
        self.extent.packs()
    }

    pub fn read(&self) -> MapsIn<'_> {
        View { memory: self.buffer.read(), extent: self.extent }
    }

    pub fn write(&mut self) -> MapsOut<'_> {
        View { memory: self.buffer.write(), extent: self.extent }
    }

    /// Sets them from `[image][channel][row][column]`.
    pub fn set(&mut self, machine: &mut impl Machine, values: &[f32]) -> Result<()> {
        let packed = self.extent.spread(self.extent.places(), values);
        self.buffer.upload(machine, &self.extent.element.encode(&packed))
    }

    /// Gets them as `[image][channel][row][column]`.
    pub fn get(&self, machine: &mut impl Machine) -> Result<Vec<f32>> {
        let bytes = self.buffer.download(machine, self.extent.bytes())?;
        let packed = self.extent.element.decode(&bytes);
        Ok(self.extent.places().map(|place| packed[place]).collect())
    }
}

#[cfg(test)]
mod tests {
    use swarmtune_shared::random::Seed;

    use super::*;

    #[test]
    fn a_divisor_gives_the_exact_quotient_of_any_word() {
        const LAST: u32 = i32::MAX as u32;
        let mut random = Seed(0).stream();
        let drawn = (0..2000).map(|round| 1 + random.below(LAST as usize >> (round % 31)) as u32);
        for value in (1..300).chain([LAST]).chain(drawn) {
            let Divisor { magic, shift, .. } = Divisor::new(value);
            // The error is largest just below the last multiple.
            for number in [0, value - 1, value, LAST / value * value - 1, LAST] {
                let quotient = (u64::from(2 * number) * u64::from(magic)) >> 32 >> shift;
                assert_eq!(quotient, u64::from(number / value), "{number} / {value}");
            }
        }
    }
}
