//! `[dropout]`: the rates that are searched, and their limits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{BATCH, COEFFICIENT, Checked, SHARE, learning_rate, setting, within};
use super::{Mistake, Setting};
use crate::candidate::Rate;
use crate::plan::Precision;

/// `[dropout]`: the dropout rate of a fixed network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dropout {
    /// The network.
    pub network: NetworkName,
    /// The share of units dropped.
    pub rate: Setting,
    /// Steps in a trial.
    pub steps: u64,
    /// Images in a step.
    pub batch: usize,
    /// The solver's rate at the first step.
    pub learning_rate: Setting,
    /// The solver's momentum.
    pub momentum: Setting,
    /// The solver's weight decay.
    pub weight_decay: Setting,
    /// The arithmetic of convolutions and matrix products.
    pub precision: Precision,
}

/// The networks of the dropout search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkName {
    /// Caffe's LeNet.
    Lenet,
    /// Caffe's quick network for CIFAR-10.
    CifarQuick,
}

impl Dropout {
    pub(super) fn check(&self) -> Checked {
        setting("dropout.rate", self.rate, SHARE)?;
        within("dropout.steps", self.steps, 1..=1_000_000_000)?;
        within("dropout.batch", self.batch, BATCH)?;
        learning_rate("dropout.learning_rate", self.learning_rate.min)?;
        setting("dropout.learning_rate", self.learning_rate, COEFFICIENT)?;
        setting("dropout.momentum", self.momentum, SHARE)?;
        setting("dropout.weight_decay", self.weight_decay, COEFFICIENT)
    }

    /// Checks a candidate that its user knows as `key`.
    pub(super) fn check_candidate(&self, key: &str, candidate: Rate) -> Checked {
        within(&format!("{key}.rate"), candidate.rate, SHARE)?;
        for (name, given, range, limits) in [
            ("learning_rate", candidate.learning_rate, self.learning_rate, COEFFICIENT),
            ("momentum", candidate.momentum, self.momentum, SHARE),
            ("weight_decay", candidate.weight_decay, self.weight_decay, COEFFICIENT),
        ] {
            let key = &format!("{key}.{name}");
            match given {
                Some(value) => within(key, value, limits)?,
                None if range.is_fixed() => {}
                None => return Err(Mistake::new(key, "is missing, and the spec does not fix it")),
            }
        }
        let key = format!("{key}.learning_rate");
        candidate.learning_rate.map_or(Ok(()), |rate| learning_rate(&key, rate))
    }
}
