//! The attempts that this worker holds, and the reports that it still owes on them.
//!
//! Invariant: an attempt is held, and so renewed, until the report that ends it is acknowledged. A
//! report is kept for as long as the coordinator is away.

use std::collections::{HashSet, VecDeque};
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use swarmtune_proto::{CallError, MAX_TEXT_CHARS};
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::images::Blob;
use swarmtune_shared::lease::{Event, Report};
use swarmtune_shared::task::{Measurement, Outcome};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::link::Link;

/// Even with the longest causes, this many fit in one message.
const REPORTS_AT_ONCE: usize = 400;

/// Weights that must be stored before the report that names them is sent.
#[derive(Clone)]
struct Parcel {
    attempt: AttemptId,
    weights: Bytes,
    /// The result that a model comes with. A checkpoint has none.
    measurement: Option<Measurement>,
}

struct State {
    held: HashSet<AttemptId>,
    reports: VecDeque<Report>,
    parcels: VecDeque<Parcel>,
    last_busy: Instant,
}

impl State {
    /// As many reports as are sure to fit in one message. One with details may fill it alone.
    fn next_reports(&self) -> Vec<Report> {
        let is_small = |report: &&Report| !matches!(&report.event, Event::Finished(Outcome::Measured(m)) if m.details.is_some());
        let small = self.reports.iter().take(REPORTS_AT_ONCE).take_while(is_small).count();
        self.reports.iter().take(small.max(1)).cloned().collect()
    }
}

pub(crate) struct Outbox {
    state: Mutex<State>,
    new_report: Notify,
    new_parcel: Notify,
}

impl Outbox {
    pub fn new() -> Outbox {
        let (held, reports, parcels) = Default::default();
        let state = Mutex::new(State { held, reports, parcels, last_busy: Instant::now() });
        Outbox { state, new_report: Notify::new(), new_parcel: Notify::new() }
    }

    pub fn hold(&self, attempt: AttemptId) {
        self.state.lock().unwrap().held.insert(attempt);
    }

    pub fn held(&self) -> Vec<AttemptId> {
        self.state.lock().unwrap().held.iter().copied().collect()
    }

    /// Notes that a slot is at work.
    pub fn note_work(&self) {
        self.state.lock().unwrap().last_busy = Instant::now();
    }

    /// How long there has been nothing to train and no result to deliver.
    pub fn idle_for(&self) -> Duration {
        let state = self.state.lock().unwrap();
        let returned =
            state.reports.iter().filter(|report| report.event == Event::Returned).count();
        if state.held.len() > returned { Duration::ZERO } else { state.last_busy.elapsed() }
    }

    /// Whether every report and parcel has been delivered.
    pub fn is_empty(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.reports.is_empty() && state.parcels.is_empty()
    }

    pub fn post(&self, attempt: AttemptId, mut event: Event) {
        if let Event::Crashed { cause, .. } | Event::Failed(cause) = &mut event {
            *cause = cause.chars().take(MAX_TEXT_CHARS).collect();
        }
        self.state.lock().unwrap().reports.push_back(Report { attempt, event });
        self.new_report.notify_one();
    }

    /// Posts a result, after its model if that is not empty.
    pub fn post_result(&self, attempt: AttemptId, outcome: Outcome, model: Vec<u8>) {
        match outcome {
            Outcome::Measured(measurement) if !model.is_empty() => {
                self.post_parcel(Parcel {
                    attempt,
                    weights: model.into(),
                    measurement: Some(measurement),
                });
            }
            outcome => self.post(attempt, Event::Finished(outcome)),
        }
    }

    pub fn post_checkpoint(&self, attempt: AttemptId, checkpoint: Vec<u8>) {
        self.post_parcel(Parcel { attempt, weights: checkpoint.into(), measurement: None });
    }

    fn post_parcel(&self, parcel: Parcel) {
        let parcels = &mut self.state.lock().unwrap().parcels;
        // Only the newest is worth sending, which bounds what a long outage piles up.
        parcels.retain(|older| older.attempt != parcel.attempt);
        parcels.push_back(parcel);
        self.new_parcel.notify_one();
    }

    /// Delivers what is posted, for ever. Weights go their own way, and hold no report up.
    pub async fn deliver(&self, link: &Link) -> Result<Infallible, CallError> {
        tokio::select! {
            failure = self.deliver_reports(link) => failure,
            failure = self.deliver_parcels(link) => failure,
        }
    }

    async fn deliver_reports(&self, link: &Link) -> Result<Infallible, CallError> {
        loop {
            let batch = self.state.lock().unwrap().next_reports();
            if batch.is_empty() {
                self.new_report.notified().await;
                continue;
            }
            let batch = &batch;
            link.call(|client| async move { client.record(batch.clone()).await }).await?;
            let mut state = self.state.lock().unwrap();
            state.reports.drain(..batch.len());
            for report in
                batch.iter().filter(|report| !matches!(report.event, Event::Checkpoint(_)))
            {
                state.held.remove(&report.attempt);
            }
        }
    }

    async fn deliver_parcels(&self, link: &Link) -> Result<Infallible, CallError> {
        loop {
            let next = self.state.lock().unwrap().parcels.front().cloned();
            let Some(Parcel { attempt, weights, measurement }) = next else {
                self.new_parcel.notified().await;
                continue;
            };
            let (blob, weights) = (Blob::of(&weights), &weights);
            match link.call(|client| async move { client.upload(blob, weights).await }).await {
                // The same blob was freed, or swept, between its chunks and its seal.
                Err(CallError::Mistake(_)) => continue,
                uploaded => uploaded?,
            }
            let event = match measurement {
                Some(measurement) => {
                    Event::Finished(Measurement { model: Some(blob), ..measurement }.into())
                }
                None => Event::Checkpoint(blob),
            };
            self.post(attempt, event);
            self.state
                .lock()
                .unwrap()
                .parcels
                .retain(|parcel| parcel.weights.as_ptr() != weights.as_ptr());
        }
    }
}
