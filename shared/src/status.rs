//! What `status`, `trials` and `workers` report. The JSON of these types is a public interface.

mod results;

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::results::{
    Baseline, Best, FinalTraining, Repeat, RunStatus, TestResult, mean_and_deviation,
};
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
