//! `[data]`: which images a search reads, and how many of them.

use serde::{Deserialize, Serialize};

use crate::images::SetName;

/// `[data]`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    /// The image set.
    pub name: SetName,
    /// Images to train on: a count, or a fraction below 1.
    pub train: Option<f64>,
    /// Images held out for validation: a count, or a fraction below 1.
    pub validation: Option<f64>,
}

impl Data {
    /// The training and validation images of the dropout paper, which together are the
    /// images that any spec draws from by default.
    pub(crate) fn dropout_split(&self) -> (usize, usize) {
        match self.name {
            SetName::Mnist | SetName::FashionMnist => (20_000, 40_000),
            SetName::MnistSample => (3_000, 1_000),
            SetName::Usps => (2_406, 4_885),
            SetName::Semeion => (200, 400),
            SetName::Cifar10 => (20_000, 30_000),
            SetName::Stl10 => (4_000, 1_000),
            SetName::Caltech101 => (2_525, 505),
        }
    }
}
