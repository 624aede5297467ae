//! What a run came to: its best candidate, and its final trainings.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::candidate::Candidate;
use crate::details::{ClassAccuracy, Details};
use crate::images::Blob;

/// The result of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStatus {
    /// Which run, from 0.
    pub run: usize,
    /// The best candidate so far.
    pub best: Option<Best>,
    /// How the best did in final training, once every repeat has ended.
    pub test: Option<TestResult>,
    /// How the baselines did.
    pub baselines: Vec<Baseline>,
}

/// A candidate with its fitness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UntypedBest")]
pub struct Best {
    /// The candidate.
    pub params: Candidate,
    /// In its user's sign. An `architecture` has none, nor has a stack between two blocks.
    pub fitness: Option<f64>,
    /// What else a program reported.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub metrics: Map<String, Value>,
    /// The folder of a program's trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The worker that has that folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
}

impl Best {
    /// A candidate and its fitness, with nothing that a program would add.
    pub fn new(params: Candidate, fitness: Option<f64>) -> Best {
        Best { params, fitness, metrics: Map::new(), folder: None, worker: None }
    }
}

/// A program's settings may be named like another objective's, and must not be read as those.
#[derive(Deserialize)]
struct UntypedBest {
    params: Value,
    fitness: Option<f64>,
    #[serde(default)]
    metrics: Map<String, Value>,
    folder: Option<String>,
    worker: Option<String>,
}

impl TryFrom<UntypedBest> for Best {
    type Error = serde_json::Error;

    fn try_from(best: UntypedBest) -> serde_json::Result<Best> {
        let UntypedBest { params, fitness, metrics, folder, worker } = best;
        let params = match params {
            Value::Object(params) if folder.is_some() => Candidate::Params(params),
            params => serde_json::from_value(params)?,
        };
        Ok(Best { params, fitness, metrics, folder, worker })
    }
}

/// A fixed candidate that is trained for comparison.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// The candidate.
    pub params: Candidate,
    /// How it did, once every repeat has ended.
    pub test: Option<TestResult>,
}

/// Accuracy on the test images, as a share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    /// The mean over the repeats. A repeat that failed leaves none, since a mean of the others
    /// would flatter the candidate.
    pub accuracy: Option<f64>,
    /// The sample standard deviation over the repeats; 0 for a single one.
    pub std: Option<f64>,
    /// Each repeat's accuracy.
    pub repeats: Vec<Option<f64>>,
    /// The mean accuracy of each class that has test images, by name.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub classes: Map<String, Value>,
    /// Why a repeat failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// How one repeat ended: with its accuracy and that of each class, or with the cause of its failure.
pub type Repeat = Result<(f64, ClassAccuracy), String>;

impl TestResult {
    /// Sums up the repeats, for classes with these `names`.
    pub fn of(repeats: &[Repeat], names: &[String]) -> TestResult {
        let error = repeats.iter().find_map(|repeat| repeat.as_ref().err().cloned());
        let all: Option<Vec<_>> = repeats.iter().map(|repeat| repeat.as_ref().ok()).collect();
        let summary = |value: &dyn Fn(&(f64, ClassAccuracy)) -> Option<f64>| {
            let values: Option<Vec<f64>> =
                all.as_ref()?.iter().map(|repeat| value(repeat)).collect();
            values.as_deref().map(mean_and_deviation)
        };
        let (accuracy, std) = summary(&|repeat| Some(repeat.0)).unzip();
        let classes = names.iter().zip(0..=u16::MAX).filter_map(|(name, label)| {
            Some((name.clone(), summary(&|repeat| repeat.1.get(&label).copied())?.0.into()))
        });
        let (classes, repeats) =
            (classes.collect(), repeats.iter().map(|r| Some(r.as_ref().ok()?.0)));
        TestResult { accuracy, std, repeats: repeats.collect(), classes, error }
    }
}

/// One final training that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinalTraining {
    /// Which run, from 0.
    pub run: usize,
    /// 0 for the run's best. The baselines follow.
    pub candidate: usize,
    /// Which repeat of the classifier, from 0, or none for the auto-encoder.
    pub repeat: Option<usize>,
    /// The candidate.
    pub params: Candidate,
    /// Its loss on the images that it was scored on.
    pub loss: Option<f64>,
    /// A classifier's test accuracy, averaged as the spec says.
    pub accuracy: Option<f64>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Its weights.
    pub model: Option<Blob>,
    /// What it recorded.
    #[serde(flatten)]
    pub details: Details,
}

/// The mean of `values`, and their sample standard deviation, which is 0 for a single one.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let n = values.len() as f64;
    let mean = values.iter().sum::<f64>() / n;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (n - 1.0).max(1.0)).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeat(accuracy: f64) -> Repeat {
        Ok((accuracy, [(1, accuracy / 2.0)].into()))
    }

    #[test]
    fn repeats_give_their_mean_and_sample_deviation() {
        let result = TestResult::of(&[0.25, 0.5, 0.75].map(repeat), &["a".into(), "b".into()]);
        assert_eq!(serde_json::json!(result.classes), serde_json::json!({"b": 0.25}));
        assert_eq!((result.accuracy, result.std), (Some(0.5), Some(0.25)));
        assert_eq!(TestResult::of(&[repeat(0.5)], &[]).std, Some(0.0));
    }

    #[test]
    fn a_failed_repeat_leaves_no_mean() {
        let result = TestResult::of(&[repeat(0.9), Err("diverged".into())], &[]);
        assert_eq!((result.accuracy, result.error.as_deref()), (None, Some("diverged")));
        assert_eq!(result.repeats, [Some(0.9), None]);
    }
}
