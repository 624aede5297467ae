//! An empty database, and a worker made of plain calls.

use std::any::Any;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use swarmtune_coordinator::direct_client;
use swarmtune_coordinator::store::{Fairness, Store, Terms};
use swarmtune_proto::{CallError, Submitted};
use swarmtune_shared::definition::Definition;
use swarmtune_shared::ids::{AttemptId, SearchId, WorkerId};
use swarmtune_shared::images::{Blob, Part, SetInfo, Shape};
use swarmtune_shared::lease::{DeviceInfo, Event, Heartbeat, Lease, Offer, Report, WorkerInfo};
use swarmtune_shared::spec::Source;
use swarmtune_shared::status::{Evaluation, SearchStatus};
use swarmtune_shared::task::{Measurement, Task};
use swarmtune_testkit::Postgres;

/// A search of one trial.
pub const ONE: &str =
    "name = 's'\nfunction.name = 'sphere'\nsearch = { population = 1, generations = 1 }";
/// Six particles over three rates, so most evaluations are repeats. Its images are a stand-in: the
/// store never looks inside a blob.
pub const RATES: &str =
    "name = 's'\ndata.name = 'usps'\ndropout.rate = { min = 0, max = 0.5, step = 0.25 }
                         search = { population = 6, generations = 3 }";

pub const TERMS: Terms = Terms { lease: Duration::from_secs(3600), only: None };

pub struct Rig {
    pub store: Store,
    pub url: String,
    _home: Box<dyn Any>,
}

pub fn define(text: &str, overrides: &[&str]) -> Definition {
    let overrides: Vec<String> = overrides.iter().map(ToString::to_string).collect();
    let spec = Source::new("test", text.as_bytes(), &overrides).unwrap().parse().unwrap();
    let images = spec.data.as_ref().map(|_| {
        SetInfo::new(
            Shape { channels: 1, height: 16, width: 16 },
            vec!["a".into(), "b".into()],
            Part { blob: Blob::of(b"train"), images: 7291 },
            Some(Part { blob: Blob::of(b"test"), images: 2007 }),
        )
    });
    Definition::new(spec, images).unwrap()
}

pub fn offer(device: &str, free_slots: usize, memory: u64) -> Offer {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    let id = NEXT.fetch_add(1, Ordering::Relaxed);
    Offer {
        worker: WorkerInfo { id: WorkerId(id), name: format!("w{id}") },
        device: DeviceInfo {
            name: device.into(),
            memory,
            slots: free_slots,
            ..DeviceInfo::default()
        },
        free_slots,
        first_attempt: AttemptId(id << 20),
    }
}

pub fn heartbeat(offer: &Offer, attempts: &[AttemptId]) -> Heartbeat {
    Heartbeat {
        worker: offer.worker.clone(),
        devices: vec![offer.device.clone()],
        attempts: attempts.to_vec(),
    }
}

pub fn finished(fitness: f64) -> Event {
    Event::Finished(Measurement { fitness, accuracy: Some(0.5), ..Measurement::default() }.into())
}

/// A result that depends on the task alone, as a real one does.
pub fn result_of(lease: &Lease) -> Event {
    finished(match serde_json::from_str(&lease.task).unwrap() {
        Task::Function { function, x, .. } => function.at(&x),
        Task::Training(_) | Task::Program(_) => {
            f64::from(Blob::of(lease.task.as_bytes()).hash.as_bytes()[0])
        }
    })
}

impl Rig {
    pub async fn sqlite() -> Rig {
        let folder = tempfile::tempdir().unwrap();
        Rig::at(format!("sqlite://{}/test.db", folder.path().display()), Box::new(folder)).await
    }

    pub async fn postgres() -> Option<Rig> {
        let server = Postgres::new()?;
        Some(Rig::at(server.url(), Box::new(server)).await)
    }

    async fn at(url: String, home: Box<dyn Any>) -> Rig {
        Rig { store: Store::open(&url.parse().unwrap()).await.unwrap(), url, _home: home }
    }

    pub fn sql(&self, sql: &str) -> Vec<String> {
        swarmtune_testkit::query(&self.url, sql)
    }

    /// Submits a search, and queues its first trials.
    pub async fn submit(&self, text: &str, overrides: &[&str]) -> Result<Submitted, CallError> {
        let read = |blob, range| {
            let content: &[u8] = if blob == Blob::of(b"train") { b"train" } else { b"test" };
            Ok(<&[u8]>::into(&content[range]))
        };
        let submitted = direct_client(&self.store).submit(&define(text, overrides), read).await;
        self.advance().await;
        submitted
    }

    pub async fn put(&self, content: &[u8]) -> Blob {
        let blob = Blob::of(content);
        direct_client(&self.store).upload(blob, &content.to_vec().into()).await.unwrap();
        blob
    }

    /// Advances runs until none can move.
    pub async fn advance(&self) {
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for (search, run) in self.store.due_runs(None).await.unwrap() {
                moved |= self.store.advance(search, run).await.unwrap();
            }
        }
    }

    pub async fn grant(&self, offer: &Offer, terms: Terms) -> Vec<Lease> {
        self.store.lease(&[offer], terms, &mut Fairness::default()).await.unwrap().leases.remove(0)
    }

    /// Leases all that is queued.
    pub async fn lease(&self) -> Vec<Lease> {
        self.grant(&offer("cpu", 1000, u64::MAX), TERMS).await
    }

    /// Leases the next trial, and lets the lease run out.
    pub async fn lease_and_lose(&self) -> Lease {
        let mut leases = self
            .grant(&offer("cpu", 1, u64::MAX), Terms { lease: Duration::ZERO, only: None })
            .await;
        assert_eq!(self.expire(None).await, 1);
        leases.remove(0)
    }

    /// Expires the leases that have under a second left.
    pub async fn expire(&self, only: Option<SearchId>) -> usize {
        self.store.expire(only, self.store.now().await.unwrap() + 1.0).await.unwrap()
    }

    pub async fn report(&self, lease: &Lease, event: Event) {
        self.store.record(vec![Report { attempt: lease.attempt, event }]).await.unwrap();
    }

    /// Trains until nothing is queued, reporting in reverse order. Returns the tasks trained.
    pub async fn finish(&self) -> Vec<String> {
        let mut trained = Vec::new();
        loop {
            self.advance().await;
            let leases = self.lease().await;
            if leases.is_empty() && self.store.due_runs(None).await.unwrap().is_empty() {
                return trained;
            }
            let reports = leases
                .iter()
                .rev()
                .map(|lease| Report { attempt: lease.attempt, event: result_of(lease) });
            self.store.record(reports.collect()).await.unwrap();
            trained.extend(leases.into_iter().map(|lease| lease.task));
        }
    }

    pub async fn status(&self, name: &str) -> SearchStatus {
        self.store.status(Some(name)).await.unwrap().remove(0)
    }

    pub async fn evaluations(&self, name: &str) -> Vec<Evaluation> {
        let (client, mut all) = (direct_client(&self.store), Vec::new());
        loop {
            match client.trials(name, all.last()).await.unwrap() {
                page if page.is_empty() => return all,
                page => all.extend(page),
            }
        }
    }

    /// Each evaluation's candidate and fitness.
    pub async fn results(&self, name: &str) -> Vec<(serde_json::Value, Option<f64>)> {
        self.evaluations(name).await.into_iter().map(|e| (e.params, e.fitness)).collect()
    }
}
