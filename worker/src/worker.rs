//! A worker's life: its devices, its heartbeat, and its leave-taking.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use swarmtune_proto::{CallError, Locator};
use swarmtune_shared::ids::{AttemptId, WorkerId};
use swarmtune_shared::lease::{DeviceInfo, Heartbeat, WorkerInfo};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::Share;
use crate::cache::Cache;
use crate::link::Link;
use crate::outbox::Outbox;
use crate::program::Programs;
use crate::station::Station;

/// How a worker works.
#[derive(Clone)]
pub struct Settings {
    /// Where its coordinator is.
    pub locator: Locator,
    /// What it is called in `workers` and `trials`.
    pub name: String,
    /// The devices that it trains on.
    pub shares: Vec<Share>,
    /// The users' programs that it runs, and their devices.
    pub programs: Programs,
    /// The bytes that trials may take on each device, if not most of what it has.
    pub memory: Option<u64>,
    /// Where images are kept.
    pub cache: PathBuf,
    /// The program to start as an executor.
    pub program: PathBuf,
    /// How often a training is saved.
    pub checkpoint_every: Duration,
    /// How long a training may make no step.
    pub stall_timeout: Duration,
    /// How long it may have nothing to do.
    pub exit_when_idle: Option<Duration>,
    /// How long it may take to hand in its results and trials when it is stopped, once its
    /// programs have ended.
    pub grace: Duration,
}

impl Settings {
    /// All its devices, of which there must be one. Where programs run on one too, it has the slots
    /// of their berth.
    pub fn all_shares(&self) -> Vec<Share> {
        let berths = || self.programs.berths.iter().map(|berth| berth.share);
        let others = self.shares.iter().filter(|share| berths().all(|b| b.device != share.device));
        berths().chain(others.copied()).collect()
    }
}

/// Why a worker cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// The coordinator refuses it, or was never there.
    #[error(transparent)]
    Link(#[from] CallError),
    /// None of its devices passed its first check, for these reasons.
    #[error("{0}")]
    NoDevice(String),
}

/// What a worker's stations share.
pub(crate) struct Worker {
    pub settings: Settings,
    pub info: WorkerInfo,
    pub link: Link,
    pub cache: Cache,
    pub outbox: Outbox,
    /// The attempts that the last heartbeat was told to stop.
    pub revoked: watch::Sender<Vec<AttemptId>>,
    /// Whether it has been asked to stop, and waits for its programs.
    pub is_leaving: watch::Sender<bool>,
    pub programs_at_work: watch::Sender<usize>,
    /// The devices that have been checked, by name.
    devices: watch::Sender<BTreeMap<String, DeviceInfo>>,
}

/// Trains what the coordinator hands out until `stop`, or until it has been idle for too long. It
/// then delivers what it has finished, and hands back the rest.
pub async fn work(settings: Settings, stop: impl Future<Output = ()>) -> Result<(), WorkerError> {
    let worker = Worker {
        info: WorkerInfo { id: WorkerId(crate::random_id()), name: settings.name.clone() },
        link: Link::new(settings.locator.clone()),
        cache: Cache::new(settings.cache.clone()),
        outbox: Outbox::new(),
        revoked: watch::Sender::default(),
        is_leaving: watch::Sender::default(),
        programs_at_work: watch::Sender::default(),
        devices: watch::Sender::default(),
        settings,
    };
    let mut delivery = pin!(worker.outbox.deliver(&worker.link));
    let stations = worker
        .settings
        .all_shares()
        .into_iter()
        .map(|share| Station::run(&worker, share).boxed_local());
    tokio::select! {
        // A signal to the whole process group ends executors too, which is then no crash.
        biased;
        () = stop.then(|()| worker.wind_down()) => {}
        () = worker.idle_too_long() => tracing::info!("idle for too long; leaving"),
        Err(error) = worker.beat() => return Err(error.into()),
        Err(error) = &mut delivery => return Err(error.into()),
        (Err(error), ..) = select_all(stations) => return Err(error),
    }

    if worker.link.has_answered() {
        let delivered = async {
            while !worker.outbox.is_empty()
                && timeout(Duration::from_millis(5), &mut delivery).await.is_err()
            {}
        };
        let farewell =
            Heartbeat { worker: worker.info.clone(), devices: Vec::new(), attempts: Vec::new() };
        let farewell = &farewell;
        let leaving =
            worker.link.call(|client| async move { client.renew(farewell.clone()).await });
        // What is not handed back in time goes back when its lease runs out.
        timeout(worker.settings.grace / 2, delivered).await.ok();
        timeout(worker.settings.grace / 2, leaving).await.ok();
    }
    Ok(())
}

impl Worker {
    /// Tells the coordinator how a device is.
    ///
    /// # Errors
    /// No device has ever worked. One that worked once is waited for instead.
    pub fn describe(&self, device: &DeviceInfo) -> Result<(), WorkerError> {
        self.devices
            .send_modify(|devices| drop(devices.insert(device.name.clone(), device.clone())));
        let devices = self.devices.borrow();
        let never_worked = devices.values().filter(|device| device.model.is_empty());
        let faults: Vec<&str> = never_worked.filter_map(|device| device.fault.as_deref()).collect();
        match faults.len() == self.settings.all_shares().len() {
            true => Err(WorkerError::NoDevice(faults.join("\n"))),
            false => Ok(()),
        }
    }

    async fn beat(&self) -> Result<Infallible, CallError> {
        let mut devices = self.devices.subscribe();
        // A heartbeat with no device would be a farewell.
        devices.wait_for(|devices| !devices.is_empty()).await.ok();
        loop {
            let heartbeat = || Heartbeat {
                worker: self.info.clone(),
                devices: self.devices.borrow().values().cloned().collect(),
                attempts: self.outbox.held(),
            };
            let renewal =
                self.link.call(|client| async move { client.renew(heartbeat()).await }).await?;
            self.link.set_lease(renewal.lease);
            self.revoked.send_replace(renewal.revoked);
            timeout(self.link.pace(), devices.changed()).await.ok();
        }
    }

    /// Gives programs their grace period. Their leases are renewed meanwhile, so that no other
    /// worker starts from a checkpoint that is half written.
    async fn wind_down(&self) {
        self.is_leaving.send_replace(true);
        let mut at_work = self.programs_at_work.subscribe();
        let mut ended = pin!(at_work.wait_for(|&count| count == 0).map(drop));
        if timeout(Duration::from_secs(1), &mut ended).await.is_err() {
            tracing::warn!("waiting for programs to save their work");
            ended.await;
        }
    }

    async fn idle_too_long(&self) {
        let Some(limit) = self.settings.exit_when_idle else { return std::future::pending().await };
        while let Some(left) = limit.checked_sub(self.outbox.idle_for()) {
            sleep(left.max(Duration::from_millis(50))).await;
        }
    }
}
