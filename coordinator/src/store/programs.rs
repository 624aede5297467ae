//! What the store does for a user's program alone: who may run it, and what its trials left.

use std::collections::{HashMap, HashSet};

use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::Purpose;
use swarmtune_shared::details::Details;
use swarmtune_shared::ids::{SearchId, WorkerId};
use swarmtune_shared::program::{CommandLine, Harvest};
use swarmtune_shared::status::{Best, Evaluation};

use super::Result;
use super::searches::Search;
use super::sql::{Tx, column, values};
use crate::schedule::Queued;

/// The connected workers that serve `search`, and have a healthy device that allows `command`.
pub(super) async fn takers(
    tx: &mut Tx,
    search: SearchId,
    command: &CommandLine,
) -> Result<HashSet<WorkerId>> {
    let sql = "SELECT worker_id, allows FROM devices
               WHERE fault IS NULL AND expires_at > {now} AND COALESCE(search_id, ?) = ?";
    let mut takers = HashSet::new();
    for (worker, allows) in tx.all::<(i64, String)>(sql, values![search, search]).await? {
        let allows: Vec<CommandLine> = serde_json::from_str(&allows)?;
        takers.extend(allows.contains(command).then_some(WorkerId(worker)));
    }
    Ok(takers)
}

/// Keeps each of `trials` from the workers that it has failed on, while another could try it. A
/// machine that lacks a library fails in a moment, and would otherwise use up every trial's tries.
pub(super) async fn shun_failures(
    tx: &mut Tx,
    search: SearchId,
    command: &CommandLine,
    trials: &mut [Queued],
) -> Result<()> {
    let sql = "SELECT trial_id, worker_id FROM attempts
               WHERE trial_id IN ({rows}) AND ending = 'crashed'";
    let failures: Vec<(i64, i64)> =
        tx.batch(sql, values![], column(trials.iter().map(|queued| queued.trial))).await?;
    if failures.is_empty() {
        return Ok(());
    }
    let takers = takers(tx, search, command).await?;
    for queued in trials {
        let own = failures.iter().filter(|(trial, _)| *trial == queued.trial.0);
        let failed_on = Vec::from_iter(own.map(|&(_, worker)| WorkerId(worker)));
        if takers.iter().any(|worker| !failed_on.contains(worker)) {
            queued.shuns = failed_on;
        }
    }
    Ok(())
}

/// Adds to the best of `run` what its trial left, and the worker that has its folder.
pub(super) async fn complete_best(
    tx: &mut Tx,
    search: &Search,
    run: usize,
    best: &mut Best,
) -> Result<()> {
    let (Candidate::Params(_), definition) = (&best.params, &search.definition) else {
        return Ok(());
    };
    let Ok(task) = definition.task(run, &best.params, Purpose::Search) else { return Ok(()) };
    let key = task.stamped(search.stamp).key_under(search.training_version);
    let sql = "SELECT details, worker FROM trials
               WHERE key = ? AND search_id = ? AND details IS NOT NULL";
    let row: Option<(String, Option<String>)> = tx.first(sql, values![key, search.id]).await?;
    if let Some((details, worker)) = row
        && let Some(Harvest { metrics, folder, .. }) = harvest(&details)?
    {
        (best.metrics, best.folder, best.worker) = (metrics, Some(folder), worker);
    }
    Ok(())
}

/// Adds to each evaluation what its trial, at the same place in `trials`, left.
pub(super) async fn complete_evaluations(
    tx: &mut Tx,
    evaluations: &mut [Evaluation],
    trials: Vec<i64>,
) -> Result<()> {
    let sql = "SELECT id, details FROM trials WHERE id IN ({rows}) AND details IS NOT NULL";
    let found: Vec<(i64, String)> = tx.batch(sql, values![], column(trials.clone())).await?;
    let found: HashMap<_, _> = found.into_iter().collect();
    for (evaluation, trial) in evaluations.iter_mut().zip(&trials) {
        if let Some(details) = found.get(trial)
            && let Some(Harvest { metrics, folder, .. }) = harvest(details)?
        {
            (evaluation.metrics, evaluation.folder) = (metrics, Some(folder));
        }
    }
    Ok(())
}

fn harvest(details: &str) -> Result<Option<Harvest>> {
    Ok(serde_json::from_str::<Details>(details)?.harvest)
}
