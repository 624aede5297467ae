//! A setting that is either fixed or searched, and how a particle's number becomes its value.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::space::Axis;

/// A range to search. A fixed value is a range whose ends meet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Setting {
    /// The lowest value.
    pub min: f64,
    /// The highest value.
    pub max: f64,
    /// Values are rounded to multiples of this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<f64>,
    /// What particles move in.
    pub scale: Scale,
}

/// What particles move in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// The value itself.
    #[default]
    Linear,
    /// Its logarithm.
    Log,
}

impl Setting {
    pub(super) fn between(min: f64, max: f64) -> Setting {
        Setting { min, max, step: None, scale: Scale::Linear }
    }

    /// Whether there is nothing to search.
    pub fn is_fixed(self) -> bool {
        self.min == self.max
    }

    /// The range that a particle's number has.
    pub fn axis(self) -> Axis {
        match self.scale {
            Scale::Linear => Axis { min: self.min, max: self.max, absent: 0.0 },
            // Zero has no logarithm, so an absent layer counts as the lowest value.
            Scale::Log => {
                let min = libm::log(self.min);
                Axis { min, max: libm::log(self.max), absent: min }
            }
        }
    }

    /// The value that a particle's `number` stands for.
    pub fn decode(self, number: f64) -> f64 {
        let value = match self.scale {
            Scale::Linear => number,
            Scale::Log => libm::exp(number),
        };
        let rounded = self.step.filter(|_| !self.is_fixed()).map_or(value, |step| {
            let (first, last) = self.multiples(step);
            tidy((value / step).round().clamp(first, last) * step)
        });
        // Adding zero turns -0 into 0, which would otherwise be a candidate of its own.
        rounded.clamp(self.min, self.max) + 0.0
    }

    /// Every value of a setting that counts something.
    pub fn counts(self) -> Vec<usize> {
        let step = self.step.filter(|_| !self.is_fixed()).map_or(1, |step| step as usize);
        (self.min as usize..=self.max as usize).filter(|count| count % step == 0).collect()
    }

    /// The first and last multiple of `step` in the range, in steps.
    pub(super) fn multiples(self, step: f64) -> (f64, f64) {
        (tidy(self.min / step).ceil(), tidy(self.max / step).floor())
    }
}

/// Drops the rounding error of one product or quotient, so that 57 × 0.01 is 0.57.
fn tidy(value: f64) -> f64 {
    format!("{value:.13e}").parse().expect("a printed float parses")
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_fixed() {
            return write!(f, "{}", self.min);
        }
        write!(f, "{} to {}", self.min, self.max)?;
        if let Some(step) = self.step.filter(|&step| step != 1.0) {
            write!(f, " in steps of {step}")?;
        }
        f.write_str(if self.scale == Scale::Log { ", on a log scale" } else { "" })
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LongForm {
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub step: Option<f64>,
    pub scale: Option<Scale>,
    pub value: Option<f64>,
}

impl LongForm {
    pub fn setting<E: de::Error>(self) -> Result<Setting, E> {
        match self {
            LongForm { min: Some(min), max: Some(max), step, scale, value: None } => {
                Ok(Setting { min, max, step, scale: scale.unwrap_or_default() })
            }
            LongForm { min: None, max: None, step: None, scale: None, value: Some(value) } => {
                Ok(Setting::between(value, value))
            }
            _ => Err(de::Error::custom("give both `min` and `max`, or `value` alone")),
        }
    }
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Setting, D::Error> {
        from.deserialize_any(AnyForm)
    }
}

pub(super) struct AnyForm;

impl<'de> Visitor<'de> for AnyForm {
    type Value = Setting;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, `[min, max]`, `{ min, max, step, scale }` or `{ value }`")
    }

    fn visit_f64<E>(self, value: f64) -> Result<Setting, E> {
        Ok(Setting::between(value, value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Setting, E> {
        self.visit_f64(value as f64)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Setting, A::Error> {
        match (items.next_element()?, items.next_element()?, items.next_element::<IgnoredAny>()?) {
            (Some(min), Some(max), None) => Ok(Setting::between(min, max)),
            _ => Err(de::Error::custom("a range is two numbers, `[min, max]`")),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Setting, A::Error> {
        LongForm::deserialize(de::value::MapAccessDeserializer::new(keys))?.setting()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stepped(min: f64, max: f64, step: f64) -> Setting {
        Setting { step: Some(step), ..Setting::between(min, max) }
    }

    #[test]
    fn numbers_round_to_the_decimal_that_a_user_would_type() {
        for hundredths in 0..=100 {
            let typed: f64 =
                format!("{}.{:02}", hundredths / 100, hundredths % 100).parse().unwrap();
            assert_eq!(stepped(0.0, 1.0, 0.01).decode(typed + 0.004), typed);
        }
        assert_eq!(stepped(0.0001, 0.01, 0.0001).decode(0.002_86), 0.0029);
        assert!(stepped(-1.0, 1.0, 0.5).decode(-0.1).is_sign_positive());
    }

    #[test]
    fn rounding_stays_on_the_multiples_inside_the_range() {
        let maps = stepped(17.0, 103.0, 8.0);
        assert_eq!([17.0, 59.9, 103.0].map(|number| maps.decode(number)), [24.0, 56.0, 96.0]);
        assert_eq!(stepped(1.0, 6.0, 2.0).counts(), [2, 4, 6]);
    }

    #[test]
    fn a_fixed_value_is_not_rounded() {
        assert_eq!(stepped(0.125, 0.125, 0.01).decode(0.125), 0.125);
    }

    #[test]
    fn the_middle_of_a_log_scale_is_the_geometric_mean() {
        let setting = Setting { scale: Scale::Log, ..Setting::between(1e-6, 1e-2) };
        let axis = setting.axis();
        assert!((setting.decode((axis.min + axis.max) / 2.0) - 1e-4).abs() < 1e-16);
        assert!((setting.decode(axis.absent) - 1e-6).abs() < 1e-18);
    }
}
