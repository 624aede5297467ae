//! What a worker and its executor say to each other. A message is one line of JSON that ends with
//! a length, then that many raw bytes.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::task::{Outcome, Task};

use crate::Share;

/// The first message to an executor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// The worker's, since its program file may have been replaced since it started.
    pub version: String,
    pub share: Share,
    pub checkpoint_every: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Sent only when a slot is free. The bytes are a checkpoint, if there is one.
    Start {
        attempt: AttemptId,
        task: Task,
        inputs: Vec<PathBuf>,
    },
    Stop(AttemptId),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum News {
    /// The device has passed its check.
    Ready {
        model: String,
        gpu_memory: Option<u64>,
        warnings: Vec<String>,
    },
    Advancing(AttemptId),
    /// The bytes are the checkpoint.
    Checkpoint(AttemptId),
    /// The bytes are the model, if one is kept. A trial that was stopped has no outcome.
    Ended(AttemptId, Option<Outcome>),
}

pub(super) fn send(
    pipe: &mut impl Write,
    message: &impl Serialize,
    bytes: &[u8],
) -> io::Result<()> {
    let mut line = serde_json::to_vec(&(message, bytes.len()))?;
    line.push(b'\n');
    pipe.write_all(&line)?;
    pipe.write_all(bytes)?;
    pipe.flush()
}

/// Fails once the other end has gone.
pub(super) fn receive<T: DeserializeOwned>(pipe: &mut impl BufRead) -> io::Result<(T, Vec<u8>)> {
    let mut line = String::new();
    pipe.read_line(&mut line)?;
    let (message, length) = serde_json::from_str::<(T, usize)>(&line)?;
    let mut bytes = vec![0; length];
    pipe.read_exact(&mut bytes)?;
    Ok((message, bytes))
}
