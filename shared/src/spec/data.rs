//! `[data]`: which images a search reads, how, and how many of them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mistake;
use crate::images::SetName;

/// The longest side that an image may be given.
const MAX_SIDE: usize = 2048;

/// `[data]`
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Data {
    /// A set that is known by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<SetName>,
    /// The user's own images: a folder or a file, relative to the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Further images, whose labels are not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlabelled: Option<String>,
    /// Files and folders to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// What the images are resized to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// 1 for grey, or 3 for colour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channels: Option<usize>,
    /// The values that stand for black and white in arrays, and in files of over 8 bits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    /// What a flat row of pixels is reshaped to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<Vec<usize>>,
    /// A table's column of labels: its name, `first` or `last`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Images to train on: a count, or a fraction below 1.
    pub train: Option<f64>,
    /// Images held out for validation: a count, or a fraction below 1.
    pub validation: Option<f64>,
    /// Images set apart for the test, where the user's own have none: a count, or a fraction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<f64>,
}

/// Rows and columns of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenSize")]
pub struct Size(pub usize, pub usize);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write one side in pixels, or [height, width]")]
enum WrittenSize {
    Square(usize),
    Sides([usize; 2]),
}

impl From<WrittenSize> for Size {
    fn from(written: WrittenSize) -> Size {
        match written {
            WrittenSize::Square(side) => Size(side, side),
            WrittenSize::Sides([height, width]) => Size(height, width),
        }
    }
}

impl Data {
    /// How many of `available` images `amount` stands for. It was checked to be a count or a
    /// fraction.
    pub fn count(amount: f64, available: usize) -> usize {
        // The nudge keeps 0.29 of 100 from becoming 28.
        if amount < 1.0 { (amount * available as f64 + 1e-6) as usize } else { amount as usize }
    }

    /// This with `other`'s way of finding and reading the files, so that what is left to differ
    /// is how the images are used. Whether they are the same images is told by their hashes.
    #[must_use]
    pub(crate) fn read_like(&self, other: &Data) -> Data {
        let Data { name, size, train, validation, .. } = *self;
        Data { name, size, train, validation, ..other.clone() }
    }

    /// The first mistake here, as far as that can be told without the images.
    pub(crate) fn check(&self) -> Result<(), Mistake> {
        let refuse = |key: &str, complaint: &str| Err(Mistake::new(key, complaint));
        match (self.name, self.path.as_deref()) {
            (None, None) => return refuse("data", "needs a set's `name`, or the `path` of yours"),
            (Some(_), Some(_)) => return refuse("data.path", "cannot stand beside `data.name`"),
            (None, Some("")) => return refuse("data.path", "is empty; \".\" is the spec's folder"),
            (None, Some(_)) => {}
            (Some(name), None) => self.check_named(name)?,
        }
        let amounts = [("train", self.train), ("validation", self.validation), ("test", self.test)];
        for (key, amount) in amounts {
            let fits = |amount: &f64| *amount >= 0.0 && (*amount < 1.0 || amount.fract() == 0.0);
            if let Some(amount) = amount.filter(|amount| !fits(amount)) {
                let rule = "must be a count of images or a fraction below 1";
                return refuse(&format!("data.{key}"), &format!("is {amount}, but {rule}"));
            }
        }
        let is_side = |side: &usize| (1..=MAX_SIDE).contains(side);
        if self.size.is_some_and(|Size(height, width)| ![height, width].iter().all(is_side)) {
            return refuse("data.size", &format!("must have sides from 1 to {MAX_SIDE}"));
        }
        if self.channels.is_some_and(|channels| channels != 1 && channels != 3) {
            return refuse("data.channels", "must be 1 for grey, or 3 for colour");
        }
        if self.range.is_some_and(|[min, max]| !(min < max && (max - min).is_finite())) {
            return refuse("data.range", "must be [black, white], with black below white");
        }
        let is_shape = |shape: &[usize]| matches!(shape.len(), 2 | 3) && shape.iter().all(is_side);
        if self.shape.as_deref().is_some_and(|shape| !is_shape(shape)) {
            let forms = "[height, width], [height, width, channels] or [channels, height, width]";
            return refuse("data.shape", &format!("must be {forms}, each from 1 to {MAX_SIDE}"));
        }
        Ok(())
    }

    fn check_named(&self, name: SetName) -> Result<(), Mistake> {
        let for_own_images = [
            ("unlabelled", self.unlabelled.is_some()),
            ("exclude", !self.exclude.is_empty()),
            ("size", self.size.is_some() && name != SetName::Caltech101),
            ("channels", self.channels.is_some()),
            ("range", self.range.is_some()),
            ("shape", self.shape.is_some()),
            ("label", self.label.is_some()),
            ("test", self.test.is_some()),
        ];
        match for_own_images.into_iter().find(|&(_, is_given)| is_given) {
            Some((key, _)) => Err(Mistake::new(
                &format!("data.{key}"),
                format_args!("applies to `data.path`, and not to {name}"),
            )),
            None => Ok(()),
        }
    }

    /// The training and validation images of the dropout paper, which together are the images
    /// that any spec draws from by default. The paper did not use the other sets.
    pub(crate) fn dropout_split(&self) -> Option<(usize, usize)> {
        Some(match self.name? {
            SetName::Mnist | SetName::FashionMnist => (20_000, 40_000),
            SetName::MnistSample => (3_000, 1_000),
            SetName::Usps => (2_406, 4_885),
            SetName::Semeion => (200, 400),
            SetName::Cifar10 => (20_000, 30_000),
            SetName::Stl10 | SetName::Caltech101 => return None,
        })
    }
}

/// The set's name, or its path.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => name.fmt(f),
            None => f.write_str(self.path.as_deref().unwrap_or_default()),
        }
    }
}
