//! The space and the particle of the worked example in `docs/methods.md`, for tests of moves.

use swarmtune_shared::space::{Axis, Position, Section, Space};

use super::{Dice, Particle, Seat};

/// Layers of a filter side from 2 to 5, and of 20 to 100 maps.
pub fn space() -> Space {
    let axes = [(2.0, 5.0), (20.0, 100.0)].map(|(min, max)| Axis { min, max, absent: 0.0 });
    Space(vec![Section { lengths: vec![1, 2, 3], axes: axes.to_vec() }])
}

pub fn layers(layers: &[[f64; 2]]) -> Position {
    Position(vec![layers.iter().map(|layer| layer.to_vec()).collect()])
}

/// A particle at rest that has accepted `at`, with this fitness.
pub fn seated(at: &[[f64; 2]], fitness: Option<f64>) -> Particle {
    let position = layers(at);
    let seat = Some(Seat { position: position.clone(), fitness });
    // Its last proposal, which it turned down, must play no part.
    Particle { position: position.zeros_like(), velocity: position.zeros_like(), best: None, seat }
}

/// Gives these draws in order, whichever kind is asked for.
pub struct Script<const N: usize>(pub std::array::IntoIter<f64, N>);

pub fn script<const N: usize>(draws: [f64; N]) -> Script<N> {
    Script(draws.into_iter())
}

impl<const N: usize> Dice for Script<N> {
    fn unit(&mut self) -> f64 {
        self.0.next().expect("the script has enough draws")
    }

    fn normal(&mut self) -> f64 {
        self.unit()
    }
}

#[track_caller]
pub fn assert_near(found: &Position, expected: &[[f64; 2]]) {
    let expected = layers(expected);
    let is_near = found.numbers().zip(expected.numbers()).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near && found.zeros_like() == expected.zeros_like(), "{found:?}");
}
