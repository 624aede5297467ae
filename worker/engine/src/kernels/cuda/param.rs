//! An array of weights with its solver's moments.

use super::machine::Machine;
use super::maps::{Element, Extent};
use super::memory::{Buffer, In};
use crate::error::Result;
use crate::kernels::Part;
use crate::solver::Rule;

/// Where the numbers of an array lie.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Its element is that which products read. The array itself is always in `f32`.
    pub extent: Extent,
    /// The images of `extent` that are real. A filter's others make the padding of its output.
    pub images: u32,
    /// Whether PyTorch has the transpose of this filter, turned by half a circle.
    pub mirrored: bool,
}

impl Layout {
    /// Where each real value lies, in PyTorch's order.
    fn places(self) -> Box<dyn Iterator<Item = usize>> {
        let Layout { extent, images, mirrored } = self;
        if !mirrored {
            return Box::new(extent.with_images(images).places());
        }
        let channel = move |at| (0..images).flat_map(move |image| extent.plane(image, at).rev());
        Box::new((0..extent.channels).flat_map(channel))
    }
}

/// A clone names the same memory.
#[derive(Clone)]
pub struct Param {
    pub value: Buffer,
    /// Those that the rule does not keep are empty.
    pub moments: [Buffer; 2],
    /// The value in bfloat16, if products read it so.
    pub rounded: Buffer,
    pub layout: Layout,
    pub rule: Option<Rule>,
}

impl Param {
    pub fn new(machine: &mut impl Machine, layout: Layout, rule: Option<Rule>) -> Result<Param> {
        let extent = layout.extent;
        let rounded = if extent.element == Element::Bf16 { extent.bytes() } else { 0 };
        let rounded = Buffer::zeros::<u8>(machine, rounded)?;
        let mut zeros = || Buffer::zeros::<f32>(machine, extent.values());
        let mut moments = <[Buffer; 2]>::default();
        for moment in moments.iter_mut().take(rule.map_or(0, Rule::moments)) {
            *moment = zeros()?;
        }
        Ok(Param { value: zeros()?, moments, rounded, layout, rule })
    }

    /// The value as a product reads it.
    pub fn operand(&self) -> In<'_> {
        match self.layout.extent.element {
            Element::F32 => self.value.read(),
            Element::Bf16 => self.rounded.read(),
        }
    }

    pub fn set(&mut self, machine: &mut impl Machine, part: Part, values: &[f32]) -> Result<()> {
        let extent = self.layout.extent;
        let packed = extent.spread(self.layout.places(), values);
        if part == Part::Value && extent.element == Element::Bf16 {
            self.rounded.upload(machine, &extent.element.encode(&packed))?;
        }
        self.part(part).clone().upload(machine, &packed)
    }

    pub fn get(&self, machine: &mut impl Machine, part: Part) -> Result<Vec<f32>> {
        let packed = self.part(part).download(machine, self.layout.extent.values())?;
        Ok(self.layout.places().map(|place| packed[place]).collect())
    }

    fn part(&self, part: Part) -> &Buffer {
        match part {
            Part::Value => &self.value,
            Part::Moment(which) => &self.moments[which],
        }
    }
}
