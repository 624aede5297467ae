//! Turns a plan's solver into the coefficients that kernels apply.

use swarmtune_shared::plan::{Plan, Solver};

/// How slowly Adam's mean of the gradient moves.
pub const BETA1: f64 = 0.9;
/// How slowly Adam's mean of the squared gradient moves.
pub const BETA2: f64 = 0.999;
/// What Adam adds to its divisor.
pub const EPSILON: f64 = 1e-8;

/// How one array of weights `w` moves, given `g = gradient + decay·w` and the step's [`Cue`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// `m ← β₁·m + (1 − β₁)·g`, `v ← β₂·v + (1 − β₂)·g²`, `w ← w − rate·m / (√v·correction + ε)`.
    Adam {
        /// The pull toward zero.
        decay: f32,
    },
    /// `h ← momentum·h + boost·rate·g`, `w ← w − h`.
    Sgd {
        /// The pull toward zero.
        decay: f32,
        /// The share of the last change that is kept.
        momentum: f32,
        /// This array's multiple of the learning rate.
        boost: f32,
    },
}

impl Rule {
    /// The rule for weights whose loss has the term `l2·Σw²`.
    pub fn for_weights(solver: Solver, l2: f64) -> Rule {
        Rule::new(solver, l2, 1.0)
    }

    /// The rule for biases, which learn twice as fast in Caffe.
    pub fn for_biases(solver: Solver) -> Rule {
        Rule::new(solver, 0.0, 2.0)
    }

    fn new(solver: Solver, l2: f64, boost: f32) -> Rule {
        match solver {
            Solver::Adam { .. } => Rule::Adam { decay: (2.0 * l2) as f32 },
            Solver::Sgd { momentum, weight_decay, .. } => {
                let decay = (2.0 * l2 + weight_decay) as f32;
                Rule::Sgd { decay, momentum: momentum as f32, boost }
            }
        }
    }

    /// How many numbers the rule keeps for each weight: `m` and `v`, or `h`.
    pub fn moments(self) -> usize {
        match self {
            Rule::Adam { .. } => 2,
            Rule::Sgd { .. } => 1,
        }
    }
}

/// The numbers that change from one step to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Cue {
    /// The scheduled learning rate. Adam's is divided by `1 − β₁ᵗ`.
    pub rate: f32,
    /// Adam's `1 / √(1 − β₂ᵗ)`.
    pub correction: f32,
    /// Selects the dropout masks.
    pub key: u32,
}

impl Cue {
    /// The cue of `step`, counting from 0.
    pub fn new(plan: &Plan, step: u64) -> Cue {
        let warmth = |beta: f64| 1.0 - beta.powf((step + 1) as f64);
        let (rate, schedule, correction) = match plan.solver {
            Solver::Adam { rate, schedule } => {
                (rate / warmth(BETA1), schedule, warmth(BETA2).sqrt().recip())
            }
            Solver::Sgd { rate, schedule, .. } => (rate, schedule, 1.0),
        };
        Cue {
            rate: (rate * schedule.factor(step, plan.steps)) as f32,
            correction: correction as f32,
            key: plan.seed.derive("dropout", step).0 as u32,
        }
    }
}
