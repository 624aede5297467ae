//! Every kind of fault, mixed at random. It takes minutes, so it runs on request:
//!
//! ```sh
//! SWARMTUNE_CHAOS_SEED=7 cargo test --test cli -- --ignored chaos
//! ```

use std::fs;

use rustix::process::Signal;
use swarmtune_shared::random::{Random, Seed};

use crate::harness::*;

const ROUNDS: usize = 300;
const LEASE: f64 = 2.0;

/// Real trainings of a few checkpoints each. It is extended whenever it finishes early.
const SPEC: &str = "name = 's'
data = { name = 'mnist-sample', train = 256 }
fcae = { conv_layers = [1, 2], maps = [4, 16], epochs = 12, batch = 32 }
search = { population = 6, generations = GENERATIONS, algorithm = 'random' }
final = { epochs = 8, repeats = 1 }";

struct Cluster<'a> {
    site: &'a Site,
    /// The way from the workers to the coordinators, and from those to PostgreSQL.
    links: [Proxy; 3],
    addresses: [String; 2],
    coordinators: [Option<Process>; 2],
    workers: [Option<Process>; 3],
}

impl Cluster<'_> {
    /// Starts whatever is not running.
    fn mend(&mut self) {
        let Cluster { site, links, addresses, coordinators, workers } = self;
        let url = site.url.replace(&site.postgres.as_ref().unwrap().address(), &links[2].address);
        for (coordinator, address) in coordinators.iter_mut().zip(addresses) {
            if !coordinator.as_mut().is_some_and(Process::is_alive) {
                let line = format!("coordinator --listen {address} --lease {LEASE}s --db {url}");
                *coordinator = Some(site.spawn(&line));
            }
        }
        for (index, worker) in workers.iter_mut().enumerate().filter(|(_, worker)| worker.is_none())
        {
            let (first, second) = (&links[index % 2].address, &links[1 - index % 2].address);
            *worker = Some(site.spawn(&format!(
                "worker --coordinator {first},{second} --token {} --slots {} --threads 1 --cache-dir cache{index} \
                 --checkpoint-every 100ms --stall-timeout 2s",
                site.json("token")["token"].as_str().unwrap(),
                1 + index % 2,
            )));
        }
    }

    fn strike(&mut self, random: &mut Random) {
        let (w, c, pause) = (random.below(3), random.below(2), random.between(0.0, 1.5 * LEASE));
        let fault = random.below(12);
        if matches!(fault, 3 | 4) {
            // An idle executor stays frozen unnoticed, and three of them rightly fail a trial.
            for executor in self.workers.iter().flatten().filter_map(Process::executor) {
                signal(executor, Signal::CONT);
            }
        }
        let (worker, coordinator) = (&mut self.workers[w], &mut self.coordinators[c]);
        let freeze = |process: &Option<Process>| {
            process.as_ref().unwrap().signal(Signal::STOP);
            sleep(pause);
            process.as_ref().unwrap().signal(Signal::CONT);
        };
        let hit_executor =
            |which| worker.as_ref().unwrap().executor().map(|pid| signal(pid, which));
        match fault {
            0 => {
                hit_executor(Signal::CONT);
                *worker = None;
            }
            1 => {
                let mut worker = worker.take().unwrap();
                worker.signal(Signal::TERM);
                // One that is still starting up has no handler yet.
                assert!(matches!(worker.wait(), Some(0) | None));
            }
            2 => freeze(worker),
            3 => drop(hit_executor(Signal::KILL)),
            4 => drop(hit_executor(Signal::STOP)),
            5 => *coordinator = None,
            6 => self.coordinators = [None, None],
            7 => freeze(coordinator),
            8 => {
                self.links[w].set_cut(true);
                sleep(pause);
                self.links[w].set_cut(false);
            }
            9 => self.links[w].drop_connections(),
            10 => {
                self.site.postgres.as_ref().unwrap().crash();
                sleep(pause / 2.0);
                self.site.postgres.as_ref().unwrap().start("");
            }
            _ => {
                for entry in
                    fs::read_dir(self.site.path(&format!("cache{w}"))).into_iter().flatten()
                {
                    fs::write(entry.unwrap().path(), "damaged").ok();
                }
            }
        }
    }
}

#[test]
#[ignore = "takes minutes"]
fn a_storm_of_faults_changes_no_bit() {
    let seed = std::env::var("SWARMTUNE_CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let Some(mut site) = Site::postgres("") else { return };
    let extend = |site: &Site, generations: usize| {
        let spec = SPEC.replace("GENERATIONS", &generations.to_string());
        fs::write(site.path("s.toml"), &spec).unwrap();
        site.ok("submit s.toml");
        spec
    };
    let (mut generations, mut random) = (10, Seed(seed).stream());
    let mut spec = extend(&site, generations);

    let addresses = [(); 2].map(|()| format!("127.0.0.1:{}", swarmtune_testkit::spare_port()));
    let links = [&addresses[0], &addresses[1], &site.postgres.as_ref().unwrap().address()]
        .map(|to| Proxy::to(to));
    let mut cluster = Cluster {
        site: &site,
        links,
        addresses,
        coordinators: [None, None],
        workers: [None, None, None],
    };
    for _ in 0..ROUNDS {
        // A trial that is struck again and again is rightly failed, so it is left to finish.
        until("no trial is near its limits", || {
            cluster.mend();
            site.count(
                "trials WHERE state IN ('queued', 'running') AND (crashes > 0 OR losses > 2)",
            ) == 0
        });
        sleep(random.between(0.1, 0.7));
        cluster.strike(&mut random);
        assert_eq!(site.sql("SELECT id, error FROM trials WHERE error IS NOT NULL"), [""; 0]);
        if site.count("searches WHERE state = 'finished'") == 1 {
            generations += 10;
            spec = extend(&site, generations);
        }
    }
    until("the search has ended", || {
        cluster.mend();
        site.count("searches WHERE state = 'running'") == 0
    });
    assert!(
        cluster.workers.iter_mut().flatten().all(Process::is_alive),
        "no fault takes a worker down"
    );
    drop(cluster);

    eprintln!("attempts: {:?}", site.sql("SELECT ending, COUNT(*) FROM attempts GROUP BY ending"));
    assert_eq!(site.count("trials WHERE checkpoint IS NOT NULL"), 0);
    site.spec = spec;
    site.assert_undisturbed();
}
