//! What a final training records beside its accuracy: its learning curve, and what it made of
//! the images that it was scored on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::images::Shape;
use crate::program::Harvest;

/// The record of one final training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The course of the training.
    pub curve: Vec<CurvePoint>,
    /// A classifier's answers as `(true class, guess, images)`. Pairs that never came up are left out.
    pub confusion: Vec<(u16, u16, u32)>,
    /// An auto-encoder's work on a few images.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconstructions: Option<Reconstructions>,
    /// What a user's program left, whose trials record nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harvest: Option<Harvest>,
}

/// The state of a training after some of its steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// How many steps are done.
    pub step: u64,
    /// The mean training loss since the last point, without L2 terms.
    pub loss: f64,
    /// The share of the test images that a classifier gets wrong, at the points where it is tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_error: Option<f64>,
}

/// Images beside an auto-encoder's copies of them, each as `[image][channel][row][column]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reconstructions {
    /// The shape of each image.
    pub shape: Shape,
    /// What it was given.
    #[serde(with = "hex")]
    pub originals: Vec<u8>,
    /// What it gave back, clamped to the range of pixels.
    #[serde(with = "hex")]
    pub copies: Vec<u8>,
}

impl Details {
    /// Counts how often each class was met with each guess. Where more pairs come up than a
    /// report can hold, every wrong guess counts as `u16::MAX`.
    pub fn confusion_of(labels_and_guesses: &[(u16, u16)]) -> Vec<(u16, u16, u32)> {
        const MOST_PAIRS: usize = 150_000;

        let count = |is_exact: bool| {
            let mut counts = BTreeMap::new();
            for &(label, guess) in labels_and_guesses {
                let guess = if is_exact || guess == label { guess } else { u16::MAX };
                *counts.entry((label, guess)).or_insert(0) += 1;
            }
            counts
        };
        let counts = Some(count(true)).filter(|exact| exact.len() <= MOST_PAIRS);
        let counts = counts.unwrap_or_else(|| count(false));
        counts.into_iter().map(|((label, guess), count)| (label, guess, count)).collect()
    }

    /// The share of each class's test images that were got right.
    pub fn class_accuracy(&self) -> ClassAccuracy {
        let mut counts = BTreeMap::<u16, (u32, u32)>::new();
        for &(label, guess, count) in &self.confusion {
            let (right, all) = counts.entry(label).or_default();
            *right += if guess == label { count } else { 0 };
            *all += count;
        }
        let share = |(right, all)| f64::from(right) / f64::from(all);
        counts.into_iter().map(|(label, counts)| (label, share(counts))).collect()
    }
}

/// An accuracy for each label that has test images.
pub type ClassAccuracy = BTreeMap<u16, f64>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guesses_give_the_confusion_and_each_tested_class_its_accuracy() {
        let answers = [(0, 0), (2, 0), (0, 0), (0, 1), (2, 2), (0, 0)];
        let confusion = Details::confusion_of(&answers);
        assert_eq!(confusion, [(0, 0, 3), (0, 1, 1), (2, 0, 1), (2, 2, 1)]);
        let details = Details { confusion, ..Details::default() };
        assert_eq!(details.class_accuracy(), [(0, 0.75), (2, 0.5)].into());
    }
}
