//! The search algorithms, as plain state that is asked for positions and told their fitness.
//!
//! Invariant: nothing here does I/O or reads a clock, the random generator is part of the state,
//! and results come in particle order. So a swarm that is saved and restored at any point makes
//! the same moves as one that never stopped.

mod bat;
mod cuckoo;
#[cfg(test)]
mod example;
mod firefly;
mod particle;
mod pso;

use serde::{Deserialize, Serialize};
use swarmtune_shared::random::{Random, Seed};
use swarmtune_shared::space::Space;
use swarmtune_shared::spec::{Algorithm, Reference, Search};

use self::particle::Seat;
pub use self::particle::{Particle, Scored};

/// Where a move takes its draws from. Tests script them.
trait Dice {
    /// Uniform on [0, 1).
    fn unit(&mut self) -> f64;
    /// Normal, with mean 0 and deviation 1.
    fn normal(&mut self) -> f64;
}

impl Dice for Random {
    fn unit(&mut self) -> f64 {
        Random::unit(self)
    }

    fn normal(&mut self) -> f64 {
        Random::normal(self)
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

    /// Makes the next generation: by the algorithm's move or, while there is no best to move
    /// toward, at random.
    pub fn ask(&mut self, space: &Space, search: &Search) -> &[Particle] {
        let Swarm { random, particles, best } = self;
        let Some(Scored { position: best, .. }) = best else {
            *particles = (0..search.population).map(|_| Particle::drawn(space, random)).collect();
            return particles;
        };
        if search.reference == Reference::Gbest {
            particles.iter_mut().for_each(|particle| particle.reshape(best, space));
        }
        let each = particles.iter_mut();
        match search.algorithm {
            Algorithm::Pso => each.for_each(|p| pso::step(p, best, space, search.pso, random)),
            Algorithm::Bat => each.for_each(|p| bat::step(p, best, space, search.bat, random)),
            Algorithm::Cuckoo => cuckoo::step(particles, best, space, search.cuckoo, random),
            Algorithm::Firefly => firefly::step(particles, space, search.firefly, random),
            Algorithm::Random => each.for_each(|particle| particle.redraw(space, random)),
        }
        particles
    }

    /// Takes the fitness of each particle in order, or none for a candidate that failed. Only a
    /// lower fitness replaces a best, so a tie goes to the earlier generation and particle.
    pub fn tell(&mut self, results: &[Option<f64>], search: &Search) {
        assert_eq!(results.len(), self.particles.len(), "a generation is told whole");
        for (particle, result) in self.particles.iter_mut().zip(results) {
            let fitness = result.filter(|fitness| fitness.is_finite());
            let tried = Seat { position: particle.position.clone(), fitness };
            for best in [&mut particle.best, &mut self.best] {
                let is_better = |&new: &f64| best.as_ref().is_none_or(|best| new < best.fitness);
                if let Some(fitness) = fitness.filter(is_better) {
                    *best = Some(Scored { position: tried.position.clone(), fitness });
                }
            }
            let settles = match (search.algorithm, &particle.seat) {
                (Algorithm::Pso | Algorithm::Random, _) => false,
                (Algorithm::Firefly, _) | (_, None) => true,
                (Algorithm::Bat, Some(seat)) => {
                    bat::accepts(seat, &tried, search.bat, &mut self.random)
                }
                (Algorithm::Cuckoo, Some(seat)) => tried.rank() < seat.rank(),
            };
            if settles {
                particle.seat = Some(tried);
            }
        }
    }

    /// The best position ever told.
    pub fn best(&self) -> Option<&Scored> {
        self.best.as_ref()
    }
}
