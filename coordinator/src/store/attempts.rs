//! Records what becomes of attempts: reports, heartbeats and expiry.
//!
//! Invariant: every change goes through [`settle`], which reads the trial under its row lock and
//! applies the rules of [`Ledger`]. A silent worker may still be training, so no write trusts that
//! its attempt is still the live one.

use std::collections::{BTreeMap, HashMap, HashSet};

use swarmtune_shared::ids::{AttemptId, SearchId, TrialId};
use swarmtune_shared::images::Blob;
use swarmtune_shared::lease::{Event, Heartbeat, Report};
use swarmtune_shared::task::{Measurement, Outcome};

use super::ledger::{Happening, Ledger};
use super::sql::{Tx, Value, column, json, values};
use super::{Result, Store, Terms, blobs, devices};
use crate::schedule::BATCH_SECONDS;

impl Store {
    /// Records reports in order. Those of unknown attempts are dropped.
    pub async fn record(&self, reports: Vec<Report>) -> Result<()> {
        let mut tx = self.write().await?;
        let named = reports.iter().filter_map(|report| blob_in(&report.event)).collect();
        let missing = blobs::missing(&mut tx, named).await?;
        let happenings = reports.into_iter().filter_map(|Report { attempt, event }| {
            let event = match event {
                event if blob_in(&event).is_none_or(|blob| !missing.contains(&blob)) => event,
                Event::Checkpoint(_) => return None,
                // A final training without its model has to be done again.
                _ => Event::Returned,
            };
            Some((attempt, Happening::Reported(event)))
        });
        let changes = settle(&mut tx, happenings.collect()).await?;
        changes.commit(tx).await
    }

    /// Renews the listed attempts, and notes the workers' devices. Returns the attempts that are
    /// still wanted. A worker that lists no device is leaving, and gives back all that it holds,
    /// even a lease that never reached it.
    pub async fn renew(
        &self,
        heartbeats: &[Heartbeat],
        terms: Terms,
    ) -> Result<HashSet<AttemptId>> {
        let mut tx = self.write().await?;
        let leaving = heartbeats.iter().filter(|beat| beat.devices.is_empty());
        let sql = "SELECT id FROM attempts WHERE ended_at IS NULL AND worker_id IN ({rows})";
        let held = tx.batch(sql, values![], column(leaving.map(|beat| beat.worker.id))).await?;
        let changes = settle_all(&mut tx, held, Happening::Reported(Event::Returned)).await?;
        devices::note(&mut tx, heartbeats, terms).await?;
        let renewed: Vec<(i64,)> = tx
            .batch(
                "UPDATE attempts SET expires_at = {now} + ? WHERE id IN ({rows}) AND ending IS NULL
                 AND (SELECT s.state FROM trials t JOIN searches s ON s.id = t.search_id
                      WHERE t.id = attempts.trial_id) <> 'cancelled'
                 RETURNING id",
                values![terms.lease.as_secs_f64()],
                column(heartbeats.iter().flat_map(|beat| beat.attempts.iter().copied())),
            )
            .await?;
        changes.commit(tx).await?;
        Ok(renewed.into_iter().map(|(id,)| AttemptId(id)).collect())
    }

    /// Takes back the trials whose leases had run out at `time` on the database's clock, for all
    /// searches or `only` one, and forgets the devices of silent workers. Returns how many trials
    /// there were. The caller names the time, since it may have been frozen since it last checked
    /// that it was serving.
    pub async fn expire(&self, only: Option<SearchId>, time: f64) -> Result<usize> {
        let mut tx = self.write().await?;
        let expired = holding_up(&mut tx, only, time).await?;
        let count = expired.len();
        let changes = settle_all(&mut tx, expired, Happening::Lost).await?;
        tx.execute("DELETE FROM devices WHERE expires_at < ?", values![time]).await?;
        changes.commit(tx).await?;
        Ok(count)
    }

    /// Takes back, at once and without blame, every trial that `search` waits for. It is for a
    /// caller who knows that the coordinator which leased them is dead.
    pub async fn reclaim(&self, search: SearchId) -> Result<()> {
        let mut tx = self.write().await?;
        let held = holding_up(&mut tx, Some(search), f64::MAX).await?;
        let changes = settle_all(&mut tx, held, Happening::Reported(Event::Returned)).await?;
        tx.execute("DELETE FROM devices", values![]).await?;
        changes.commit(tx).await
    }
}

/// The live attempts that `search`, or else any search, waits for: its own, and its twins'.
async fn holding_up(tx: &mut Tx, search: Option<SearchId>, expired_by: f64) -> Result<Vec<(i64,)>> {
    let sql = "SELECT a.id FROM attempts a WHERE a.ended_at IS NULL AND a.expires_at < ?
               AND (SELECT 1 FROM trials t JOIN trials twin ON twin.key = t.key
                    WHERE t.id = a.trial_id AND twin.search_id = COALESCE(?, t.search_id)) = 1";
    tx.all(sql, values![expired_by, search]).await
}

fn blob_in(event: &Event) -> Option<Blob> {
    match event {
        Event::Checkpoint(blob) => Some(*blob),
        Event::Finished(Outcome::Measured(measurement)) => measurement.model,
        _ => None,
    }
}

