//! How each objective lays its settings out as a position, and reads them back as a candidate.

use crate::candidate::{Candidate, Point, Rate};
use crate::network::{Block, ConvSpec, PoolSpec};
use crate::space::{Position, Section, Space};
use crate::spec::{Objective, Setting};

impl Objective<'_> {
    /// Where this objective's particles move.
    pub fn space(self) -> Space {
        let section = |lengths, settings: &[Setting]| Section {
            lengths,
            axes: settings.iter().map(|setting| setting.axis()).collect(),
        };
        Space(match self {
            Objective::Fcae(fcae) => vec![
                section(fcae.conv_layers.counts(), &[fcae.kernel, fcae.maps, fcae.l2]),
                section(fcae.pool_layers.counts(), &[fcae.pool_size]),
            ],
            Objective::Dropout(dropout) => vec![section(vec![1], &[dropout.rate])],
            Objective::Function(function) => {
                vec![section(vec![1], &vec![function.x; function.dimensions])]
            }
        })
    }

    /// The candidate that a position in [`Objective::space`] stands for.
    pub fn decode(self, Position(sections): &Position) -> Candidate {
        match self {
            Objective::Fcae(fcae) => {
                let conv = sections[0].iter().map(|layer| ConvSpec {
                    kernel: fcae.kernel.decode(layer[0]) as usize,
                    maps: fcae.maps.decode(layer[1]) as usize,
                    l2: fcae.l2.decode(layer[2]),
                });
                let pool = sections[1]
                    .iter()
                    .map(|layer| PoolSpec { size: fcae.pool_size.decode(layer[0]) as usize });
                Candidate::Block(Block { conv: conv.collect(), pool: pool.collect() })
            }
            Objective::Dropout(dropout) => {
                Candidate::Rate(Rate { rate: dropout.rate.decode(sections[0][0][0]) })
            }
            Objective::Function(function) => {
                let x = sections[0][0].iter().map(|&number| function.x.decode(number));
                Candidate::Point(Point { x: x.collect() })
            }
        }
    }
}
