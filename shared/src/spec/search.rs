//! `[search]`: the algorithm, its settings and its budget.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `[search]`. Each algorithm reads its own table, and ignores the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// How particles move.
    pub algorithm: Algorithm,
    /// Particles in a swarm.
    pub population: usize,
    /// Rounds of evaluation, the random first one included.
    pub generations: usize,
    /// Whose lengths count when two positions are compared.
    pub reference: Reference,
    /// `[search.pso]`
    pub pso: Pso,
    /// `[search.bat]`
    pub bat: Bat,
    /// `[search.cuckoo]`
    pub cuckoo: Cuckoo,
    /// `[search.firefly]`
    pub firefly: Firefly,
}

impl Search {
    /// This with the tables that its algorithm ignores taken from `other`.
    pub(crate) fn with_unused_tables_of(&self, other: &Search) -> Search {
        let source = |algorithm| if self.algorithm == algorithm { self } else { other };
        Search {
            pso: source(Algorithm::Pso).pso,
            bat: source(Algorithm::Bat).bat,
            cuckoo: source(Algorithm::Cuckoo).cuckoo,
            firefly: source(Algorithm::Firefly).firefly,
            ..*self
        }
    }
}

/// How particles move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// Particle swarm optimisation.
    Pso,
    /// The bat algorithm.
    Bat,
    /// Cuckoo search.
    Cuckoo,
    /// The firefly algorithm.
    Firefly,
    /// Every candidate is drawn afresh.
    Random,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Whose lengths count when two positions are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reference {
    /// Those of the particle that moves.
    X,
    /// Those of the swarm's best, which every particle takes on.
    Gbest,
}

/// `[search.pso]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pso {
    /// The share of its velocity that a particle keeps.
    pub inertia: f64,
    /// The pull of its own best.
    pub cognitive: f64,
    /// The pull of the swarm's best.
    pub social: f64,
}

/// `[search.bat]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bat {
    /// The weakest pull of the best.
    pub f_min: f64,
    /// The strongest.
    pub f_max: f64,
    /// The chance that a bat settles at a place that is no worse.
    pub loudness: f64,
    /// The chance that it follows its velocity, and does not try a place beside the best.
    pub pulse_rate: f64,
}

/// `[search.cuckoo]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cuckoo {
    /// The exponent of the Lévy steps. A lower one makes long steps more common.
    pub beta: f64,
    /// The share of the nests that are rebuilt in each generation.
    pub abandon: f64,
    /// The scale of the steps.
    pub alpha: f64,
}

/// `[search.firefly]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Firefly {
    /// How fast attraction fades with distance.
    pub gamma: f64,
    /// The attraction at no distance.
    pub beta0: f64,
    /// The width of the random step, as a share of each range.
    pub alpha: f64,
}
