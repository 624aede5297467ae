//! Steering searches while workers are at them, and watching the cluster.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::harness::*;

#[test]
fn a_paused_search_stays_paused_and_resumes_to_the_same_result() {
    let site = Site::sqlite(SMOKE);
    let (coordinator, _worker) = (site.coordinator(""), site.worker("w", ""));
    let through = format!("--coordinator {} --db sqlite://unused.db", site.join().0);
    site.ok(&format!("submit s.toml {through}"));
    site.wait_for_rows(3, "trials WHERE state = 'done'");
    assert_eq!(site.json(&format!("pause s {through}"))["state"], "paused");
    until("its trials have finished", || site.count("attempts WHERE ending IS NULL") == 0);

    drop(coordinator);
    let (before, _coordinator) = (site.count("attempts"), site.coordinator("s.toml"));
    sleep(1.0);
    assert_eq!(
        (site.count("attempts"), site.json("status s")["state"].as_str()),
        (before, Some("paused"))
    );
    site.ok("resume s");
    site.assert_undisturbed();
    site.assert_one_attempt_each();
}

#[test]
fn cancel_and_delete_stop_running_trials() {
    let site = Site::sqlite(&LONG_TRIAL.replace("800", "1000000000"));
    let (_coordinator, worker) =
        (site.coordinator("s.toml"), site.worker("w", "--checkpoint-every 200ms"));
    site.wait_for_rows(1, "trials WHERE checkpoint IS NOT NULL");
    site.ok("cancel s");
    site.wait_for_rows(1, "attempts WHERE ending = 'returned'");
    assert_eq!(site.json("status s")["state"], "cancelled");

    site.ok("resume s");
    worker.wait_for_log("training from a checkpoint");
    site.ok("delete s");
    until("the second attempt has stopped", || {
        worker.log().matches("stopped search=").count() == 2
    });
    until("its data is freed", || site.count("chunks") == 0);
    site.fails("status s", 2, "there is no search called `s`");
}

#[test]
fn a_finished_search_can_be_extended() {
    let site = Site::sqlite(&format!("runs = 2\n{}", SMOKE.replace("60ms", "0s")));
    site.ok("run s.toml --set runs=1 --set search.generations=3");
    site.ok("run s.toml");
    site.assert_undisturbed();
    site.assert_one_attempt_each();
}

#[test]
fn searches_share_the_workers_evenly() {
    let site = Site::sqlite(&ENDLESS.replace("population = 2", "population = 20"));
    for seed in 0..3 {
        site.ok(&format!("submit s.toml --set name=s{seed} --set seed={seed}"));
    }
    let _coordinator = site.coordinator("");
    site.wait_for_rows(60, "trials");
    let _workers = [site.worker("a", "--slots 4"), site.worker("b", "--slots 2")];
    site.wait_for_rows(6, "attempts");
    assert_eq!(
        site.sql("SELECT COUNT(*) FROM trials WHERE state = 'running' GROUP BY search_id"),
        ["2"; 3]
    );
}

#[test]
fn a_cluster_gives_its_machines_back_when_it_is_done() {
    let site = Site::sqlite(&SMOKE.replace("60ms", "10ms"));
    let mut coordinator = site.coordinator("s.toml --exit-when-done --json");
    let mut worker = site.worker("w", "--exit-when-idle 3s");
    assert_eq!((coordinator.wait(), worker.wait()), (Some(0), Some(0)));
    assert!(coordinator.log().contains(r#"{"name":"s","state":"finished""#));
    site.assert_undisturbed();
}

#[test]
fn a_cancelled_or_deleted_search_gives_its_machines_back_too() {
    for action in ["cancel", "delete"] {
        let site = Site::sqlite(ENDLESS);
        let mut coordinator = site.serve(
            site.command("coordinator --listen 127.0.0.1:0 --join-file join --exit-when-done"),
        );
        site.ok("submit s.toml");
        let mut worker = site.worker("w", "--exit-when-idle 3s");
        site.wait_for_rows(1, "attempts");
        sleep(0.6);
        site.ok(&format!("{action} s"));
        assert_eq!((coordinator.wait(), worker.wait()), (Some(0), Some(0)), "{action}");
    }
}

#[test]
fn json_logs_and_metrics_follow_a_trial() {
    let site = Site::sqlite(&LONG_TRIAL.replace("800", "10"));
    let coordinator = site.coordinator("s.toml --json --metrics 127.0.0.1:0");
    let log = coordinator.log();
    let address = log.split_once("http://").unwrap().1.split_once('/').unwrap().0;
    let get = |path: &str| {
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        page
    };
    assert!(get("/healthz").contains("200 OK") && get("/readyz").contains("200 OK"));
    until("the queue shows", || get("/metrics").contains("\nswarmtune_trials_queued 1\n"));

    let worker = site.worker("w", "--json");
    coordinator.wait_for_log("attempt finished");
    let metrics = get("/metrics");
    assert!(
        metrics.contains("\nswarmtune_leases_total 1\n")
            && metrics.contains("\nswarmtune_trials_queued 0\n")
    );
    let expected = site.sql("SELECT 's', trial_id, id FROM attempts").remove(0);
    for log in [coordinator.log(), worker.log()] {
        let lines: Vec<Value> =
            log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let line = lines.iter().find(|line| line.get("attempt").is_some()).unwrap();
        assert_eq!(
            format!("{}|{}|{}", line["search"], line["trial"], line["attempt"]).replace('"', ""),
            expected
        );
    }
}
