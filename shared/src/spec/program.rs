//! `[program]`: the settings of a model that the user's own program trains, and their limits.

use std::ops::RangeInclusive;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value};

use super::limits::{Checked, count, length, setting};
use super::{Goal, Mistake, Param, Params};
use crate::program::{CommandLine, printable};

/// Whole numbers in this range pass through a position exactly.
const NUMBER: RangeInclusive<f64> = -1e12..=1e12;
const LAYERS: RangeInclusive<f64> = 0.0..=1000.0;
/// The most bytes of JSON in a command and a candidate together.
const MAX_CALL_BYTES: usize = 64 << 10;
const MAX_GRACE: Duration = Duration::from_secs(3600);

/// `[program]`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// What is started for each trial.
    #[serde(deserialize_with = "words")]
    pub command: CommandLine,
    /// Where it runs, unless its worker says otherwise. It is relative to the spec's file, and is
    /// made absolute when that is read.
    pub workdir: String,
    /// Which way its fitness improves.
    pub goal: Goal,
    /// How long an attempt may take.
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
    /// How long it has, after SIGTERM, to save its work.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub grace: Duration,
    /// What it is given.
    pub params: Params,
}

fn words<'de, D: Deserializer<'de>>(from: D) -> Result<CommandLine, D::Error> {
    let form = "write a list of strings, as in [\"python3\", \"train.py\"]; no shell splits it";
    CommandLine::deserialize(from).map_err(|_| de::Error::custom(form))
}

impl Program {
    pub(super) fn check(&self) -> Checked {
        let refuse = |key: &str, complaint| Err(Mistake::new(&format!("program.{key}"), complaint));
        let CommandLine(words) = &self.command;
        if words.first().is_none_or(String::is_empty) {
            return refuse("command", "must start with the name of a program");
        } else if words.iter().any(|word| word.contains('\0')) {
            return refuse("command", "cannot hold a NUL character");
        } else if self.workdir.contains(char::is_control) || self.workdir.len() > 4096 {
            return refuse("workdir", "must be a path of up to 4,096 bytes, on one line");
        } else if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return refuse("timeout", "must be above zero; leave it out for no limit");
        } else if self.grace > MAX_GRACE {
            return refuse("grace", "must be an hour at most");
        }
        check_params("program.params", &self.params, true)?;
        if self.most_bytes() > MAX_CALL_BYTES {
            let complaint =
                format!("can be over {} KiB, with the command and as JSON", MAX_CALL_BYTES >> 10);
            return refuse("params", &complaint);
        }
        Ok(())
    }

    /// An upper estimate of the JSON of its command and its longest candidate.
    pub(crate) fn most_bytes(&self) -> usize {
        serde_json::json!(self.command).to_string().len() + most_bytes(&self.params)
    }

    /// Its lists of layers, in the order of their sections in a position.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&String, Vec<usize>, &Params)> {
        self.params.iter().filter_map(|(name, param)| match param {
            Param::List { length, each } => Some((name, length.counts(), each)),
            _ => None,
        })
    }

    /// Each setting's name and type, with the settings of a list's layers below it.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, param) in &self.params {
            lines.push((name.clone(), param));
            if let Param::List { each, .. } = param {
                lines.extend(each.iter().map(|(name, param)| (format!("  {name}"), param)));
            }
        }
        let width = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        lines.into_iter().map(|(name, param)| format!("{name:<width$}  {param}")).collect()
    }
}

fn most_bytes(params: &Params) -> usize {
    const NUMBER_BYTES: usize = 24;
    let bytes = |value: &Value| value.to_string().len();
    let of_value = |param: &Param| match param {
        Param::Real(_) | Param::Integer(_) => NUMBER_BYTES,
        Param::Categorical { choices } => choices.iter().map(bytes).max().unwrap_or(0),
        Param::Fixed { value } => bytes(value),
        Param::List { length, each } => length.max as usize * (most_bytes(each) + 3),
    };
    params.iter().map(|(name, param)| name.len() + 4 + of_value(param)).sum()
}

fn check_params(table: &str, params: &Params, may_have_lists: bool) -> Checked {
    if params.is_empty() {
        return Err(Mistake::new(table, "needs a setting, such as `units = [16, 512]`"));
    }
    for (name, param) in params {
        if name.is_empty() || name.contains(char::is_control) {
            return Err(Mistake::new(table, "has a name that is empty, or not on one line"));
        }
        let key = format!("{table}.{name}");
        let refuse = |complaint| Err(Mistake::new(&key, complaint));
        match param {
            Param::Real(range) => setting(&key, *range, NUMBER)?,
            Param::Integer(range) => count(&key, *range, NUMBER)?,
            Param::Categorical { choices } if choices.is_empty() => refuse("has no `choices`")?,
            Param::Categorical { choices } if choices.iter().all(is_finite) => {}
            Param::Fixed { value } if is_finite(value) => {}
            Param::Categorical { .. } | Param::Fixed { .. } => {
                refuse("holds a number that is not finite, which JSON cannot carry")?
            }
            Param::List { .. } if !may_have_lists => refuse("cannot be a list within a list")?,
            Param::List { each, .. } if looks_unnamed(each) => {
                refuse("needs names for its layers' settings: `each = { units = [16, 512] }`")?
            }
            Param::List { length: layers, each } => {
                length(&format!("{key}.length"), *layers, LAYERS)?;
                check_params(&format!("{key}.each"), each, false)?;
            }
        }
    }
    Ok(())
}

/// Whether `each` is itself written as one range, which would pass for two fixed settings.
fn looks_unnamed(each: &Params) -> bool {
    ["min", "max"].iter().all(|name| matches!(each.get(*name), Some(Param::Fixed { .. })))
}

/// TOML has no null, so a null was `nan` or `inf`.
fn is_finite(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_finite),
        Value::Object(named) => named.values().all(is_finite),
        other => !other.is_null(),
    }
}

/// Reads `given`, known to its user as `key`, as values for `params`. Fixed ones may be left out.
pub(super) fn candidate(
    key: &str,
    params: &Params,
    given: &Value,
) -> Result<Map<String, Value>, Mistake> {
    let given = given.as_object().ok_or_else(|| Mistake::new(key, "must be an object"))?;
    if let Some(name) = given.keys().find(|name| !params.contains_key(*name)) {
        let known = Vec::from_iter(params.keys().map(String::as_str)).join(", ");
        let name = printable(&name.as_str().into());
        return Err(Mistake::new(key, format_args!("has no setting {name}. It has: {known}")));
    }
    let read = |(name, param): (&String, &Param)| {
        let key = format!("{key}.{name}");
        let value = match (param, given.get(name)) {
            (Param::Fixed { value }, None) => Ok(value.clone()),
            (_, None) => Err("is missing"),
            (Param::Real(_), Some(value)) => {
                value.as_f64().map(Value::from).ok_or("must be a number")
            }
            (Param::Integer(_), Some(value)) if !value.is_i64() => Err("must be a whole number"),
            (Param::List { each, .. }, Some(Value::Array(layers))) => {
                let layer = |(i, layer)| candidate(&format!("{key}[{i}]"), each, layer);
                Ok(layers.iter().enumerate().map(layer).collect::<Result<_, _>>()?)
            }
            (Param::List { .. }, Some(_)) => Err("must be a list of layers"),
            (_, Some(value)) => Ok(value.clone()),
        };
        Ok((name.clone(), value.map_err(|complaint| Mistake::new(&key, complaint))?))
    };
    params.iter().map(read).collect()
}
