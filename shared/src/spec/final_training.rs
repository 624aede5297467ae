//! `[final]`: what is trained and tested once a search has ended.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::limits::{Checked, EPOCHS, within};
use super::{Mistake, Objective};
use crate::details::ClassAccuracy;
use crate::plan::Schedule;

/// `[final]`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Final {
    /// How often the best, and each baseline, is trained and tested.
    pub repeats: usize,
    /// Passes over the images in an auto-encoder's deep training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epochs: Option<u64>,
    /// How Adam's rate changes in deep training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// Whether the validation images are trained on too.
    pub include_validation: bool,
    /// The most labelled images that are trained on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<usize>,
    /// Whether deep training starts from the auto-encoder's filters.
    #[serde(default)]
    pub pretrain: bool,
    /// Passes over the images in the auto-encoder's own final training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoder_epochs: Option<u64>,
    /// Random changes to the training images.
    #[serde(
        default,
        deserialize_with = "switch_or_table",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "super::schema::switch_or_table")]
    pub augment: Option<Augment>,
    /// What counts equally in the test accuracy.
    #[serde(default)]
    pub average: Average,
    /// Candidates to compare the best with, each written like `params`.
    pub baselines: Vec<serde_json::Value>,
}

/// `[final] augment`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    /// The most pixels that an image moves by. Its default depends on the images.
    pub shift: Option<usize>,
    /// Whether images are mirrored too.
    pub flip: bool,
}

/// What counts equally in a test accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Average {
    /// Each image.
    #[default]
    Images,
    /// Each class, however many images it has.
    Classes,
}

impl Average {
    /// The accuracy to report, given that over images and that of each class.
    pub fn of(self, accuracy: f64, classes: &ClassAccuracy) -> f64 {
        match self {
            Average::Images => accuracy,
            Average::Classes => classes.values().sum::<f64>() / classes.len() as f64,
        }
    }
}

fn switch_or_table<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Augment>, D::Error> {
    struct EitherForm;

    impl<'de> Visitor<'de> for EitherForm {
        type Value = Option<Augment>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("true, false or `{ shift, flip }`")
        }

        fn visit_bool<E>(self, is_on: bool) -> Result<Self::Value, E> {
            Ok(is_on.then(Augment::default))
        }

        fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Self::Value, A::Error> {
            Augment::deserialize(MapAccessDeserializer::new(keys)).map(Some)
        }
    }
    from.deserialize_any(EitherForm)
}

impl Final {
    /// Checks all but the baselines' contents, and what depends on the images.
    pub(super) fn check(&self, objective: Objective) -> Checked {
        let refuse = |key: &str, complaint| Err(Mistake::new(&format!("final.{key}"), complaint));
        let fcae = if let Objective::Fcae(fcae) = objective { Some(fcae) } else { None };
        within("final.repeats", self.repeats, 0..=100)?;
        if self.repeats > 0 && !matches!(objective, Objective::Fcae(_) | Objective::Dropout(_)) {
            return refuse(
                "repeats",
                "must be 0: only `[fcae]` and `[dropout]` have a final training",
            );
        } else if self.repeats == 0 && fcae.is_some_and(|fcae| fcae.architecture.is_some()) {
            return refuse(
                "repeats",
                "is 0, which leaves nothing to do: `architecture` skips the search",
            );
        }
        for (key, is_given, is_needed) in [
            ("epochs", self.epochs.is_some(), true),
            ("schedule", self.schedule.is_some(), true),
            ("pretrain", self.pretrain, false),
            ("encoder_epochs", self.encoder_epochs.is_some(), false),
        ] {
            if is_given && fcae.is_none() {
                return refuse(key, "applies to `[fcae]` only");
            } else if is_needed && !is_given && fcae.is_some() {
                return refuse(key, "is missing");
            }
        }
        self.epochs.map_or(Ok(()), |epochs| within("final.epochs", epochs, EPOCHS))?;
        if let Some(epochs) = self.encoder_epochs {
            within("final.encoder_epochs", epochs, u64::from(self.pretrain)..=*EPOCHS.end())?;
        }
        if self.schedule == Some(Schedule::Inverse) {
            return refuse("schedule", "must be \"cosine\" or \"constant\"");
        } else if self.baselines.len() > 20 {
            return refuse("baselines", "may list at most 20 candidates");
        }
        Ok(())
    }
}
