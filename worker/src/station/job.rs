//! A leased trial on its way to a slot.

use swarmtune_proto::CallError;
use swarmtune_shared::lease::{Event, Lease};
use swarmtune_shared::task::Task;

use crate::cache::{self, Checked, FetchError};
use crate::worker::Worker;

/// A trial with all that it reads at hand.
pub(super) struct Job {
    pub lease: Lease,
    pub task: Task,
    pub memory: u64,
    pub inputs: Vec<Checked>,
    pub checkpoint: Vec<u8>,
}

/// Why a trial cannot start.
pub(super) enum Obstacle {
    /// The fault is with the trial, and this is what to report.
    Trial(Event),
    /// The fault is with this machine.
    Machine(String),
    /// The worker cannot go on.
    Link(CallError),
}

impl From<FetchError> for Obstacle {
    fn from(error: FetchError) -> Obstacle {
        match error {
            // Its search has been deleted.
            FetchError::Call(CallError::NotFound(_)) => Obstacle::Trial(Event::Returned),
            FetchError::Call(error) => Obstacle::Link(error),
            FetchError::Disk { .. } => Obstacle::Machine(error.to_string()),
            FetchError::Damaged(_) => blame(error),
        }
    }
}

fn blame(cause: impl ToString) -> Obstacle {
    Obstacle::Trial(Event::Crashed { cause: cause.to_string(), alone: true })
}

impl Job {
    /// Fetches what `lease` reads.
    pub async fn prepare(lease: Lease, worker: &Worker) -> Result<Job, Obstacle> {
        let task: Task = serde_json::from_str(&lease.task)
            .map_err(|e| blame(format!("its task is unreadable: {e}")))?;
        let mut inputs = Vec::new();
        for blob in task.inputs() {
            inputs.push(worker.cache.file(blob, &worker.link).await?);
        }
        let checkpoint = match lease.checkpoint {
            Some(blob) => cache::checkpoint(blob, &worker.link).await.map_err(Obstacle::Link)?,
            None => Vec::new(),
        };
        Ok(Job { memory: task.memory(), lease, task, inputs, checkpoint })
    }

    /// Logs a step in the life of a training. Test functions are too many to mention.
    pub fn log(&self, what: &str, steps: Option<u64>) {
        if !matches!(self.task, Task::Function { .. }) {
            let Lease { search, trial, attempt, .. } = &self.lease;
            tracing::info!(search, trial = trial.0, attempt = attempt.to_string(), steps, "{what}");
        }
    }
}
