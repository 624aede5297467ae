//! The setting of a window or a stride: one for both directions, or one for each.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::setting::{AnyForm, LongForm};
use super::{Scale, Setting};

/// The range of an extent or a stride.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Sides {
    /// One value serves both directions.
    Square(Setting),
    /// Each has its own.
    Oblong {
        /// Across the image.
        width: Setting,
        /// Down the image.
        height: Setting,
    },
}

impl Sides {
    pub(super) fn settings_mut(&mut self) -> Vec<&mut Setting> {
        match self {
            Sides::Square(side) => vec![side],
            Sides::Oblong { width, height } => vec![width, height],
        }
    }
}

impl fmt::Display for Sides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Sides::Square(side) => side.fmt(f),
            Sides::Oblong { width, height } => write!(f, "width {width}, height {height}"),
        }
    }
}

/// The keys of both long forms. Flattening one into the other would hide which key is wrong.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    width: Option<Setting>,
    height: Option<Setting>,
    min: Option<f64>,
    max: Option<f64>,
    step: Option<f64>,
    scale: Option<Scale>,
    value: Option<f64>,
}

impl<'de> Deserialize<'de> for Sides {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Sides, D::Error> {
        from.deserialize_any(SquareOrOblong)
    }
}

struct SquareOrOblong;

impl<'de> Visitor<'de> for SquareOrOblong {
    type Value = Sides;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, `[min, max]` or `{ width, height }`")
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Sides, E> {
        AnyForm.visit_f64(value).map(Sides::Square)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Sides, E> {
        self.visit_f64(value as f64)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Sides, A::Error> {
        AnyForm.visit_seq(items).map(Sides::Square)
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Sides, A::Error> {
        let Keys { width, height, min, max, step, scale, value } =
            Keys::deserialize(MapAccessDeserializer::new(keys))?;
        match (width, height, LongForm { min, max, step, scale, value }) {
            (None, None, square) => square.setting().map(Sides::Square),
            (Some(width), Some(height), rest) if rest == LongForm::default() => {
                Ok(Sides::Oblong { width, height })
            }
            _ => Err(de::Error::custom("give both `width` and `height`, and nothing beside them")),
        }
    }
}
