//! The spec: what a user asks for. `docs/spec.md` describes every key.
//!
//! A [`Spec`] has its defaults filled in, so it means the same in every later release. It comes
//! from a file through [`Source`].

mod data;
mod defaults;
mod diff;
mod dropout;
mod fcae;
mod final_training;
mod limits;
mod param;
mod program;
mod schema;
mod search;
mod setting;
mod sides;
mod source;
mod validate;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::data::{Data, Size};
pub use self::diff::differences;
pub use self::dropout::{Dropout, NetworkName};
pub use self::fcae::{Fcae, Fitness};
pub use self::final_training::{Augment, Average, Final};
pub use self::param::{Param, Params};
pub use self::program::Program;
pub use self::schema::json_schema;
pub use self::search::{Algorithm, Bat, Cuckoo, Firefly, Pso, Reference, Search};
pub use self::setting::{Scale, Setting};
pub use self::sides::Sides;
pub use self::source::{MAX_SPEC_BYTES, Source, SpecError};
use crate::function::Function;
use crate::network::Block;
use crate::random::Seed;

/// A mistake in a spec, before it is traced to a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    /// The dotted path of the key at fault.
    pub key: String,
    /// The cause, and the fix.
    pub message: String,
}

impl Mistake {
    /// A mistake whose message is the key followed by `complaint`.
    pub(crate) fn new(key: &str, complaint: impl std::fmt::Display) -> Mistake {
        Mistake { key: key.to_owned(), message: format!("`{key}` {complaint}") }
    }
}

/// One search, as its user wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// What the search is known by.
    pub name: String,
    /// The root of all randomness.
    pub seed: Seed,
    /// How many independent swarms search.
    pub runs: usize,
    /// The images.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Data>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fcae: Option<Fcae>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dropout: Option<Dropout>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) function: Option<TestFunction>,
    /// The user's own program, if that is the objective.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
    /// The algorithm and its budget.
    pub search: Search,
    /// What is trained and tested afterwards.
    #[serde(rename = "final")]
    pub final_training: Final,
}

impl Spec {
    /// What is searched for. Validation sees to it that there is exactly one.
    pub fn objective(&self) -> Objective<'_> {
        self.objectives().next().expect("a validated spec has an objective")
    }

    fn objectives(&self) -> impl Iterator<Item = Objective<'_>> {
        let fcae = self.fcae.iter().map(Objective::Fcae);
        let dropout = self.dropout.iter().map(Objective::Dropout);
        let function = self.function.iter().map(Objective::Function);
        fcae.chain(dropout).chain(function).chain(self.program.iter().map(Objective::Program))
    }

    /// Whether lower or higher fitness is better.
    pub fn goal(&self) -> Goal {
        self.program.as_ref().map_or(Goal::Minimize, |program| program.goal)
    }

    /// Whether one run's fitness can be set against another's. A higher block reconstructs the
    /// features of its own run, which have a scale of their own.
    pub fn has_common_scale(&self) -> bool {
        self.fcae
            .as_ref()
            .is_none_or(|fcae| fcae.blocks == 1 || fcae.fitness == Fitness::Validation)
    }

    /// The blocks of `[fcae] architecture`, which leaves nothing to search.
    pub fn given_blocks(&self) -> &[Block] {
        let given = self.fcae.as_ref().and_then(|fcae| fcae.architecture.as_ref());
        given.map_or(&[], |architecture| &architecture.0)
    }

    /// How many swarms a run has, one after another: one for each block that is searched.
    pub fn swarms(&self) -> usize {
        match &self.fcae {
            Some(Fcae { architecture: Some(_), .. }) => 0,
            Some(fcae) => fcae.blocks,
            None => 1,
        }
    }

    /// The budget of the whole search.
    pub fn evaluations(&self) -> u64 {
        let Search { population, generations, .. } = self.search;
        [self.runs, self.swarms(), population, generations].map(|n| n as u64).iter().product()
    }
}

/// Which way a user's fitness improves. Swarms and the database always hold it as lower is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// Lower is better.
    #[default]
    Minimize,
    /// Higher is better.
    Maximize,
}

impl Goal {
    /// The factor between a user's fitness and the stored one.
    pub fn sign(self) -> f64 {
        if self == Goal::Maximize { -1.0 } else { 1.0 }
    }

    /// A stored fitness in its user's sign, or the other way round. Zero stays positive.
    pub fn turn(self, fitness: f64) -> f64 {
        self.sign() * fitness + 0.0
    }
}

/// The one table that says what is searched for.
#[derive(Clone, Copy, Debug)]
pub enum Objective<'a> {
    /// `[fcae]`
    Fcae(&'a Fcae),
    /// `[dropout]`
    Dropout(&'a Dropout),
    /// `[function]`
    Function(&'a TestFunction),
    /// `[program]`
    Program(&'a Program),
}

/// `[function]`: the minimum of a test function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestFunction {
    /// The function.
    pub name: Function,
    /// How many coordinates it has.
    pub dimensions: usize,
    /// The range of each.
    pub x: Setting,
    /// How long each trial waits.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub delay: Duration,
}
