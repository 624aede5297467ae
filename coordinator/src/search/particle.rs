//! One member of a swarm, whatever the algorithm calls it.

use serde::{Deserialize, Serialize};
use swarmtune_shared::random::Random;
use swarmtune_shared::space::{Position, Space};

/// A position with the fitness found there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    /// Where.
    pub position: Position,
    /// Lower is better.
    pub fitness: f64,
}

/// The last position that a bat, nest or firefly accepted. Its next move starts there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Seat {
    pub position: Position,
    pub fitness: Option<f64>,
}

impl Seat {
    /// Its fitness, with a failure below all others.
    pub fn rank(&self) -> f64 {
        self.fitness.unwrap_or(f64::INFINITY)
    }
}

/// One member of a swarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Particle {
    /// Where it is evaluated in this generation.
    pub position: Position,
    /// Its last step, before the walls of the space cut it short.
    pub velocity: Position,
    /// The best place that it has been, unless all its candidates failed.
    pub best: Option<Scored>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) seat: Option<Seat>,
}

impl Particle {
    pub(super) fn drawn(space: &Space, random: &mut Random) -> Particle {
        let position = space.draw(random);
        Particle { velocity: position.zeros_like(), position, best: None, seat: None }
    }

    /// Starts afresh at a random place, and keeps only its best.
    pub(super) fn redraw(&mut self, space: &Space, random: &mut Random) {
        *self = Particle { best: self.best.take(), ..Particle::drawn(space, random) };
    }

    /// Takes the lengths of `reference`: Sun et al.'s gBest-reference. A new layer is at rest.
    pub(super) fn reshape(&mut self, reference: &Position, space: &Space) {
        self.position = space.align(&self.position, reference);
        if let Some(seat) = &mut self.seat {
            seat.position = space.align(&seat.position, reference);
        }
        for (layers, wanted) in self.velocity.0.iter_mut().zip(&reference.0) {
            layers.resize(wanted.len(), vec![0.0; wanted.first().map_or(0, Vec::len)]);
        }
    }

    /// Where its next move starts.
    pub(super) fn origin(&self) -> &Position {
        self.seat.as_ref().map_or(&self.position, |seat| &seat.position)
    }

    pub(super) fn rank(&self) -> f64 {
        self.seat.as_ref().map_or(f64::INFINITY, Seat::rank)
    }

    /// Moves from its origin by one step for each number. A step is limited to the width of its
    /// range, and the position to the range itself.
    pub(super) fn advance(&mut self, steps: Vec<f64>, space: &Space) {
        self.position = self.origin().clone();
        let limited = steps.into_iter().zip(space.axes(&self.position));
        let numbers = self.position.numbers_mut().zip(self.velocity.numbers_mut());
        for ((x, v), (step, axis)) in numbers.zip(limited) {
            *v = step.clamp(-axis.width(), axis.width());
            *x = (*x + *v).clamp(axis.min, axis.max);
        }
    }

    /// For each number, the way from its origin to `target`, once that is aligned to it.
    pub(super) fn way_to(&self, target: &Position, space: &Space) -> Vec<f64> {
        let (origin, target) = (self.origin(), space.align(target, self.origin()));
        target.numbers().zip(origin.numbers()).map(|(to, from)| to - from).collect()
    }
}
