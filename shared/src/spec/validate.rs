//! What makes a spec, or a candidate given by hand, fit to run. The limits are set far above real
//! use, and keep a typing slip from filling the database or a machine's memory.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::Deserialize;

use super::{
    Algorithm, Dropout, Fcae, Mistake, Objective, Scale, Search, Setting, Spec, TestFunction,
};
use crate::candidate::{Candidate, Point, Rate};
use crate::network::Block;
use crate::plan::Schedule;

type Checked = Result<(), Mistake>;

const CONV_LAYERS: RangeInclusive<f64> = 1.0..=64.0;
const KERNEL: RangeInclusive<f64> = 1.0..=15.0;
const MAPS: RangeInclusive<f64> = 1.0..=4096.0;
const POOL_LAYERS: RangeInclusive<f64> = 1.0..=8.0;
const POOL_SIZE: RangeInclusive<f64> = 1.0..=8.0;
const SHARE: RangeInclusive<f64> = 0.0..=1.0;
const COEFFICIENT: RangeInclusive<f64> = 0.0..=1000.0;
const BATCH: RangeInclusive<usize> = 1..=65_536;
const EPOCHS: RangeInclusive<u64> = 1..=100_000;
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
            let key = if self.function.is_some() { "function" } else { "dropout" };
            let message = "a spec needs exactly one of `[fcae]`, `[dropout]` and `[function]`";
            return Err(Mistake { key: key.into(), message: message.into() });
        }
        within("runs", self.runs, 1..=1000)?;
        match (self.objective(), &self.data) {
            (Objective::Fcae(fcae), Some(_)) => check_fcae(fcae)?,
            (Objective::Dropout(dropout), Some(_)) => check_dropout(dropout)?,
            (Objective::Function(function), None) => check_function(function)?,
            (Objective::Function(_), Some(_)) => {
                return Err(Mistake::new("data", "has no use with `[function]`; remove it"));
            }
            (_, None) => {
                return Err(Mistake::new("data", "is missing; add `[data]` with the set's `name`"));
            }
        }
        self.check_search()?;
        self.check_final()
    }

    fn check_search(&self) -> Checked {
        let search = &self.search;
        let numbers = self.objective().space().most_numbers();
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

    fn check_final(&self) -> Checked {
        let last = &self.final_training;
        within("final.repeats", last.repeats, 0..=100)?;
        if self.function.is_some() && last.repeats > 0 {
            return Err(Mistake::new("final.repeats", "must be 0: `[function]` trains nothing"));
        }
        for (key, given) in
            [("final.epochs", last.epochs.is_some()), ("final.schedule", last.schedule.is_some())]
        {
            match (given, self.fcae.is_some()) {
                (true, false) => return Err(Mistake::new(key, "applies to `[fcae]` only")),
                (false, true) => return Err(Mistake::new(key, "is missing")),
                _ => {}
            }
        }
        last.epochs.map_or(Ok(()), |epochs| within("final.epochs", epochs, EPOCHS))?;
        if last.schedule == Some(Schedule::Inverse) {
            return Err(Mistake::new("final.schedule", "must be \"cosine\" or \"constant\""));
        }
        if last.baselines.len() > 20 {
            return Err(Mistake::new("final.baselines", "may list at most 20 candidates"));
        }
        self.baselines().map(drop)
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
        let part = |name: &str| format!("{key}.{name}");
        match self.objective() {
            Objective::Fcae(_) => {
                let block = Block::deserialize(params).map_err(unfit)?;
                check_block(key, &block).map(|()| Candidate::Block(block))
            }
            Objective::Dropout(_) => {
                let rate = Rate::deserialize(params).map_err(unfit)?;
                within(&part("rate"), rate.rate, SHARE).map(|()| Candidate::Rate(rate))
            }
            Objective::Function(TestFunction { dimensions, .. }) => {
                let point = Point::deserialize(params).map_err(unfit)?;
                if point.x.len() != *dimensions {
                    return Err(Mistake::new(
                        &part("x"),
                        format_args!("needs {dimensions} numbers"),
                    ));
                }
                Ok(Candidate::Point(point))
            }
        }
    }
}

fn check_fcae(fcae: &Fcae) -> Checked {
    within("fcae.blocks", fcae.blocks, 1..=1)?;
    length("fcae.conv_layers", fcae.conv_layers, CONV_LAYERS)?;
    count("fcae.kernel", fcae.kernel, KERNEL)?;
    count("fcae.maps", fcae.maps, MAPS)?;
    setting("fcae.l2", fcae.l2, COEFFICIENT)?;
    length("fcae.pool_layers", fcae.pool_layers, POOL_LAYERS)?;
    count("fcae.pool_size", fcae.pool_size, POOL_SIZE)?;
    within("fcae.epochs", fcae.epochs, EPOCHS)?;
    within("fcae.batch", fcae.batch, BATCH)?;
    learning_rate("fcae.learning_rate", fcae.learning_rate)
}

