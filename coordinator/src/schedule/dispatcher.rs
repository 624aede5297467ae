//! The loop that answers workers.
//!
//! It takes all the calls that have come in since its last round and makes one transaction of each
//! kind, so a thousand workers cost about as many commits as one.
//!
//! Invariant: no lease is expired until this coordinator has been able to renew leases for a whole
//! lease without a break. A worker is never blamed for the coordinator's or the database's absence.

use std::collections::HashSet;
use std::time::Duration;

use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::lease::{Heartbeat, Lease, Offer, Report};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Fairness, POLL, Signals, Trouble, within};
use crate::store::{Store, StoreError, Terms};

/// How long an offer waits for trials before it is answered with none.
const OFFER_WAIT: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(60);
/// The most calls in one round, and waiting for the next.
const CALLS_AT_ONCE: usize = 4096;

/// A call whose reply is dropped has failed, and its worker makes it again.
enum Call {
    Lease(Offer, oneshot::Sender<Vec<Lease>>),
    Record(Vec<Report>, oneshot::Sender<()>),
    Renew(Heartbeat, oneshot::Sender<Vec<AttemptId>>),
}

/// Where calls are handed in. Each method returns none if the database could not be reached.
#[derive(Clone)]
pub(crate) struct Desk(mpsc::Sender<Call>);

impl Desk {
    pub async fn lease(&self, offer: Offer) -> Option<Vec<Lease>> {
        self.call(|reply| Call::Lease(offer, reply)).await
    }

    pub async fn record(&self, reports: Vec<Report>) -> Option<()> {
        self.call(|reply| Call::Record(reports, reply)).await
    }

    /// Returns the attempts that are no longer wanted.
    pub async fn renew(&self, heartbeat: Heartbeat) -> Option<Vec<AttemptId>> {
        self.call(|reply| Call::Renew(heartbeat, reply)).await
    }

    async fn call<T>(&self, call: impl FnOnce(oneshot::Sender<T>) -> Call) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.0.send(call(reply)).await.ok()?;
        answer.await.ok()
    }
}

struct Waiting {
    offer: Offer,
    reply: oneshot::Sender<Vec<Lease>>,
    until: Instant,
    /// Whether it is known not to have been answered before.
    is_new: bool,
}

