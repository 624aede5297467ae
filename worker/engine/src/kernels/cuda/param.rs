//! An array of weights with its solver's moments, and the solver's step.

use super::launches::{Adam, Sgd, Step, Weights};
use super::machine::Machine;
use super::maps::Extent;
use super::memory::{Buffer, In};
use crate::error::Result;
use crate::kernels::Part;
use crate::solver::{BETA1, BETA2, EPSILON, Rule};

pub struct Param {
    pub value: Buffer,
    /// Those that the rule does not keep are empty.
    moments: [Buffer; 2],
    extent: Extent,
    /// The images of `extent` that are real. A filter's others make the padding of its output.
    images: u32,
    rule: Option<Rule>,
}

impl Param {
    pub fn new(
        machine: &mut impl Machine,
        extent: Extent,
        images: u32,
        rule: Option<Rule>,
    ) -> Result<Param> {
        let mut zeros = || Buffer::zeros::<u8>(machine, extent.bytes());
        let mut moments = <[Buffer; 2]>::default();
        for moment in moments.iter_mut().take(rule.map_or(0, Rule::moments)) {
            *moment = zeros()?;
        }
        Ok(Param { value: zeros()?, moments, extent, images, rule })
    }

    pub fn set(&mut self, machine: &mut impl Machine, part: Part, values: &[f32]) -> Result<()> {
        let real = self.real();
        let buffer = match part {
            Part::Value => &mut self.value,
            Part::Moment(which) => &mut self.moments[which],
        };
        real.upload(machine, buffer, values)
    }

    pub fn get(&self, machine: &mut impl Machine, part: Part) -> Result<Vec<f32>> {
        let buffer = match part {
            Part::Value => &self.value,
            Part::Moment(which) => &self.moments[which],
        };
        self.real().download(machine, buffer)
    }

    /// Takes one step. `gradient` is one or more arrays like this one, to be added up.
    pub fn learn(&mut self, machine: &mut impl Machine, gradient: In, step: Step) -> Result<()> {
        let (items, value, [first, second]) =
            (self.extent.quads(), self.value.write(), self.moments.each_mut().map(Buffer::write));
        match self.rule {
            None => Ok(()),
            Some(Rule::Adam { decay }) => {
                let kernel = Adam {
                    weights: Weights { gradient, value, step, decay },
                    mean: first,
                    square: second,
                    mean_share: (1.0 - BETA1) as f32,
                    square_share: (1.0 - BETA2) as f32,
                    epsilon: EPSILON as f32,
                };
                machine.launch(items, kernel)
            }
            Some(Rule::Sgd { decay, momentum, boost }) => {
                let weights = Weights { gradient, value, step, decay };
                machine.launch(items, Sgd { weights, history: first, momentum, boost })
            }
        }
    }

    fn real(&self) -> Extent {
        Extent { images: self.images, ..self.extent }
    }
}
