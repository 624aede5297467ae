//! A thousand workers in this one process. Each has its own TLS connection and one slot, and makes
//! a real worker's calls at a real worker's pace; only the executor is left out.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use swarmtune_proto::Client;
use swarmtune_shared::ids::{AttemptId, WorkerId};
use swarmtune_shared::lease::{DeviceInfo, Event, Heartbeat, Offer, Report, WorkerInfo};
use swarmtune_shared::task::{Measurement, Task};
use tokio::runtime::Runtime;

use crate::harness::{Site, sleep};
use crate::{coordinator, peak_megabytes, site};

const WORKERS: i64 = 1000;
const HEARTBEAT: Duration = Duration::from_secs(2);
const WARM_UP: f64 = 10.0;
const WINDOW: f64 = 60.0;

/// Several runs, so that there is work while one of them moves its swarm.
const SPEC: &str = "name = 's'\nruns = 4\nfunction = { name = 'sphere', delay = '1s' }
                    search = { algorithm = 'random', population = 2000, generations = 100 }";

/// When each trial began and ended.
type Spans = Arc<Mutex<Vec<(Instant, Instant)>>>;

pub fn run() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let site = site(SPEC);
    site.ok("submit s.toml");
    let (coordinator, runtime, spans) =
        (coordinator(&site), Runtime::new().unwrap(), Spans::default());
    let inside = runtime.enter();
    let workers: Vec<_> =
        (1..=WORKERS).map(|id| tokio::spawn(work(connect(&site), id, spans.clone()))).collect();
    drop(inside);
    sleep(WARM_UP);
    let from = Instant::now();
    sleep(WINDOW);
    let to = Instant::now();
    sleep(2.0);

    assert!(workers.iter().all(|worker| !worker.is_finished()), "a call failed");
    assert_eq!(
        (site.count("devices"), site.count("attempts WHERE ending = 'lost'")),
        (WORKERS as usize, 0)
    );
    let inside =
        |&(start, end): &(Instant, Instant)| end.min(to).saturating_duration_since(start.max(from));
    let busy: Duration = spans.lock().unwrap().iter().map(inside).sum();
    let share = busy.as_secs_f64() / (to - from).as_secs_f64() / WORKERS as f64;
    let connections = site.count(
        "pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
    );
    println!("  {WORKERS} workers: slots {:.1}% busy over {WINDOW} s", 100.0 * share);
    println!(
        "  coordinator: {:.0} MB at its peak, {connections} database connections",
        peak_megabytes(coordinator.id()).unwrap()
    );
    workers.iter().for_each(|worker| worker.abort());
    runtime.shutdown_timeout(Duration::from_secs(5));
}

/// Waits for one trial, as a worker that was waiting for a coordinator does.
pub fn lease_once(site: &Site) {
    let leases = Runtime::new().unwrap().block_on(async { connect(site).lease(offer(1, 0)).await });
    assert!(!leases.unwrap().is_empty());
}

fn connect(site: &Site) -> Client {
    let (address, token) = site.join();
    Client::connect(&address, &token.parse().unwrap()).unwrap()
}

fn offer(worker: i64, turn: i64) -> Offer {
    // Real attempt ids are random, which is harder on an index than a sequence is.
    let random = swarmtune_shared::random::Seed(worker as u64).derive("attempt", turn as u64);
    Offer {
        worker: WorkerInfo { id: WorkerId(worker), name: format!("worker-{worker}") },
        device: DeviceInfo { name: "cpu".into(), slots: 1, ..DeviceInfo::default() },
        free_slots: 1,
        first_attempt: AttemptId((random.0 >> 2) as i64),
    }
}

async fn work(client: Client, id: i64, spans: Spans) {
    let held = Mutex::new(Vec::new());
    let beat = async {
        loop {
            let (Offer { worker, device, .. }, attempts) =
                (offer(id, 0), held.lock().unwrap().clone());
            client.renew(Heartbeat { worker, devices: vec![device], attempts }).await.unwrap();
            tokio::time::sleep(HEARTBEAT).await;
        }
    };
    let train = async {
        let mut reports = Vec::new();
        for turn in 0.. {
            // A worker reports one trial while it asks for the next.
            let (owed, reporter) = (std::mem::take(&mut reports), client.clone());
            let reporting = tokio::spawn(async move { reporter.record(owed).await });
            for lease in client.lease(offer(id, turn)).await.unwrap() {
                let Ok(Task::Function { function, x, delay, .. }) =
                    serde_json::from_str(&lease.task)
                else {
                    return;
                };
                *held.lock().unwrap() = vec![lease.attempt];
                let start = Instant::now();
                tokio::time::sleep(delay).await;
                // Waking late is not work.
                spans.lock().unwrap().push((start, start + delay));
                let outcome =
                    Measurement { fitness: function.at(&x), ..Measurement::default() }.into();
                reports.push(Report { attempt: lease.attempt, event: Event::Finished(outcome) });
            }
            reporting.await.unwrap().unwrap();
        }
    };
    tokio::select! {
        () = beat => {}
        () = train => {}
    }
}
