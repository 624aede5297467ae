//! How each objective lays its settings out as a position, and reads them back as a candidate.
//!
//! Invariant: a layer's numbers are those that its reader asks for, in that order. Stored swarms
//! hold them, so a setting that is added takes a number only where a spec searches it.

use serde_json::{Map, Value};

use crate::candidate::{Candidate, Point, Rate};
use crate::network::{Architecture, Block, ConvSpec, PoolSpec, Size};
use crate::space::{Position, Section, Space};
use crate::spec::{Dropout, Fcae, Objective, Params, Setting, Sides, TestFunction};

/// Gives a setting's value, from the layer's next number.
type Next<'a> = &'a mut dyn FnMut(Setting) -> f64;

impl Objective<'_> {
    /// Where this objective's particles move.
    pub fn space(self) -> Space {
        Space(match self {
            Objective::Fcae(fcae) => vec![
                section(fcae.conv_layers.counts(), |next| conv(fcae, next)),
                section(fcae.pool_layers.counts(), |next| pool(fcae, next)),
            ],
            Objective::Dropout(dropout) => vec![section(vec![1], |next| rate(dropout, next))],
            Objective::Function(function) => vec![section(vec![1], |next| point(function, next))],
            // The settings outside its lists make a first section, of one layer.
            Objective::Program(program) => {
                let lists = program.lists().map(|(_, lengths, each)| (lengths, each));
                let sections = [(vec![1], &program.params)].into_iter().chain(lists);
                sections.map(|(lengths, each)| section(lengths, |next| named(each, next))).collect()
            }
        })
    }

    /// The room that a candidate can take, counted in numbers. It is at least 1.
    pub fn bulk(self) -> usize {
        const BYTES_OF_A_NUMBER: usize = 32;
        let text = if let Objective::Program(program) = self { program.most_bytes() } else { 0 };
        self.space().most_numbers().max(text.div_ceil(BYTES_OF_A_NUMBER))
    }

    /// The candidate that a position in [`Objective::space`] stands for. An architecture's is the
    /// block that goes on top of those `below`.
    pub fn decode(self, Position(sections): &Position, below: &[Block]) -> Candidate {
        match self {
            Objective::Fcae(fcae) => {
                let conv = sections[0].iter().map(|layer| read(layer, |next| conv(fcae, next)));
                let pool = sections[1].iter().map(|layer| read(layer, |next| pool(fcae, next)));
                let block = Block { conv: conv.collect(), pool: pool.collect() };
                Candidate::Architecture(Architecture([below, &[block]].concat()))
            }
            Objective::Dropout(dropout) => {
                Candidate::Rate(read(&sections[0][0], |next| rate(dropout, next)))
            }
            Objective::Function(function) => {
                Candidate::Point(read(&sections[0][0], |next| point(function, next)))
            }
            Objective::Program(program) => {
                let mut params = read(&sections[0][0], |next| named(&program.params, next));
                for ((name, _, each), layers) in program.lists().zip(&sections[1..]) {
                    let layers = layers.iter().map(|layer| read(layer, |next| named(each, next)));
                    params.insert(name.clone(), layers.collect());
                }
                params.sort_keys();
                Candidate::Params(params)
            }
        }
    }
}

/// A section with an axis for each number that `reader` asks for.
fn section<T>(lengths: Vec<usize>, reader: impl FnOnce(Next) -> T) -> Section {
    let mut axes = Vec::new();
    reader(&mut |setting| {
        axes.push(setting.axis());
        setting.min
    });
    Section { lengths, axes }
}

fn read<T>(layer: &[f64], reader: impl FnOnce(Next) -> T) -> T {
    let mut numbers = layer.iter();
    reader(&mut |setting| setting.decode(*numbers.next().expect("a position fits its space")))
}

fn if_searched(setting: Setting, next: Next) -> Option<f64> {
    (!setting.is_fixed()).then(|| next(setting))
}

fn size(sides: Sides, next: Next) -> Size {
    match sides {
        Sides::Square(side) => Size::square(next(side) as usize),
        Sides::Oblong { width, height } => {
            Size { width: next(width) as usize, height: next(height) as usize }
        }
    }
}

fn stride(sides: Sides, next: Next) -> Size {
    size(sides, &mut |side| if_searched(side, next).unwrap_or(side.min))
}

fn conv(fcae: &Fcae, next: Next) -> ConvSpec {
    let (kernel, maps, l2) = (size(fcae.kernel, next), next(fcae.maps) as usize, next(fcae.l2));
    let stride = fcae.stride.map_or(Size::square(1), |sides| stride(sides, next));
    ConvSpec { kernel, maps, l2, stride }
}

fn pool(fcae: &Fcae, next: Next) -> PoolSpec {
    let size = size(fcae.pool_size, next);
    PoolSpec { size, stride: fcae.pool_stride.map_or(size, |sides| stride(sides, next)) }
}

fn rate(dropout: &Dropout, next: Next) -> Rate {
    Rate {
        rate: next(dropout.rate),
        learning_rate: if_searched(dropout.learning_rate, next),
        momentum: if_searched(dropout.momentum, next),
        weight_decay: if_searched(dropout.weight_decay, next),
    }
}

fn point(function: &TestFunction, next: Next) -> Point {
    Point { x: (0..function.dimensions).map(|_| next(function.x)).collect() }
}

fn named(params: &Params, next: Next) -> Map<String, Value> {
    params.iter().filter_map(|(name, param)| Some((name.clone(), param.read(next)?))).collect()
}