fn check_block(key: &str, block: &Block) -> Checked {
    for (name, layers, limits) in
        [("conv", block.conv.len(), CONV_LAYERS), ("pool", block.pool.len(), POOL_LAYERS)]
    {
        if !limits.contains(&(layers as f64)) {
            let complaint = format!("needs {} to {} layers", limits.start(), limits.end());
            return Err(Mistake::new(&format!("{key}.{name}"), complaint));
        }
    }
    for (i, conv) in block.conv.iter().enumerate() {
        within(&format!("{key}.conv[{i}].kernel"), conv.kernel as f64, KERNEL)?;
        within(&format!("{key}.conv[{i}].maps"), conv.maps as f64, MAPS)?;
        within(&format!("{key}.conv[{i}].l2"), conv.l2, COEFFICIENT)?;
    }
    let mut pools = block.pool.iter().enumerate();
    pools.try_for_each(|(i, p)| within(&format!("{key}.pool[{i}].size"), p.size as f64, POOL_SIZE))
}

fn check_dropout(dropout: &Dropout) -> Checked {
    setting("dropout.rate", dropout.rate, SHARE)?;
    within("dropout.steps", dropout.steps, 1..=1_000_000_000)?;
    within("dropout.batch", dropout.batch, BATCH)?;
    learning_rate("dropout.learning_rate", dropout.learning_rate)?;
    within("dropout.momentum", dropout.momentum, SHARE)?;
    within("dropout.weight_decay", dropout.weight_decay, COEFFICIENT)
}

fn check_function(function: &TestFunction) -> Checked {
    let fewest = if function.name == crate::function::Function::Rosenbrock { 2 } else { 1 };
    within("function.dimensions", function.dimensions, fewest..=1000)?;
    if function.delay.as_secs() > 24 * 3600 {
        return Err(Mistake::new("function.delay", "must be a day at most"));
    }
    setting("function.x", function.x, -1e12..=1e12)
}

fn within<T: PartialOrd + Display>(key: &str, value: T, limits: RangeInclusive<T>) -> Checked {
    let complaint = match (limits.start(), limits.end()) {
        _ if limits.contains(&value) => return Ok(()),
        (min, max) if min == max => format!("is {value}, but must be {min}"),
        (min, max) => format!("is {value}, but must be from {min} to {max}"),
    };
    Err(Mistake::new(key, complaint))
}

fn learning_rate(key: &str, rate: f64) -> Checked {
    if rate <= 0.0 {
        return Err(Mistake::new(key, format_args!("is {rate}, but must be above 0")));
    }
    within(key, rate, COEFFICIENT)
}

fn setting(key: &str, setting: Setting, limits: RangeInclusive<f64>) -> Checked {
    let Setting { min, max, step, scale } = setting;
    within(key, min, limits.clone())?;
    within(key, max, limits)?;
    let too_coarse = |step| {
        let (first, last) = setting.multiples(step);
        !setting.is_fixed() && first >= last
    };
    let complaint = match step {
        _ if min > max => {
            format!("is an empty range, from {min} down to {max}; write [{max}, {min}]")
        }
        _ if scale == Scale::Log && min <= 0.0 => {
            format!("starts at {min}, but a log scale must start above 0")
        }
        Some(step) if !(1e-12..=1e12).contains(&step) => {
            format!("has a step of {step}, but a step must be from 1e-12 to 1e12")
        }
        Some(step) if too_coarse(step) => format!(
            "is rounded to multiples of {step}, which leaves nothing to search from {min} to {max}; \
             write `{{ min = {min}, max = {max}, step = … }}` with a smaller step"
        ),
        _ => return Ok(()),
    };
    Err(Mistake::new(key, complaint))
}

fn count(key: &str, count: Setting, limits: RangeInclusive<f64>) -> Checked {
    if [count.min, count.max, count.step.unwrap_or(1.0)].iter().any(|value| value.fract() != 0.0) {
        return Err(Mistake::new(key, "takes whole numbers only"));
    }
    setting(key, count, limits)
}

fn length(key: &str, length: Setting, limits: RangeInclusive<f64>) -> Checked {
    if length.scale == Scale::Log {
        return Err(Mistake::new(key, "is drawn uniformly, so it cannot have a log scale"));
    }
    count(key, length, limits)
}
