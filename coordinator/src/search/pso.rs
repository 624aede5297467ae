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

use super::{Dice, Particle};

/// Moves `particle`. If it has no best of its own yet, only the swarm's pulls it.
pub(super) fn step(
    particle: &mut Particle,
    best: &Position,
    space: &Space,
    pso: Pso,
    dice: &mut impl Dice,
) {
    let (r1, r2) = (dice.unit(), dice.unit());
    let own_best = particle.best.as_ref().map_or(&particle.position, |own| &own.position);
    let pulls = particle.way_to(best, space).into_iter().zip(particle.way_to(own_best, space));
    let steps = particle.velocity.numbers().zip(pulls).map(|(v, (to_swarms, to_own))| {
        pso.inertia * v + pso.social * r1 * to_swarms + pso.cognitive * r2 * to_own
    });
    particle.advance(steps.collect(), space);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Scored;
    use crate::search::example::{layers, script, space};

    const WORKED: Pso = Pso { inertia: 0.5, cognitive: 2.0, social: 2.0 };

    fn particle() -> Particle {
        Particle {
            position: layers(&[[3.0, 40.0], [5.0, 80.0]]),
            velocity: layers(&[[0.5, -4.0], [0.0, 10.0]]),
            best: Some(Scored { position: layers(&[[2.0, 50.0], [4.0, 70.0]]), fitness: 1.0 }),
            seat: None,
        }
    }

    fn moved(mut particle: Particle, best: &Position, pso: Pso) -> Particle {
        step(&mut particle, best, &space(), pso, &mut script([0.25, 0.5]));
        particle
    }

    #[test]
    fn a_shorter_best_is_padded_with_zeros() {
        let particle = moved(particle(), &layers(&[[4.0, 60.0]]), WORKED);
        assert_eq!(particle.velocity, layers(&[[-0.25, 18.0], [-3.0, -45.0]]));
        assert_eq!(particle.position, layers(&[[2.75, 58.0], [2.0, 35.0]]));
    }

    #[test]
    fn a_longer_best_is_cut_and_the_particle_stops_at_the_wall() {
        let best = layers(&[[4.0, 60.0], [5.0, 100.0], [2.0, 20.0]]);
        let particle = moved(particle(), &best, Pso { inertia: 1.0, cognitive: 1.0, social: 4.0 });
        // v + (g - x) + (p - x) / 2: 0.5 + 1 - 0.5, -4 + 20 + 5, 0 + 0 - 0.5, 10 + 20 - 5.
        assert_eq!(particle.velocity, layers(&[[1.0, 21.0], [-0.5, 25.0]]));
        assert_eq!(particle.position, layers(&[[4.0, 61.0], [4.5, 100.0]]));
    }

    #[test]
    fn under_gbest_reference_the_particle_grows_to_the_bests_length() {
        let (mut particle, best) = (particle(), layers(&[[4.0, 60.0], [5.0, 80.0], [3.0, 90.0]]));
        particle.reshape(&best, &space());
        // The third layer starts at rest at zero, as its own best does, and goes half way to g.
        let expected = layers(&[[2.75, 58.0], [4.0, 75.0], [2.0, 45.0]]);
        assert_eq!(moved(particle, &best, WORKED).position, expected);
    }
}
