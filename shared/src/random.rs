//! Randomness that can be replayed.
//!
//! Invariant: a seed gives the same draws in every release and on every machine. So the draws are
//! made here from ChaCha's raw words, and not by `rand`'s distributions, which may change.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng as _, SeedableRng as _};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The root of a tree of independent random streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Seed(pub u64);

impl Seed {
    /// The seed for the `index`th use of `purpose`, such as `("epoch", 3)`.
    #[must_use]
    pub fn derive(self, purpose: &str, index: u64) -> Seed {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.0.to_le_bytes()).update(&index.to_le_bytes());
        let mut word = [0; 8];
        hasher.update(purpose.as_bytes()).finalize_xof().fill(&mut word);
        Seed(u64::from_le_bytes(word))
    }

    /// The stream of draws that this seed starts.
    pub fn stream(self) -> Random {
        Random(ChaCha8Rng::seed_from_u64(self.0))
    }
}

/// A stream of draws. It serialises with its place in the stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Random(ChaCha8Rng);

impl Random {
    /// A uniform draw from [0, 1).
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A uniform draw from `min` up to `max`.
    pub fn between(&mut self, min: f64, max: f64) -> f64 {
        min + (max - min) * self.unit()
    }

    /// A normal draw with mean 0 and deviation 1: Box and Muller's method, on `libm`, which gives
    /// the same bits on every system.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.unit())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.unit())
    }

    /// A uniform draw from `0..count`. The bias is below `count / 2^64`.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.0.next_u64()) * count as u128) >> 64) as usize
    }

    /// Puts `items` in a uniformly random order, by Fisher and Yates's method.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
