//! A position's decoded settings: what users see as `params`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::Architecture;
use crate::text::four_digits;

/// Something to train, or to evaluate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Candidate {
    /// An auto-encoder's architecture.
    Architecture(Architecture),
    /// A dropout rate.
    Rate(Rate),
    /// A test function's coordinates.
    Point(Point),
    /// A program's settings, by their user's names. JSON alone cannot always tell these from the
    /// other kinds, so a reader that knows the objective builds this variant itself.
    Params(serde_json::Map<String, serde_json::Value>),
}

/// A candidate of the dropout search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    /// The share of units dropped.
    pub rate: f64,
    /// The solver's rate, where the spec does not fix it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning_rate: Option<f64>,
    /// The solver's momentum, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub momentum: Option<f64>,
    /// The solver's weight decay, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_decay: Option<f64>,
}

impl Rate {
    /// The settings that it has, by name.
    pub fn settings(self) -> impl Iterator<Item = (&'static str, f64)> {
        let all = [
            ("rate", Some(self.rate)),
            ("learning_rate", self.learning_rate),
            ("momentum", self.momentum),
            ("weight_decay", self.weight_decay),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

/// A candidate for a test function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Point {
    /// The coordinates.
    pub x: Vec<f64>,
}

/// A short form for people, with one line for each layer of an architecture.
impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Candidate::Architecture(architecture) => architecture.fmt(f),
            Candidate::Params(params) => f.write_str(&crate::program::outline(params)),
            Candidate::Rate(rate) => {
                let settings =
                    rate.settings().map(|(name, value)| format!("{name} {}", four_digits(value)));
                f.write_str(&settings.collect::<Vec<_>>().join(", "))
            }
            Candidate::Point(Point { x }) => {
                const SHOWN: usize = 6;
                let shown: Vec<_> = x.iter().take(SHOWN).map(|x| format!("{x:.4}")).collect();
                write!(f, "({}{})", shown.join(", "), if x.len() > SHOWN { ", …" } else { "" })
            }
        }
    }
}
