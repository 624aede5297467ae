//! What makes a spec, or a candidate given by hand, fit to run.

use serde::Deserialize;

use super::fcae::check_architecture;
use super::limits::{COEFFICIENT, Checked, SHARE, setting, within};
use super::{Algorithm, Mistake, Objective, Search, Spec, TestFunction};
use crate::candidate::{Candidate, Point, Rate};
use crate::network::Architecture;

/// A generation is moved, and queued, in memory and in one transaction.
const MAX_NUMBERS_IN_A_SWARM: usize = 1_000_000;
/// Every run has a generation in the queue at once, and `status` counts them all.
const MAX_PARTICLES: usize = 200_000;

impl Spec {
    /// The first mistake in this spec, as far as that can be told without its data.
    pub(crate) fn validate(&self) -> Checked {
        let name = &self.name;
        if name.trim().is_empty() || name.chars().count() > 100 || name.contains(char::is_control) {
            return Err(Mistake::new("name", "must be 1 to 100 characters on one line"));
        }
        if self.objectives().count() != 1 {
            let key = match (&self.program, &self.function) {
                (Some(_), _) => "program",
                (_, Some(_)) => "function",
                _ => "dropout",
            };
            let message =
                "a spec needs exactly one of `[fcae]`, `[dropout]`, `[function]` and `[program]`";
            return Err(Mistake { key: key.into(), message: message.into() });
        }
        within("runs", self.runs, 1..=1000)?;
        match (self.objective(), &self.data) {
            (Objective::Fcae(fcae), Some(_)) => fcae.check()?,
            (Objective::Dropout(dropout), Some(_)) => dropout.check()?,
            (Objective::Function(function), None) => check_function(function)?,
            (Objective::Program(program), None) => program.check()?,
            (Objective::Program(_), Some(_)) => {
                return Err(Mistake::new(
                    "data",
                    "has no use with `[program]`, which reads its own",
                ));
            }
            (Objective::Function(_), Some(_)) => {
                return Err(Mistake::new("data", "has no use with `[function]`; remove it"));
            }
            (_, None) => {
                return Err(Mistake::new(
                    "data",
                    "is missing; add `[data]` with a `name` or `path`",
                ));
            }
        }
        self.data.iter().try_for_each(|data| data.check())?;
        self.check_search()?;
        self.final_training.check(self.objective())?;
        self.baselines().map(drop)
    }

    fn check_search(&self) -> Checked {
        let search = &self.search;
        let numbers = self.objective().bulk();
        let most = match search.algorithm {
            // Each firefly is drawn to every brighter one, so a move is quadratic.
            Algorithm::Firefly => (100 * MAX_NUMBERS_IN_A_SWARM / numbers).isqrt().min(2000),
            _ => (MAX_NUMBERS_IN_A_SWARM / numbers).min(100_000),
        };
        within("search.population", search.population, 1..=most)?;
        if self.runs * search.population > MAX_PARTICLES {
            return Err(Mistake::new(
                "runs",
                format_args!("times the population is over {MAX_PARTICLES}"),
            ));
        }
        within("search.generations", search.generations, 1..=1_000_000)?;
        let Search { pso, bat, cuckoo, firefly, .. } = search;
        let settings = [
            ("pso.inertia", pso.inertia, 0.0..=10.0),
            ("pso.cognitive", pso.cognitive, 0.0..=10.0),
            ("pso.social", pso.social, 0.0..=10.0),
            ("bat.f_max", bat.f_max, 0.0..=10.0),
            ("bat.f_min", bat.f_min, 0.0..=bat.f_max),
            ("bat.loudness", bat.loudness, SHARE),
            ("bat.pulse_rate", bat.pulse_rate, SHARE),
            ("cuckoo.beta", cuckoo.beta, 0.5..=1.99),
            ("cuckoo.abandon", cuckoo.abandon, SHARE),
            ("cuckoo.alpha", cuckoo.alpha, 0.0..=10.0),
            ("firefly.gamma", firefly.gamma, COEFFICIENT),
            // Above 2, each pull would overshoot by more than the gap that it closes.
            ("firefly.beta0", firefly.beta0, 0.0..=2.0),
            ("firefly.alpha", firefly.alpha, 0.0..=2.0),
        ];
        let check = |(key, value, limits)| within(&format!("search.{key}"), value, limits);
        settings.into_iter().try_for_each(check)
    }

    /// The candidates under `[final] baselines`.
    pub(crate) fn baselines(&self) -> Result<Vec<Candidate>, Mistake> {
        let listed = self.final_training.baselines.iter().enumerate();
        listed.map(|(i, params)| self.candidate(&format!("final.baselines[{i}]"), params)).collect()
    }

    /// Reads `params`, known to its user as `key`, as a candidate of this spec's objective. It may
    /// lie outside the ranges that are searched.
    pub fn candidate(&self, key: &str, params: &serde_json::Value) -> Result<Candidate, Mistake> {
        let unfit = |error| Mistake::new(key, format_args!("does not fit the objective: {error}"));
        match self.objective() {
            Objective::Fcae(_) => {
                let given = Architecture::deserialize(params).map_err(unfit)?;
                check_architecture(key, &given).map(|()| Candidate::Architecture(given))
            }
            Objective::Dropout(dropout) => {
                let rate = Rate::deserialize(params).map_err(unfit)?;
                dropout.check_candidate(key, rate).map(|()| Candidate::Rate(rate))
            }
            Objective::Program(program) => {
                super::program::candidate(key, &program.params, params).map(Candidate::Params)
            }
            Objective::Function(TestFunction { dimensions, .. }) => {
                let point = Point::deserialize(params).map_err(unfit)?;
                if point.x.len() != *dimensions {
                    return Err(Mistake::new(
                        &format!("{key}.x"),
                        format_args!("needs {dimensions} numbers"),
                    ));
                }
                Ok(Candidate::Point(point))
            }
        }
    }
}

fn check_function(function: &TestFunction) -> Checked {
    let fewest = if function.name == crate::function::Function::Rosenbrock { 2 } else { 1 };
    within("function.dimensions", function.dimensions, fewest..=1000)?;
    if function.delay.as_secs() > 24 * 3600 {
        return Err(Mistake::new("function.delay", "must be a day at most"));
    }
    setting("function.x", function.x, -1e12..=1e12)
}
