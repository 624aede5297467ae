//! One setting of `[program.params]`: the ways to write it, and the type that it gets.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Number, Value};

use super::{Scale, Setting};
use crate::program::{brief, printable};

/// Settings by their user's names. They are sorted, so their order in the file decides nothing.
pub type Params = BTreeMap<String, Param>;

/// One setting of a program.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Param {
    /// A range of real numbers.
    Real(Setting),
    /// A range of whole numbers.
    Integer(Setting),
    /// One of several values.
    Categorical {
        /// The values. The first counts as the lowest.
        choices: Vec<Value>,
    },
    /// A value that is passed on as it is.
    Fixed {
        /// The value.
        value: Value,
    },
    /// A list of like layers.
    List {
        /// How many it has.
        length: Setting,
        /// The settings of each.
        each: Params,
    },
}

impl Param {
    /// Its value, given what a particle's next number stands for in a range. A fixed value takes no
    /// number, and a list, whose layers have numbers of their own, has no value here.
    pub(crate) fn read(&self, next: &mut dyn FnMut(Setting) -> f64) -> Option<Value> {
        Some(match self {
            Param::Real(range) => next(*range).into(),
            Param::Integer(range) => (next(*range) as i64).into(),
            // Each choice has a stretch of equal width, and an absent layer's 0 is in the first.
            Param::Categorical { choices } => {
                let place = next(Setting::between(0.0, choices.len() as f64));
                choices[(place as usize).min(choices.len() - 1)].clone()
            }
            Param::Fixed { value } => value.clone(),
            Param::List { .. } => return None,
        })
    }

    fn kind(&self) -> Kind {
        match self {
            Param::Real(_) => Kind::Real,
            Param::Integer(_) => Kind::Integer,
            Param::Categorical { .. } => Kind::Categorical,
            Param::Fixed { .. } => Kind::Fixed,
            Param::List { .. } => Kind::List,
        }
    }
}

/// Its type, then the values that it can take.
impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reached = |range: &Setting| match (range.step, range.axis()) {
            (None, _) => *range,
            (_, axis) => {
                Setting { min: range.decode(axis.min), max: range.decode(axis.max), ..*range }
            }
        };
        match self {
            Param::Real(range) => write!(f, "real: {}", reached(range)),
            Param::Integer(range) => write!(f, "integer: {}", reached(range)),
            Param::Categorical { choices } => {
                write!(f, "categorical: {}", Vec::from_iter(choices.iter().map(brief)).join(", "))
            }
            Param::Fixed { value } => write!(f, "fixed: {}", printable(value)),
            Param::List { length, .. } => write!(f, "list of layers: {}", reached(length)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Real,
    Integer,
    Categorical,
    Fixed,
    List,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongForm {
    min: Option<Number>,
    max: Option<Number>,
    step: Option<f64>,
    scale: Option<Scale>,
    choices: Option<Vec<Value>>,
    value: Option<Value>,
    length: Option<Setting>,
    each: Option<Params>,
    #[serde(rename = "type")]
    kind: Option<Kind>,
}

impl LongForm {
    fn param(mut self) -> Result<Param, &'static str> {
        const FORMS: &str =
            "give `min` and `max`, or `choices`, or `value`, or `length` and `each`, and no more";
        let kind = self.kind.take();
        let param = if let Some(value) = self.value.take() {
            Param::Fixed { value }
        } else if let Some(choices) = self.choices.take() {
            Param::Categorical { choices }
        } else if self.each.is_some() || self.length.is_some() {
            let (length, each) = self.length.take().zip(self.each.take()).ok_or(FORMS)?;
            Param::List { length, each }
        } else {
            let (min, max) = self.min.take().zip(self.max.take()).ok_or(FORMS)?;
            let (step, scale) = (self.step.take(), self.scale.take().unwrap_or_default());
            let looks_whole =
                !min.is_f64() && !max.is_f64() && step.is_none_or(|step| step.fract() == 0.0);
            let (min, max) = min.as_f64().zip(max.as_f64()).ok_or(FORMS)?;
            match kind.map_or(looks_whole, |kind| kind == Kind::Integer) {
                true => Param::Integer(Setting { min, max, step: step.or(Some(1.0)), scale }),
                false => Param::Real(Setting { min, max, step, scale }),
            }
        };
        if self != LongForm::default() {
            Err(FORMS)
        } else if kind.is_some_and(|kind| kind != param.kind()) {
            Err("its `type` does not go with its other keys")
        } else {
            Ok(param)
        }
    }
}

impl<'de> Deserialize<'de> for Param {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Param, D::Error> {
        from.deserialize_any(AnyForm)
    }
}

struct AnyForm;

impl<'de> Visitor<'de> for AnyForm {
    type Value = Param;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, `[min, max]` or a table")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Param, E> {
        Ok(Param::Fixed { value: value.into() })
    }

    fn visit_i64<E>(self, value: i64) -> Result<Param, E> {
        Ok(Param::Fixed { value: value.into() })
    }

    fn visit_f64<E>(self, value: f64) -> Result<Param, E> {
        Ok(Param::Fixed { value: value.into() })
    }

    fn visit_str<E>(self, value: &str) -> Result<Param, E> {
        Ok(Param::Fixed { value: value.into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Param, A::Error> {
        match <[Value; 2]>::try_from(Vec::deserialize(SeqAccessDeserializer::new(items))?) {
            Ok([Value::Number(min), Value::Number(max)]) => {
                LongForm { min: Some(min), max: Some(max), ..LongForm::default() }.param()
            }
            _ => Err("a range is two finite numbers, `[min, max]`; write `{ choices = […] }` to \
                      search among values, or `{ value = […] }` to pass a list as it is"),
        }
        .map_err(de::Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Param, A::Error> {
        LongForm::deserialize(MapAccessDeserializer::new(keys))?.param().map_err(de::Error::custom)
    }
}
