//! The move of particle swarm optimisation, for particles of different lengths.
//!
//! Sun, Xue, Zhang and Yen, "A Particle Swarm Optimization-based Flexible Convolutional
//! Auto-Encoder for Image Classification":
//!
//! `v ← w·v + c1·r1·(g − x) + c2·r2·(p − x)`, then `x ← x + v`,
//!
//! where the swarm's best `g` and the particle's own best `p` are first aligned to `x`.

use swarmtune_shared::space::{Position, Space};
use swarmtune_shared::spec::Pso;

use super::Particle;

/// `r1` and `r2`: uniform draws, made once for each particle and move.
#[derive(Clone, Copy, Debug)]
pub(super) struct Draws {
    pub social: f64,
    pub cognitive: f64,
}

/// Moves `particle`. A best that does not exist yet exerts no pull.
pub(super) fn step(
    particle: &mut Particle,
    swarm_best: Option<&Position>,
    space: &Space,
    weights: Pso,
    draws: Draws,
) {
    let Particle { position, velocity, best } = particle;
    let aligned = |best: Option<&Position>| space.align(best.unwrap_or(position), position);
    let (swarm_best, own_best) = (aligned(swarm_best), aligned(best.as_ref().map(|b| &b.position)));
    let targets = swarm_best.numbers().zip(own_best.numbers()).zip(space.axes(position));
    for ((x, v), ((g, p), axis)) in position.numbers_mut().zip(velocity.numbers_mut()).zip(targets)
    {
        let inertia = weights.inertia * *v;
        let social = weights.social * draws.social * (g - *x);
        let cognitive = weights.cognitive * draws.cognitive * (p - *x);
        *v = (inertia + social + cognitive).clamp(-axis.width(), axis.width());
        *x = (*x + *v).clamp(axis.min, axis.max);
    }
}

#[cfg(test)]
mod tests {
    use swarmtune_shared::space::{Axis, Section};

    use super::*;
    use crate::search::Scored;

    fn layers(layers: &[[f64; 2]]) -> Position {
        Position(vec![layers.iter().map(|layer| layer.to_vec()).collect()])
    }

    /// Moves the particle of the worked example in `docs/methods.md` toward `swarm_best`.
    fn moved(swarm_best: &[[f64; 2]], weights: Pso) -> Particle {
        let axes = [(2.0, 5.0), (20.0, 100.0)].map(|(min, max)| Axis { min, max, absent: 0.0 });
        let space = Space(vec![Section { lengths: vec![1, 2, 3], axes: axes.to_vec() }]);
        let mut particle = Particle {
            position: layers(&[[3.0, 40.0], [5.0, 80.0]]),
            velocity: layers(&[[0.5, -4.0], [0.0, 10.0]]),
            best: Some(Scored { position: layers(&[[2.0, 50.0], [4.0, 70.0]]), fitness: 1.0 }),
        };
        let draws = Draws { social: 0.25, cognitive: 0.5 };
        step(&mut particle, Some(&layers(swarm_best)), &space, weights, draws);
        particle
    }

    #[test]
    fn a_shorter_best_is_padded_with_zeros() {
        let particle = moved(&[[4.0, 60.0]], Pso { inertia: 0.5, cognitive: 2.0, social: 2.0 });
        assert_eq!(particle.velocity, layers(&[[-0.25, 18.0], [-3.0, -45.0]]));
        assert_eq!(particle.position, layers(&[[2.75, 58.0], [2.0, 35.0]]));
    }

    #[test]
    fn a_longer_best_is_cut_and_the_particle_stops_at_the_wall() {
        let best = [[4.0, 60.0], [5.0, 100.0], [2.0, 20.0]];
        let particle = moved(&best, Pso { inertia: 1.0, cognitive: 1.0, social: 4.0 });
        // v + (g - x) + (p - x) / 2: 0.5 + 1 - 0.5, -4 + 20 + 5, 0 + 0 - 0.5, 10 + 20 - 5.
        assert_eq!(particle.velocity, layers(&[[1.0, 21.0], [-0.5, 25.0]]));
        assert_eq!(particle.position, layers(&[[4.0, 61.0], [4.5, 100.0]]));
    }
}
