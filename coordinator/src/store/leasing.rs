//! Lends queued trials to the devices that ask for them.
//!
//! Invariant: a trial has at most one live attempt. Its row is locked from the moment that it is
//! picked until its attempt is stored, and other coordinators pass over it.

use std::collections::{HashMap, HashSet};

use swarmtune_shared::ids::{AttemptId, SearchId, TrialId};
use swarmtune_shared::lease::{Lease, MAX_LEASES, Offer};
use swarmtune_shared::program::CommandLine;
use swarmtune_shared::task::TRAINING_VERSION;

use super::ledger::Happening;
use super::sql::{Tx, column, values};
use super::{Result, Store, StoreError, Terms, attempts, blobs, devices, programs, trials};
use crate::schedule::{BATCH_SECONDS, Fairness, Queue, Queued, pack};

/// The most trials that are read from one search's queue in one round.
const MAX_CLAIMED: usize = 4096;
/// How far past its next trials a program's queue is read, since those may shun all who ask.
const LOOK_AHEAD: usize = 64;

/// What one round of leasing did.
#[derive(Debug)]
pub struct Granted {
    /// The leases for each offer, in the offers' order.
    pub leases: Vec<Vec<Lease>>,
    /// Whether trials were copied from twins or taken off processors, so that another round may
    /// find more to do.
    pub queue_changed: bool,
}

/// A running search with queued trials.
struct Backlog {
    id: SearchId,
    name: String,
    /// The cost of its next trial.
    cost: f64,
    /// Processors leave alone the trainings that fit in this many bytes.
    gpu_memory: Option<u64>,
    /// Its program, and the folder to run that in.
    command: Option<CommandLine>,
    workdir: Option<String>,
}

impl Store {
    /// What each offer was granted before, if it has been answered already.
    pub async fn replay(&self, offers: &[&Offer]) -> Result<HashMap<AttemptId, Vec<Lease>>> {
        let mut tx = self.read().await?;
        let sql = "SELECT id FROM attempts WHERE id IN ({rows})";
        let firsts = column(offers.iter().map(|offer| offer.first_attempt));
        let mut granted = HashMap::new();
        for (first,) in tx.batch::<(i64,)>(sql, values![], firsts).await? {
            type Row = (i64, i64, String, String, Option<String>, Option<i64>, i64, Option<String>);
            let rows: Vec<Row> = tx
                .all(
                    "SELECT a.id, t.id, s.name, t.task, t.checkpoint, b.bytes, t.alone, s.workdir
                     FROM attempts a JOIN trials t ON t.id = a.trial_id JOIN searches s ON s.id = t.search_id
                     LEFT JOIN blobs b ON b.hash = t.checkpoint
                     WHERE a.id >= ? AND a.id < ? AND a.ending IS NULL ORDER BY a.id",
                    values![first, first + MAX_LEASES as i64],
                )
                .await?;
            let mut leases = Vec::new();
            for (attempt, trial, search, task, hash, bytes, alone, workdir) in rows {
                let (attempt, trial, checkpoint) =
                    (AttemptId(attempt), TrialId(trial), blobs::named(hash, bytes)?);
                leases.push(Lease {
                    attempt,
                    trial,
                    search,
                    task,
                    checkpoint,
                    alone: alone == 1,
                    workdir,
                });
            }
            granted.insert(AttemptId(first), leases);
        }
        Ok(granted)
    }

    /// Fills the offers' free slots. None of them may have been answered before: see
    /// [`Store::replay`].
    ///
    /// GPUs come first. While one is connected, processors get no training that it could hold, and
    /// a GPU with nothing to do takes over what they have begun.
    pub async fn lease(
        &self,
        offers: &[&Offer],
        terms: Terms,
        fairness: &mut Fairness,
    ) -> Result<Granted> {
        let mut tx = self.write().await?;
        let mut granted = Granted { leases: vec![Vec::new(); offers.len()], queue_changed: false };
        let (gpus, cpus): (Vec<usize>, Vec<usize>) =
            (0..offers.len()).partition(|&i| offers[i].device.is_gpu());
        let backlogs = backlogs(&mut tx, terms).await?;
        for group in [&gpus, &cpus] {
            if group.is_empty() || backlogs.is_empty() {
                continue;
            }
            let asking: Vec<&Offer> = group.iter().map(|&i| offers[i]).collect();
            let mut queues = Vec::new();
            let (loads, mut keys) = (loads(&mut tx, &backlogs).await?, HashSet::new());
            for backlog in &backlogs {
                let (trials, copied) = claim(&mut tx, backlog, &asking, &mut keys).await?;
                granted.queue_changed |= copied;
                let load = loads.get(&backlog.id.0).copied().unwrap_or(0.0);
                let command = backlog.command.clone();
                queues.push(Queue { search: backlog.id, command, load, trials: trials.into() });
            }
            let packed = pack(&asking, queues, fairness);
            start_attempts(&mut tx, &asking, &packed, terms).await?;
            if backlogs.len() > 1 || terms.only.is_some() {
                check_twins_again(&mut tx, &packed).await?;
            }
            for (&index, leases) in group.iter().zip(packed) {
                granted.leases[index] = leases;
            }
        }

        let idle = gpus.iter().filter(|&&i| granted.leases[i].is_empty()).map(|&i| offers[i]);
        let idle = idle.filter(|offer| offer.device.takes(None));
        let overtaken = on_processors(&mut tx, &idle.collect::<Vec<_>>(), terms).await?;
        granted.queue_changed |= !overtaken.is_empty();
        attempts::settle_all(&mut tx, overtaken, Happening::Superseded).await?.commit(tx).await?;
        Ok(granted)
    }
}

