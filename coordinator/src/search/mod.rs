//! The search algorithms, as plain state that is asked for positions and told their fitness.
//!
//! Invariant: nothing here does I/O or reads a clock, the random generator is part of the state,
//! and results come in particle order. So a swarm that is saved and restored at any point makes
//! the same moves as one that never stopped.

mod pso;

use serde::{Deserialize, Serialize};
use swarmtune_shared::random::{Random, Seed};
use swarmtune_shared::space::{Position, Space};
use swarmtune_shared::spec::{Algorithm, Search};

/// A position with the fitness found there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    /// Where.
    pub position: Position,
    /// Lower is better.
    pub fitness: f64,
}

/// One member of a swarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Particle {
    /// Where it is.
    pub position: Position,
    /// Its last move, before the walls of the space cut it short.
    pub velocity: Position,
    /// The best place that it has been, unless all its candidates failed.
    pub best: Option<Scored>,
}

impl Particle {
    fn drawn(space: &Space, random: &mut Random, best: Option<Scored>) -> Particle {
        let position = space.draw(random);
        Particle { velocity: position.zeros_like(), position, best }
    }
}

/// The state of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Swarm {
    random: Random,
    particles: Vec<Particle>,
    best: Option<Scored>,
}

impl Swarm {
    /// A swarm that has not been asked yet.
    pub fn new(seed: Seed) -> Swarm {
        Swarm { random: seed.stream(), particles: Vec::new(), best: None }
    }

    /// Makes the next generation: the first at random, each later one by the algorithm's move.
    pub fn ask(&mut self, space: &Space, search: &Search) -> &[Particle] {
        let Swarm { random, particles, best } = self;
        for particle in particles.iter_mut() {
            match search.algorithm {
                Algorithm::Pso => {
                    let draws = pso::Draws { social: random.unit(), cognitive: random.unit() };
                    let swarm_best = best.as_ref().map(|best| &best.position);
                    pso::step(particle, swarm_best, space, search.pso, draws);
                }
                Algorithm::Random => {
                    *particle = Particle::drawn(space, random, particle.best.take())
                }
            }
        }
        particles.resize_with(search.population, || Particle::drawn(space, random, None));
        particles
    }

    /// Takes the fitness of each particle in order, or none for a candidate that failed. Only a
    /// lower fitness replaces a best, so a tie goes to the earlier generation and particle.
    pub fn tell(&mut self, results: &[Option<f64>]) {
        assert_eq!(results.len(), self.particles.len(), "a generation is told whole");
        for (particle, result) in self.particles.iter_mut().zip(results) {
            let Some(fitness) = result.filter(|fitness| fitness.is_finite()) else { continue };
            for best in [&mut particle.best, &mut self.best] {
                if best.as_ref().is_none_or(|best| fitness < best.fitness) {
                    *best = Some(Scored { position: particle.position.clone(), fitness });
                }
            }
        }
    }

    /// The best position ever told.
    pub fn best(&self) -> Option<&Scored> {
        self.best.as_ref()
    }
}
