//! Turns an error into one message and an exit status.

use std::io;
use std::process::ExitCode;

use swarmtune_coordinator::store::StoreError;
use swarmtune_proto::CallError;
use swarmtune_worker::WorkerError;
use swarmtune_worker::model::ModelError;

use crate::output::Output;

/// A mistake in the command, the spec or the data.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Mistake(String);

/// An error that exits with status 2.
pub fn mistake(cause: impl ToString) -> anyhow::Error {
    Mistake(cause.to_string()).into()
}

pub fn report(error: &anyhow::Error, output: &Output) -> ExitCode {
    // The reader has what it wanted, as in `swarmtune trials NAME | head`.
    if error
        .downcast_ref()
        .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    output.error(&error.to_string());
    let is_mistake = error.is::<Mistake>()
        || error.downcast_ref().is_some_and(ModelError::is_mistake)
        || matches!(error.downcast_ref(), Some(CallError::Mistake(_) | CallError::NotFound(_)))
        || matches!(error.downcast_ref(), Some(StoreError::Refused(_) | StoreError::NotFound(_)))
        || matches!(error.downcast_ref(), Some(WorkerError::Link(CallError::Mistake(_))));
    ExitCode::from(if is_mistake { 2 } else { 1 })
}
