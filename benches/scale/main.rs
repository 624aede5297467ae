//! How a coordinator on PostgreSQL copes with many trials, many workers and a long history.
//! `docs/performance.md` has the commands and the figures. Linux only.

mod crowd;
#[path = "../../tests/cli/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::harness::{Process, Site, sleep};

const POPULATION: usize = 5000;
const NO_OP: &str =
    "name = 's'\nfunction.name = 'sphere'\nsearch = { algorithm = 'random', population = 5000 }";

fn main() {
    let benchmarks: [(&str, fn()); 3] =
        [("rate", rate), ("crowd", crowd::run), ("history", history)];
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, benchmark) in benchmarks {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("{name}");
            benchmark();
        }
    }
}

fn site(spec: &str) -> Site {
    Site::postgres(spec).expect("PostgreSQL is installed")
}

/// A coordinator with the default lease.
fn coordinator(site: &Site) -> Process {
    site.serve(site.command("coordinator --listen 127.0.0.1:0 --join-file join"))
}

/// The most memory that a process has held, in MB.
fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes = status.split("VmHWM:").nth(1)?.split_whitespace().next()?;
    Some(kilobytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Submits `trials` no-op trials that no search has had, and returns how many finish in a second,
/// from the moment that the search is stored to its last result.
fn trials_per_second(site: &Site, seed: u64, trials: usize) -> f64 {
    let generations = trials / POPULATION;
    site.ok(&format!(
        "submit s.toml --set name=s{seed} --set seed={seed} --set search.generations={generations}"
    ));
    while site.count("searches WHERE state = 'running'") > 0 {
        sleep(1.0);
    }
    assert_eq!(site.json(&format!("status s{seed}"))["evaluations"]["trained"], trials);
    let seconds = site.sql(&format!(
        "SELECT (SELECT MAX(ended_at) FROM attempts) - created_at FROM searches WHERE name = 's{seed}'"
    ));
    trials as f64 / seconds[0].parse::<f64>().unwrap()
}

fn rate() {
    let site = site(NO_OP);
    let cluster = (coordinator(&site), site.worker("w", "--slots 2"));
    let ours = trials_per_second(&site, 0, 100_000);
    println!("  swarmtune: {ours:.0} trials a second");
    drop(cluster);

    site.sql("CREATE DATABASE optuna");
    let url =
        site.url.replace("postgres://", "postgresql+psycopg2://").replace("/postgres", "/optuna");
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let optuna = [1, 2, 4].map(|processes| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/scale/optuna_rate.py");
        let mut peer = Command::new(&python);
        peer.args([script, &url, &processes.to_string(), &(400 / processes).to_string()]);
        let printed = peer.stderr(Stdio::inherit()).output().unwrap().stdout;
        let rate: f64 =
            String::from_utf8_lossy(&printed).trim().parse().expect("Optuna is installed");
        println!("  Optuna in {processes} processes: {rate:.0} trials a second");
        rate
    });
    println!("  ratio to Optuna's best: {:.1}", ours / optuna.into_iter().fold(0.0, f64::max));
}

fn history() {
    let site = site(NO_OP);
    let (first, worker) = (coordinator(&site), site.worker("w", "--slots 2"));
    println!("  on an empty database: {:.0} trials a second", trials_per_second(&site, 0, 50_000));
    println!(
        "  over a million trials: {:.0} trials a second",
        trials_per_second(&site, 1, 1_000_000)
    );
    println!("  after them: {:.0} trials a second", trials_per_second(&site, 2, 50_000));
    println!("  coordinator's peak memory: {:.0} MB", peak_megabytes(first.id()).unwrap());
    drop(worker);

    // The long search goes on, so that the rest meets it in the middle of a generation.
    site.ok("submit s.toml --set name=s1 --set seed=1 --set search.generations=999");
    site.wait_for_rows(1, "trials WHERE state = 'queued'");
    drop(first);
    let start = Instant::now();
    site.ok("status s1");
    println!("  `status`: {:.3} s", start.elapsed().as_secs_f64());

    let start = Instant::now();
    let _second = coordinator(&site);
    crowd::lease_once(&site);
    println!(
        "  a new coordinator's first lease: {:.3} s after its start",
        start.elapsed().as_secs_f64()
    );

    let start = Instant::now();
    let mut trials = site.command("trials s1").stdout(Stdio::piped()).spawn().unwrap();
    let (mut first_line, mut count, mut peak) = (None, 0, None);
    for _ in BufReader::new(trials.stdout.take().unwrap()).lines() {
        first_line.get_or_insert_with(|| start.elapsed().as_secs_f64());
        if count % 100_000 == 0 {
            peak = peak_megabytes(trials.id()).or(peak);
        }
        count += 1;
    }
    assert!(trials.wait().unwrap().success());
    let (first_line, all, peak) =
        (first_line.unwrap(), start.elapsed().as_secs_f64(), peak.unwrap());
    println!(
        "  `trials`: first line in {first_line:.3} s, {count} lines in {all:.1} s, {peak:.0} MB"
    );
}
