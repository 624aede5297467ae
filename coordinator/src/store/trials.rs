//! Turns candidates into trials.
//!
//! Invariant: no candidate is trained twice. A search has one trial for each key, which its
//! evaluations share, also while it runs. A trial of the same key in another search is its twin,
//! and a twin's result is copied. A program's task bears its search's stamp, and so has no twin.

use std::collections::HashMap;

use swarmtune_shared::ids::{SearchId, TrialId};
use swarmtune_shared::task::Task;

use super::sql::{Tx, Value, column, json, values};
use super::{Result, blobs};

/// Who asks for some trials.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub search: SearchId,
    pub run: usize,
    pub generation: usize,
    pub is_final: bool,
}

/// A task, or the reason why it cannot be trained.
pub(super) type Wanted = std::result::Result<Task, String>;

/// The trial that serves a task.
pub(super) struct Assigned {
    pub trial: TrialId,
    /// Whether something else asked for it first.
    pub repeated: bool,
}

/// Finds or queues a trial for each of `wanted`. The caller holds the search's lock.
pub(super) async fn enqueue(
    tx: &mut Tx,
    origin: Origin,
    wanted: &[Wanted],
) -> Result<Vec<Assigned>> {
    let key_of = |wanted: &Wanted| match wanted {
        Ok(task) => task.key(),
        Err(error) => blake3::hash(format!("run {}: {error}", origin.run).as_bytes()).to_string(),
    };
    let keys: Vec<String> = wanted.iter().map(key_of).collect();
    let sql = "SELECT key, id, search_id, state FROM trials WHERE key IN ({rows})";
    let found: Vec<(String, i64, i64, String)> =
        tx.batch(sql, values![], column(keys.clone())).await?;
    let (mut own, mut twins) = (HashMap::new(), HashMap::new());
    for (key, id, search, state) in found {
        if search == origin.search.0 {
            own.insert(key, TrialId(id));
        } else if matches!(state.as_str(), "done" | "invalid") {
            twins.insert(key, TrialId(id));
        }
    }

    let mut first_asker = HashMap::new();
    let mut rows = Vec::new();
    for (index, (key, wanted)) in keys.iter().zip(wanted).enumerate() {
        if !own.contains_key(key) && *first_asker.entry(key).or_insert(index) == index {
            rows.push(new_row(origin, key, wanted));
        }
    }
    let sql = "INSERT INTO trials
               (search_id, run, generation, is_final, key, task, trains, cost, memory, state, error)
               VALUES {rows} RETURNING key, id";
    let mut copies = Vec::new();
    for (key, id) in tx.batch::<(String, i64)>(sql, values![], rows).await? {
        copies.extend(twins.get(&key).map(|&twin| (TrialId(id), twin)));
        own.insert(key, TrialId(id));
    }
    copy_results(tx, &copies).await?;

    let assigned = keys.iter().enumerate().map(|(index, key)| Assigned {
        trial: own[key],
        repeated: first_asker.get(key) != Some(&index),
    });
    Ok(assigned.collect())
}

fn new_row(origin: Origin, key: &str, wanted: &Wanted) -> Vec<Value> {
    let task = wanted.as_ref().ok();
    values![
        origin.search,
        origin.run,
        origin.generation,
        origin.is_final,
        key,
        task.map(json),
        task.and_then(Task::training).is_some(),
        task.map_or(0.0, Task::cost),
        task.map_or(0, Task::memory),
        if task.is_some() { "queued" } else { "invalid" },
        wanted.as_ref().err().cloned(),
    ]
}

/// Gives each queued trial of `pairs` the result of the finished twin beside it.
pub(super) async fn copy_results(tx: &mut Tx, pairs: &[(TrialId, TrialId)]) -> Result<()> {
    let sql = "SELECT checkpoint FROM trials WHERE id IN ({rows})";
    let checkpoints: Vec<(Option<String>,)> =
        tx.batch(sql, values![], column(pairs.iter().map(|pair| pair.0))).await?;
    tx.execute_batch(
        "WITH pair (id, twin) AS (VALUES {rows})
         UPDATE trials SET copied = 1, checkpoint = NULL, state = o.state, fitness = o.fitness,
             accuracy = o.accuracy, model = o.model, error = o.error, worker = o.worker, seconds = o.seconds,
             details = o.details, class_accuracy = o.class_accuracy
         FROM pair JOIN trials o ON o.id = pair.twin
         WHERE trials.id = pair.id AND trials.state = 'queued' AND o.state IN ('done', 'invalid')",
        values![],
        pairs.iter().map(|&(trial, twin)| values![trial, twin]).collect(),
    )
    .await?;
    blobs::release(tx, checkpoints.into_iter().filter_map(|(hash,)| hash).collect()).await
}

/// Deletes a run's unfinished final trainings that are not asked for now. With `spare_begun`, those
/// that have made a start go on, since the run may come to ask for them again.
pub(super) async fn drop_unwanted_finals(
    tx: &mut Tx,
    search: SearchId,
    run: usize,
    spare_begun: bool,
) -> Result<()> {
    let checkpoints: Vec<(Option<String>,)> = tx
        .all(
            "DELETE FROM trials
             WHERE search_id = ? AND run = ? AND state IN ('queued', 'running') AND is_final = 1
             AND id NOT IN (SELECT trial_id FROM finals WHERE search_id = ? AND run = ?)
             AND (? = 0 OR state = 'queued' AND checkpoint IS NULL)
             RETURNING checkpoint",
            values![search, run, search, run, spare_begun],
        )
        .await?;
    blobs::release(tx, checkpoints.into_iter().filter_map(|(hash,)| hash).collect()).await
}