pub(crate) struct Dispatcher<'a> {
    store: &'a Store,
    terms: Terms,
    signals: &'a Signals,
    calls: mpsc::Receiver<Call>,
    offers: Vec<Waiting>,
    fairness: Fairness,
    /// By the database's clock: when the unbroken service began, and when it was last confirmed.
    service: Option<(f64, f64)>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(store: &'a Store, terms: Terms, signals: &'a Signals) -> (Dispatcher<'a>, Desk) {
        let (desk, calls) = mpsc::channel(CALLS_AT_ONCE);
        let (offers, fairness) = (Vec::new(), Fairness::default());
        (Dispatcher { store, terms, signals, calls, offers, fairness, service: None }, Desk(desk))
    }

    /// Runs until it is dropped.
    pub async fn run(mut self) {
        let (mut trouble, mut next_poll) = (Trouble::default(), Instant::now());
        loop {
            let mut calls = Vec::new();
            let is_woken = tokio::select! {
                1.. = self.calls.recv_many(&mut calls, CALLS_AT_ONCE) => false,
                () = self.signals.trials_queued.notified() => true,
                () = sleep_until(next_poll) => false,
            };
            let is_polling = Instant::now() >= next_poll;
            if is_polling {
                next_poll = Instant::now() + POLL;
            }
            let result = within(PATIENCE, self.round(calls, is_woken, is_polling)).await;
            trouble.note(&result, self.signals);
            if let Err(error) = result {
                // A commit whose answer was lost may have granted any of these.
                self.offers.iter_mut().for_each(|waiting| waiting.is_new = false);
                self.signals.trials_queued.notify_one();
                if matches!(error, StoreError::Contention(_)) {
                    sleep(POLL / 25).await;
                } else {
                    self.service = None;
                    sleep(POLL).await;
                }
            }
            let now = Instant::now();
            for waiting in
                self.offers.extract_if(.., |waiting| waiting.is_new && waiting.until < now)
            {
                waiting.reply.send(Vec::new()).ok();
            }
        }
    }

    async fn round(
        &mut self,
        calls: Vec<Call>,
        is_woken: bool,
        is_polling: bool,
    ) -> Result<(), StoreError> {
        let (mut reports, mut recorded) = (Vec::new(), Vec::new());
        let (mut heartbeats, mut renewed) = (Vec::new(), Vec::new());
        let mut may_lease = is_woken || is_polling;
        for call in calls {
            match call {
                Call::Lease(offer, reply) => {
                    self.offers.retain(|old| old.offer.first_attempt != offer.first_attempt);
                    let until = Instant::now() + OFFER_WAIT;
                    self.offers.push(Waiting { offer, reply, until, is_new: false });
                    may_lease = true;
                }
                Call::Record(batch, reply) => {
                    reports.extend(batch);
                    recorded.push(reply);
                }
                Call::Renew(heartbeat, reply) => {
                    if heartbeat.devices.is_empty() {
                        self.offers.retain(|old| old.offer.worker.id != heartbeat.worker.id);
                        may_lease = true;
                    }
                    heartbeats.push(heartbeat);
                    renewed.push(reply);
                }
            }
        }

        if !recorded.is_empty() {
            let count = reports.len() as u64;
            self.store.record(reports).await?;
            self.signals.reports.inc_by(count);
            self.signals.runs_due.notify_one();
            recorded.into_iter().for_each(|reply| reply.send(()).unwrap_or(()));
        }
        if !heartbeats.is_empty() {
            let wanted: HashSet<_> = self.store.renew(&heartbeats, self.terms).await?;
            for (Heartbeat { mut attempts, .. }, reply) in heartbeats.into_iter().zip(renewed) {
                attempts.retain(|attempt| !wanted.contains(attempt));
                reply.send(attempts).ok();
            }
        }
        if is_polling {
            self.expire().await?;
        }
        if may_lease { self.lease().await } else { Ok(()) }
    }

    async fn expire(&mut self) -> Result<(), StoreError> {
        let (now, lease) = (self.store.now().await?, self.terms.lease.as_secs_f64());
        // A gap means that this process was frozen, its machine slept, or the clock jumped.
        let usual_gaps = 0.0..(lease / 2.0).max(4.0 * POLL.as_secs_f64());
        let unbroken = self.service.filter(|&(_, last)| usual_gaps.contains(&(now - last)));
        let since = unbroken.map_or(now, |(since, _)| since);
        self.service = Some((since, now));
        if now - since >= lease {
            self.signals.expiries.inc_by(self.store.expire(self.terms.only, now).await? as u64);
        }
        Ok(())
    }

    async fn lease(&mut self) -> Result<(), StoreError> {
        self.offers.retain(|waiting| !waiting.reply.is_closed());
        let unsure: Vec<_> = self.offers.iter().filter(|w| !w.is_new).map(|w| &w.offer).collect();
        if !unsure.is_empty() {
            let mut earlier = self.store.replay(&unsure).await?;
            self.answer(|offer| earlier.remove(&offer.first_attempt));
            self.offers.iter_mut().for_each(|waiting| waiting.is_new = true);
        }
        if self.offers.is_empty() {
            return Ok(());
        }

        let offers: Vec<_> = self.offers.iter().map(|waiting| &waiting.offer).collect();
        let granted = self.store.lease(&offers, self.terms, &mut self.fairness).await?;
        let count: usize = granted.leases.iter().map(Vec::len).sum();
        let mut leases = granted.leases.into_iter();
        self.answer(|_| leases.next().filter(|leases| !leases.is_empty()));
        self.signals.leases.inc_by(count as u64);
        if granted.queue_changed {
            self.signals.search_changed();
        } else if count > 0 && !self.offers.is_empty() {
            self.signals.trials_queued.notify_one();
        }
        Ok(())
    }

    /// Goes through the offers in order, and answers those that `leases_for` has an answer for.
    fn answer(&mut self, mut leases_for: impl FnMut(&Offer) -> Option<Vec<Lease>>) {
        for waiting in std::mem::take(&mut self.offers) {
            match leases_for(&waiting.offer) {
                Some(leases) => drop(waiting.reply.send(leases)),
                None => self.offers.push(waiting),
            }
        }
    }
}
