//! Checks that a number or a range lies within its limits. Those are set far above real use, and
//! keep a typing slip from filling the database or a machine's memory.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{Mistake, Scale, Setting};

pub(super) type Checked = Result<(), Mistake>;

pub(super) const SHARE: RangeInclusive<f64> = 0.0..=1.0;
pub(super) const COEFFICIENT: RangeInclusive<f64> = 0.0..=1000.0;
pub(super) const BATCH: RangeInclusive<usize> = 1..=65_536;
pub(super) const EPOCHS: RangeInclusive<u64> = 1..=100_000;

pub(super) fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    limits: RangeInclusive<T>,
) -> Checked {
    let complaint = match (limits.start(), limits.end()) {
        _ if limits.contains(&value) => return Ok(()),
        (min, max) if min == max => format!("is {value}, but must be {min}"),
        (min, max) => format!("is {value}, but must be from {min} to {max}"),
    };
    Err(Mistake::new(key, complaint))
}

pub(super) fn learning_rate(key: &str, rate: f64) -> Checked {
    if rate <= 0.0 {
        return Err(Mistake::new(key, format_args!("is {rate}, but must be above 0")));
    }
    within(key, rate, COEFFICIENT)
}

pub(super) fn setting(key: &str, setting: Setting, limits: RangeInclusive<f64>) -> Checked {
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

pub(super) fn count(key: &str, count: Setting, limits: RangeInclusive<f64>) -> Checked {
    if [count.min, count.max, count.step.unwrap_or(1.0)].iter().any(|value| value.fract() != 0.0) {
        return Err(Mistake::new(key, "takes whole numbers only"));
    }
    setting(key, count, limits)
}

pub(super) fn length(key: &str, length: Setting, limits: RangeInclusive<f64>) -> Checked {
    if length.scale == Scale::Log {
        return Err(Mistake::new(key, "is drawn uniformly, so it cannot have a log scale"));
    }
    count(key, length, limits)
}
