//! What `status`, `trials` and `workers` report. The JSON of these types is a public interface.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::candidate::Candidate;
use crate::details::{ClassAccuracy, Details};
use crate::images::Blob;
use crate::lease::DeviceInfo;
use crate::program::CommandLine;
use crate::spec::Goal;

/// Where a search stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchState {
    /// Its trials are handed out.
    Running,
    /// No more trials start, but those under way finish.
    Paused,
    /// Every run has its result.
    Finished,
    /// Its trials were stopped.
    Cancelled,
    /// It stopped with an error.
    Failed,
}

impl fmt::Display for SearchState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One search, with the results so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchStatus {
    /// The spec's `name`.
    pub name: String,
    /// Where it stands.
    pub state: SearchState,
    /// Which way its fitness improves.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub goal: Goal,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What a running search is held up by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// Progress through the budget.
    pub evaluations: Counts,
    /// How many of the reused evaluations took another search's result. Alone in its database,
    /// the search would have trained these too.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub copied: u64,
    /// Progress through final training.
    pub final_trainings: Progress,
    /// Each run's result.
    pub runs: Vec<RunStatus>,
}

/// Why a running search cannot move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "for", rename_all = "snake_case")]
pub enum Waiting {
    /// No worker with a healthy device is connected.
    Workers,
    /// No connected worker allows its program.
    Program {
        /// What a worker would have to allow.
        command: CommandLine,
    },
    /// A queued trial fits on no connected device.
    Memory {
        /// The bytes that it needs.
        needed: u64,
        /// The bytes that the largest device has.
        largest: u64,
    },
    /// It was begun by a release that trains differently.
    Release {
        /// That release's training version.
        training_version: u32,
    },
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gigabytes = |bytes: &u64| *bytes as f64 / 1e9;
        match self {
            Waiting::Workers => f.write_str("no worker with a healthy device is connected"),
            Waiting::Program { command } => write!(
                f,
                "no connected worker allows its program; start one with {}",
                command.as_allow_flag(),
            ),
            Waiting::Memory { needed, largest } => write!(
                f,
                "a trial needs {:.1} GB of memory and the largest device has {:.1} GB; add a larger \
                 device, or search under a new name with a smaller batch, or with `[fcae] max_memory`",
                gigabytes(needed),
                gigabytes(largest),
            ),
            Waiting::Release { training_version } => write!(
                f,
                "it was begun with training version {training_version}, and this release has version \
                 {}; finish it with the release that began it, or search under a new name",
                crate::task::TRAINING_VERSION,
            ),
        }
    }
}

/// How a search's evaluations came out. `done` is `trained + reused + failed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// The budget.
    pub total: u64,
    /// Those with a result.
    pub done: u64,
    /// Those that took a training.
    pub trained: u64,
    /// Those whose candidate had been trained before.
    pub reused: u64,
    /// Those with no fitness.
    pub failed: u64,
}

impl Counts {
    /// Counts `count` more evaluations in `state`.
    pub fn add(&mut self, state: EvaluationState, reused: bool, count: u64) {
        *match state {
            EvaluationState::Queued | EvaluationState::Running => return,
            EvaluationState::Failed => &mut self.failed,
            EvaluationState::Done if reused => &mut self.reused,
            EvaluationState::Done => &mut self.trained,
        } += count;
        self.done += count;
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.total += other.total;
        self.done += other.done;
        self.trained += other.trained;
        self.reused += other.reused;
        self.failed += other.failed;
    }
}

/// So many out of so many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// How many there will be.
    pub total: u64,
    /// How many have ended.
    pub done: u64,
}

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

/// Where an evaluation stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvaluationState {
    /// Its trial waits for a worker.
    Queued,
    /// Its trial is leased.
    Running,
    /// It has a fitness.
    Done,
    /// It has none, and `error` says why.
    Failed,
}

impl fmt::Display for EvaluationState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One particle in one generation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// Which run, from 0.
    pub run: usize,
    /// Which block of the network was searched, from 0.
    pub block: usize,
    /// Which generation, from 0.
    pub generation: usize,
    /// Which particle, from 0.
    pub particle: usize,
    /// The candidate. It is passed through as the JSON that is stored.
    pub params: Value,
    /// Where it stands.
    pub state: EvaluationState,
    /// In its user's sign.
    pub fitness: Option<f64>,
    /// What else a program reported.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metrics: Map<String, Value>,
    /// Whether it took its result from another evaluation's training.
    pub reused: bool,
    /// How often its trial was leased.
    pub attempts: u64,
    /// The worker that has its trial, or finished it.
    pub worker: Option<String>,
    /// How long its trial took.
    pub seconds: Option<f64>,
    /// The folder of a program's finished trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// One device of a connected worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerStatus {
    /// The worker's name.
    pub worker: String,
    /// The device.
    pub device: DeviceInfo,
    /// The trials that it holds.
    pub trials: u64,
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
