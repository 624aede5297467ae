//! Where particles move. One kind of position serves architectures, rates and test functions.

use serde::{Deserialize, Serialize};

use crate::random::Random;

/// A few real numbers: the settings of one layer.
pub type Layer = Vec<f64>;

/// A point in a [`Space`], or a velocity: a list of sections, each a list of layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position(pub Vec<Vec<Layer>>);

impl Position {
    /// Every number, in order.
    pub fn numbers(&self) -> impl Iterator<Item = f64> + '_ {
        self.0.iter().flatten().flatten().copied()
    }

    /// Every number, in order, to change in place.
    pub fn numbers_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        self.0.iter_mut().flatten().flatten()
    }

    /// Zeros in this position's shape.
    #[must_use]
    pub fn zeros_like(&self) -> Position {
        let mut zeros = self.clone();
        zeros.numbers_mut().for_each(|number| *number = 0.0);
        zeros
    }
}

/// The range of one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// The lowest value.
    pub min: f64,
    /// The highest value.
    pub max: f64,
    /// What the number counts as in a layer that a position does not have.
    pub absent: f64,
}

impl Axis {
    /// The distance from end to end.
    pub fn width(self) -> f64 {
        self.max - self.min
    }
}

/// A run of like layers, such as an auto-encoder's convolutions.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    /// The numbers of layers that a particle can be born with.
    pub lengths: Vec<usize>,
    /// The range of each number in a layer.
    pub axes: Vec<Axis>,
}

/// All the positions that a search may visit.
#[derive(Clone, Debug, PartialEq)]
pub struct Space(pub Vec<Section>);

impl Space {
    /// Draws each section's length, then each of its numbers, uniformly.
    pub fn draw(&self, random: &mut Random) -> Position {
        let sections = self.0.iter().map(|section| {
            let length = section.lengths[random.below(section.lengths.len())];
            let mut layer = || section.axes.iter().map(|a| random.between(a.min, a.max)).collect();
            (0..length).map(|_| layer()).collect()
        });
        Position(sections.collect())
    }

    /// The axis of each of `position`'s numbers, in order.
    pub fn axes(&self, position: &Position) -> Vec<Axis> {
        let sections = self.0.iter().zip(&position.0);
        sections.flat_map(|(section, layers)| section.axes.repeat(layers.len())).collect()
    }

    /// `other` in the shape of `reference`: each section cut at its tail, or padded there with
    /// absent layers. With a particle as the reference, this is Sun et al.'s x-reference.
    pub fn align(&self, other: &Position, reference: &Position) -> Position {
        let mut aligned = other.clone();
        for ((layers, wanted), section) in aligned.0.iter_mut().zip(&reference.0).zip(&self.0) {
            layers.resize_with(wanted.len(), || section.axes.iter().map(|a| a.absent).collect());
        }
        aligned
    }

    /// How many numbers the longest position has.
    pub fn most_numbers(&self) -> usize {
        self.0.iter().map(|s| s.lengths.iter().max().unwrap_or(&0) * s.axes.len()).sum()
    }
}