async fn backlogs(tx: &mut Tx, terms: Terms) -> Result<Vec<Backlog>> {
    type Row = (i64, String, f64, i64, Option<String>, Option<String>);
    let rows: Vec<Row> = tx
        .all(
            "SELECT s.id, s.name, t.cost, t.trains, s.command, s.workdir
             FROM searches s JOIN trials t ON t.id = (
                 SELECT id FROM trials WHERE search_id = s.id AND state = 'queued'
                 ORDER BY generation, cost DESC, id LIMIT 1)
             WHERE s.state = 'running' AND s.training_version = ? AND s.id = COALESCE(?, s.id)
             ORDER BY s.id",
            values![i64::from(TRAINING_VERSION), terms.only],
        )
        .await?;
    let mut backlogs = Vec::new();
    for (id, name, cost, trains, command, workdir) in rows {
        let id = SearchId(id);
        let gpu_memory = if trains == 1 { devices::largest(tx, id).await?.of_gpus } else { None };
        let command = command.as_deref().map(serde_json::from_str).transpose()?;
        backlogs.push(Backlog { id, name, cost, gpu_memory, command, workdir });
    }
    Ok(backlogs)
}

/// How many slots each search holds. It matters only where several compete.
async fn loads(tx: &mut Tx, backlogs: &[Backlog]) -> Result<HashMap<i64, f64>> {
    if backlogs.len() < 2 {
        return Ok(HashMap::new());
    }
    let sql = "SELECT t.search_id, SUM(CASE WHEN t.cost < ? THEN t.cost / ? ELSE 1.0 END)
               FROM attempts a LEFT JOIN trials t ON t.id = a.trial_id
               WHERE a.ended_at IS NULL GROUP BY t.search_id";
    Ok(tx
        .all::<(i64, f64)>(sql, values![BATCH_SECONDS, BATCH_SECONDS])
        .await?
        .into_iter()
        .collect())
}

