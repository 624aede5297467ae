//! What a worker and the coordinator say to each other about trials.

use serde::{Deserialize, Serialize};

use crate::ids::{AttemptId, TrialId, WorkerId};
use crate::images::Blob;
use crate::program::CommandLine;
use crate::task::Outcome;

/// The most trials that one [`Offer`] is answered with.
pub const MAX_LEASES: usize = 1024;

/// A processor or a GPU, as its worker describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// `cpu` or `cuda:N`.
    pub name: String,
    /// The GPU's product name, or the processor's instruction set.
    pub model: String,
    /// The bytes that its trials may take together.
    pub memory: u64,
    /// How many trials it runs at once.
    pub slots: usize,
    /// Why it is set aside, if it is.
    pub fault: Option<String>,
    /// The users' programs that it may run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allows: Vec<CommandLine>,
    /// Whether it runs nothing else, as a GPU does under a build without CUDA.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub programs_only: bool,
}

impl DeviceInfo {
    /// Whether this is anything faster than a processor.
    pub fn is_gpu(&self) -> bool {
        self.name != "cpu"
    }

    /// Whether it takes the trials of a search with this program, or with none.
    pub fn takes(&self, command: Option<&CommandLine>) -> bool {
        command.map_or(!self.programs_only, |command| self.allows.contains(command))
    }
}

/// Who a worker is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerInfo {
    /// Unique to the process.
    pub id: WorkerId,
    /// What people call it.
    pub name: String,
}

/// A device's request for trials.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// Who asks.
    pub worker: WorkerInfo,
    /// Where the trials would run.
    pub device: DeviceInfo,
    /// How many of its slots are free.
    pub free_slots: usize,
    /// The id of the first attempt granted. The others count up from it. An offer that is sent
    /// again, because its answer was lost, is known by this and gets the same trials.
    pub first_attempt: AttemptId,
}

/// A trial, lent to a worker for as long as it keeps renewing the attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    /// Names every report about it.
    pub attempt: AttemptId,
    /// For logs.
    pub trial: TrialId,
    /// The search's name, for logs.
    pub search: String,
    /// The [`Task`](crate::task::Task) as JSON, just as it is stored.
    pub task: String,
    /// Where an earlier attempt got to.
    pub checkpoint: Option<Blob>,
    /// Whether it must have the device to itself, because it was there when the device crashed.
    pub alone: bool,
    /// The folder that a program's spec names. It is no part of the task, since it can move.
    pub workdir: Option<String>,
}

/// A worker's sign of life.
#[derive(Clone, Debug, PartialEq)]
pub struct Heartbeat {
    /// Who it is.
    pub worker: WorkerInfo,
    /// All its devices, also those set aside. A worker that is leaving lists none.
    pub devices: Vec<DeviceInfo>,
    /// The attempts to renew: those it runs, or has yet to report.
    pub attempts: Vec<AttemptId>,
}

/// News of one attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// The attempt.
    pub attempt: AttemptId,
    /// What became of it.
    pub event: Event,
}

/// What can become of an attempt. All but a checkpoint end it.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// It ran to its end.
    Finished(Outcome),
    /// It goes on, and another attempt could start from here.
    Checkpoint(Blob),
    /// Its process died or hung, on a device that still passes its check.
    Crashed {
        /// What is known of why.
        cause: String,
        /// Whether it had the device to itself, and so is to blame.
        alone: bool,
    },
    /// A user's program failed, for this reason, which its neighbours had no part in.
    Failed(String),
    /// The worker gives it back, through no fault of the trial.
    Returned,
}
