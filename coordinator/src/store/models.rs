//! The trainings that others start from: the frozen encoder under a block, and pre-training.
//!
//! Invariant: they are trials like any other, and are found by their keys. So asking for one again
//! queues nothing.

use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::{Definition, Purpose};
use swarmtune_shared::images::Blob;

use super::sql::{Tx, values};
use super::trials::{self, Origin, Wanted};
use super::{Result, blobs};

/// Where the model that a training starts from stands.
pub(super) enum Start {
    /// It is there, or none is needed.
    Ready(Option<Blob>),
    /// Its trial has not ended.
    Pending,
    /// Its network has no result, for this reason.
    Invalid(String),
    /// A lasting fault stopped its trial.
    Failed(String),
}

/// The task of `candidate`, given the model of its prerequisite.
pub(super) fn wanted(
    definition: &Definition,
    run: usize,
    candidate: &Candidate,
    purpose: Purpose,
    model: Option<Blob>,
) -> Wanted {
    let task = definition.task(run, candidate, purpose).map_err(|unfit| unfit.to_string())?;
    Ok(task.starting_from(model))
}

/// Finds the model that `prerequisites` end in, and queues the first of them that is still needed.
pub(super) async fn start_of(
    tx: &mut Tx,
    origin: Origin,
    definition: &Definition,
    prerequisites: Vec<(Candidate, Purpose)>,
) -> Result<Start> {
    let mut model = None;
    for (candidate, purpose) in prerequisites {
        let wanted = wanted(definition, origin.run, &candidate, purpose, model);
        let trial = trials::enqueue(tx, origin, &[wanted]).await?[0].trial;
        let sql = "SELECT t.state, t.error, t.model, b.bytes FROM trials t
                   LEFT JOIN blobs b ON b.hash = t.model WHERE t.id = ?";
        let (state, error, hash, bytes): (String, Option<String>, _, _) =
            tx.one(sql, values![trial]).await?;
        model = blobs::named(hash, bytes)?;
        match state.as_str() {
            "done" => {}
            "invalid" => return Ok(Start::Invalid(error.unwrap_or_default())),
            "failed" => return Ok(Start::Failed(error.unwrap_or_default())),
            _ => return Ok(Start::Pending),
        }
    }
    Ok(Start::Ready(model))
}