/// An open trial, as [`settle`] read it and has changed it.
struct Open {
    ledger: Ledger,
    search: String,
    /// Too short to be worth a line in the log.
    is_brief: bool,
    /// The worker that the trial's row will name.
    worker: Option<String>,
    ended: Vec<(AttemptId, &'static str)>,
}

/// Changes to trials that are logged once they are durable.
#[must_use]
pub(super) struct Changes(BTreeMap<TrialId, Open>);

impl Changes {
    pub async fn commit(self, tx: Tx) -> Result<()> {
        tx.commit().await?;
        for (trial, Open { ledger, search, is_brief, ended, .. }) in &self.0 {
            for (attempt, ending) in ended {
                let (trial, attempt, error) = (trial.0, attempt.to_string(), ledger.error());
                let fitness = ledger.measurement().map(Measurement::in_users_sign);
                if error.is_some() || matches!(*ending, "lost" | "crashed") {
                    tracing::warn!(search, trial, attempt, error, "attempt {ending}");
                } else if !is_brief {
                    tracing::info!(search, trial, attempt, fitness, "attempt {ending}");
                }
            }
        }
        Ok(())
    }
}

/// Applies one happening to each of `attempts`.
pub(super) async fn settle_all(
    tx: &mut Tx,
    attempts: Vec<(i64,)>,
    happening: Happening,
) -> Result<Changes> {
    settle(tx, attempts.into_iter().map(|(id,)| (AttemptId(id), happening.clone())).collect()).await
}

async fn settle(tx: &mut Tx, happenings: Vec<(AttemptId, Happening)>) -> Result<Changes> {
    type Row = (
        i64,
        String,
        i64,
        String,
        Option<i64>,
        i64,
        i64,
        i64,
        Option<String>,
        Option<String>,
        f64,
        String,
    );
    let rows: Vec<Row> = tx
        .batch(
            "SELECT a.id, a.worker, t.id, t.state, t.attempt_id, t.crashes, t.losses, t.alone, t.checkpoint,
                 t.worker, t.cost, (SELECT name FROM searches WHERE id = t.search_id)
             FROM attempts a JOIN trials t ON t.id = a.trial_id WHERE a.id IN ({rows}) {lock t}",
            values![],
            column(happenings.iter().map(|(attempt, _)| *attempt)),
        )
        .await?;
    let (mut trials, mut owners, mut checkpoints) = (BTreeMap::new(), HashMap::new(), Vec::new());
    for (attempt, by, id, state, live, crashes, losses, alone, checkpoint, worker, cost, search) in
        rows
    {
        if matches!(state.as_str(), "queued" | "running") {
            checkpoints.extend(checkpoint.clone());
            let (live, alone) = (live.map(AttemptId), alone == 1);
            let ledger = Ledger { live, crashes, losses, alone, checkpoint, end: None };
            let is_brief = cost < BATCH_SECONDS;
            trials
                .insert(TrialId(id), Open { ledger, search, is_brief, worker, ended: Vec::new() });
            owners.insert(AttemptId(attempt), (TrialId(id), by));
        }
    }

    for (attempt, happening) in happenings {
        if let Happening::Reported(Event::Checkpoint(blob)) = &happening {
            checkpoints.push(blob.hash.to_string());
        }
        let Some((trial, by)) = owners.get(&attempt) else { continue };
        let open = trials.get_mut(trial).expect("it was added with its attempt");
        let ended = open.ledger.apply(attempt, happening);
        if !ended.is_empty() {
            open.worker = open.ledger.end.as_ref().map(|_| by.clone());
        }
        open.ended.extend(ended);
    }

    tx.execute_batch(
        "WITH new (id, state, attempt_id, crashes, losses, alone, checkpoint, fitness, accuracy, model,
             error, worker, seconds, details, class_accuracy) AS (VALUES {rows})
         UPDATE trials SET state = new.state, attempt_id = new.attempt_id, crashes = new.crashes,
             losses = new.losses, alone = new.alone, checkpoint = new.checkpoint, fitness = new.fitness,
             accuracy = new.accuracy, model = new.model, error = new.error, worker = new.worker,
             seconds = new.seconds, details = new.details, class_accuracy = new.class_accuracy
         FROM new WHERE trials.id = new.id",
        values![],
        trials.iter().map(|(&id, open)| updated_row(id, open)).collect(),
    )
    .await?;
    // An attempt can end twice in one batch, as when it is returned and its result follows.
    let endings: HashMap<_, _> =
        trials.values().flat_map(|open| open.ended.iter().copied()).collect();
    tx.execute_batch(
        "WITH new (id, ending) AS (VALUES {rows})
         UPDATE attempts SET ending = new.ending, ended_at = {now} FROM new WHERE attempts.id = new.id",
        values![],
        endings.into_iter().map(|(attempt, ending)| values![attempt, ending]).collect(),
    )
    .await?;
    blobs::release(tx, checkpoints).await?;
    Ok(Changes(trials))
}

fn updated_row(id: TrialId, Open { ledger, worker, .. }: &Open) -> Vec<Value> {
    let measured = ledger.measurement();
    let details = measured.and_then(|m| m.details.as_ref());
    values![
        id,
        ledger.state(),
        ledger.live,
        ledger.crashes,
        ledger.losses,
        ledger.alone,
        ledger.checkpoint.clone(),
        measured.map(|m| m.fitness),
        measured.and_then(|m| m.accuracy),
        measured.and_then(|m| m.model).map(|model| model.hash.to_string()),
        ledger.error().map(str::to_owned),
        worker.clone(),
        measured.map(|m| m.seconds),
        details.map(json),
        details.map(|details| json(&details.class_accuracy())),
    ]
}