/// Locks as many of a search's next trials as `offers` could take: earlier generations first, and
/// in each the longest first. A trial whose twin is running, or among `keys`, waits for it. One
/// whose twin has finished gets its result here, which the flag reports.
async fn claim(
    tx: &mut Tx,
    backlog: &Backlog,
    offers: &[&Offer],
    keys: &mut HashSet<String>,
) -> Result<(Vec<Queued>, bool)> {
    let takers = || offers.iter().filter(|offer| offer.device.takes(backlog.command.as_ref()));
    let Some(memory) = takers().map(|offer| offer.device.memory).max() else {
        return Ok((Vec::new(), false));
    };
    let spare = if backlog.command.is_some() { LOOK_AHEAD } else { 0 };
    let slots = spare + takers().map(|offer| offer.free_slots).sum::<usize>();
    let wanted =
        slots.saturating_mul((BATCH_SECONDS / backlog.cost).max(1.0) as usize).min(MAX_CLAIMED);
    let left_to_gpus = backlog.gpu_memory.filter(|_| !offers[0].device.is_gpu());

    type Row = (i64, String, String, f64, i64, i64, i64, Option<String>, Option<i64>, Option<i64>);
    let rows: Vec<Row> = tx
        .all(
            "SELECT t.id, t.key, t.task, t.cost, t.memory, t.trains, t.alone, t.checkpoint,
                 (SELECT bytes FROM blobs WHERE hash = t.checkpoint),
                 (SELECT id FROM trials WHERE key = t.key AND state IN ('done', 'invalid') LIMIT 1)
             FROM trials t WHERE t.search_id = ? AND t.state = 'queued' AND t.memory <= ? AND t.memory > ?
             AND (SELECT id FROM trials WHERE key = t.key AND attempt_id IS NOT NULL LIMIT 1) IS NULL
             ORDER BY t.generation, t.cost DESC, t.id LIMIT ? {claim t}",
            values![backlog.id, memory, left_to_gpus.map_or(-1, |bytes| bytes as i64), wanted],
        )
        .await?;
    let (mut queued, mut copies) = (Vec::new(), Vec::new());
    for (id, key, task, cost, memory, trains, alone, hash, bytes, twin) in rows {
        let trial = TrialId(id);
        if let Some(twin) = twin {
            copies.push((trial, TrialId(twin)));
        } else if keys.insert(key) {
            let (search, checkpoint) = (backlog.name.clone(), blobs::named(hash, bytes)?);
            let (memory, trains, alone) = (memory as u64, trains == 1, alone == 1);
            let (workdir, shuns) = (backlog.workdir.clone(), Vec::new());
            queued.push(Queued {
                trial,
                search,
                task,
                checkpoint,
                alone,
                workdir,
                cost,
                memory,
                trains,
                shuns,
            });
        }
    }
    if let Some(command) = &backlog.command {
        programs::shun_failures(tx, backlog.id, command, &mut queued).await?;
    }
    trials::copy_results(tx, &copies).await?;
    Ok((queued, !copies.is_empty()))
}

async fn start_attempts(
    tx: &mut Tx,
    offers: &[&Offer],
    leases: &[Vec<Lease>],
    terms: Terms,
) -> Result<()> {
    let (mut attempts, mut trials) = (Vec::new(), Vec::new());
    for (Offer { worker, device, .. }, leases) in offers.iter().zip(leases) {
        for &Lease { attempt, trial, .. } in leases {
            attempts.push(values![
                attempt,
                trial,
                worker.id,
                worker.name.as_str(),
                device.name.as_str()
            ]);
            trials.push(values![trial, attempt, worker.name.as_str()]);
        }
    }
    tx.execute_batch(
        "WITH new AS (VALUES {rows})
         INSERT INTO attempts (id, trial_id, worker_id, worker, device, started_at, expires_at)
         SELECT new.*, {now}, {now} + ? FROM new",
        values![terms.lease.as_secs_f64()],
        attempts,
    )
    .await?;
    tx.execute_batch(
        "WITH new (id, attempt_id, worker) AS (VALUES {rows})
         UPDATE trials SET state = 'running', attempt_id = new.attempt_id, worker = new.worker,
             attempts = attempts + 1
         FROM new WHERE trials.id = new.id",
        values![],
        trials,
    )
    .await
}

/// Fails the round if a twin of a leased trial has finished since [`claim`] looked, as one that
/// another coordinator leased can. From here on, an index keeps any twin from starting.
async fn check_twins_again(tx: &mut Tx, leases: &[Vec<Lease>]) -> Result<()> {
    let sql = "SELECT 1 FROM trials t WHERE t.id IN ({rows}) AND (
               SELECT id FROM trials WHERE key = t.key AND state IN ('done', 'invalid') LIMIT 1) IS NOT NULL";
    let trials = column(leases.iter().flatten().map(|lease| lease.trial));
    match tx.batch::<()>(sql, values![], trials).await?.is_empty() {
        true => Ok(()),
        false => Err(StoreError::Contention("a trial's twin has just finished".into())),
    }
}

/// The trainings on processors that `idle` GPUs could take over.
async fn on_processors(tx: &mut Tx, idle: &[&Offer], terms: Terms) -> Result<Vec<(i64,)>> {
    let Some(memory) = idle.iter().map(|offer| offer.device.memory).max() else {
        return Ok(Vec::new());
    };
    let slots: usize = idle.iter().map(|offer| offer.free_slots).sum();
    let sql = "SELECT a.id FROM attempts a WHERE a.ended_at IS NULL AND a.device = 'cpu' AND (
                   SELECT t.trains = 1 AND t.memory <= ? AND s.state = 'running' AND s.id = COALESCE(?, s.id)
                       AND s.training_version = ?
                   FROM trials t JOIN searches s ON s.id = t.search_id WHERE t.id = a.trial_id)
               ORDER BY a.started_at DESC LIMIT ?";
    tx.all(sql, values![memory, terms.only, i64::from(TRAINING_VERSION), slots]).await
}
