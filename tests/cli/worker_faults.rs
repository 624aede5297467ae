//! Training crashes or hangs, devices break, and disks fail under a worker that lives on.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};

use rustix::process::Signal;
use swarmtune_proto::Client;
use swarmtune_shared::ids::{AttemptId, WorkerId};
use swarmtune_shared::lease::{DeviceInfo, Heartbeat, Offer, WorkerInfo};
use swarmtune_testkit::SmallDisk;

use crate::harness::*;

/// Kills the worker's executor once it has started trial 1 for the `nth` time.
fn crash(worker: &Process, nth: usize) {
    until("it starts", || worker.log().matches("training search=\"s\" trial=1 ").count() == nth);
    signal(worker.executor().unwrap(), Signal::KILL);
}

#[test]
fn a_crash_is_retried_alone_and_blamed_after_three_of_its_own() {
    let site = Site::sqlite(&LONG_TRIAL.replace("population = 1", "population = 2"));
    let (_coordinator, mut worker) = (site.coordinator("s.toml"), site.worker("w", "--slots 2"));
    worker.wait_for_log("trial=2 ");
    crash(&worker, 1);
    site.wait_for_rows(2, "attempts WHERE ending = 'crashed'");
    assert_eq!(site.sql("SELECT crashes, alone FROM trials"), ["0|1"; 2]);

    (2..=4).for_each(|nth| crash(&worker, nth));
    site.wait_until_finished();
    assert!(worker.is_alive());
    let failed = site.sql("SELECT error FROM trials WHERE state = 'failed'");
    assert_eq!(
        failed,
        ["it crashed 3 times: its process was killed, as happens when memory runs out"]
    );
    assert_eq!(site.sql("SELECT crashes, attempts FROM trials WHERE state = 'done'"), ["0|2"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_trial_that_runs_out_of_memory_is_failed_with_the_cause() {
    let spec =
        "name = 's'\ndata = { name = 'mnist-sample' }\nsearch = { population = 1, generations = 1 }
                fcae = { conv_layers = 1, maps = 512, batch = 2048 }";
    let site = Site::sqlite(spec);
    let _coordinator = site.coordinator("s.toml");
    // The first layer's output alone is 3 GB, and the worker is told that it has room.
    let line = format!(
        "--data=800000000 {PROGRAM} worker --join-file join --slots 1 --threads 1 --memory 1TB"
    );
    let mut worker = Process::spawn(site.command_of("prlimit", &line));
    site.wait_for_rows(1, "searches WHERE state = 'failed'");
    let error = site.json("status s")["error"].to_string();
    assert!(error.contains("it crashed 3 times: memory allocation of"), "{error}");
    assert!(worker.is_alive());
}

#[test]
fn training_that_hangs_is_ended_and_tried_again() {
    let site = Site::sqlite(LONG_TRIAL);
    let (_coordinator, worker) =
        (site.coordinator("s.toml"), site.worker("w", "--stall-timeout 2s"));
    worker.wait_for_log("training search=");
    signal(worker.executor().unwrap(), Signal::STOP);
    worker.wait_for_log("it made no step for 2s");
    site.assert_undisturbed();
    assert_eq!(
        site.sql("SELECT ending FROM attempts ORDER BY started_at"),
        ["crashed", "finished"]
    );
}

#[test]
fn a_device_that_fails_its_check_after_a_crash_is_set_aside_and_blames_nobody() {
    let site = Site::sqlite(LONG_TRIAL);
    let _coordinator = site.coordinator("s.toml");
    // A device cannot be broken on demand, so the program that would check it is.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("swarmtune");
    fs::hard_link(PROGRAM, &program).unwrap();
    let mut broken = Process::spawn(
        site.command_of(&program, "worker --join-file join --name broken --slots 1"),
    );
    broken.wait_for_log("training search=");
    fs::remove_file(&program).unwrap();
    fs::write(&program, "#!/bin/sh\necho 'the GPU has fallen off the bus' >&2\nexit 1\n").unwrap();
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    signal(broken.executor().unwrap(), Signal::KILL);

    until("`workers` says why", || {
        site.ok("workers").contains("set aside: the GPU has fallen off the bus")
    });
    site.wait_for_rows(
        1,
        "trials WHERE state = 'queued' AND crashes = 0 AND losses = 0 AND alone = 0",
    );
    let _healthy = site.worker("healthy", "");
    site.assert_undisturbed();
    assert!(broken.is_alive());
}

#[test]
fn an_interrupted_training_goes_on_from_its_checkpoint() {
    let site = Site::sqlite(LONG_TRIAL);
    let (_coordinator, first) =
        (site.coordinator("s.toml"), site.worker("first", "--checkpoint-every 300ms"));
    site.wait_for_rows(1, "trials WHERE checkpoint IS NOT NULL");
    first.kill();
    site.wait_for_rows(1, "trials WHERE state = 'queued'");
    let checkpoint = site.sql("SELECT checkpoint FROM trials").remove(0);
    let second = site.worker("second", "");
    second.wait_for_log("training from a checkpoint");
    site.assert_undisturbed();
    let steps = second
        .log()
        .split("steps=")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<u64>();
    assert!(steps.unwrap() < 800, "it did not start afresh");
    assert_eq!(site.count(&format!("chunks WHERE hash = '{checkpoint}'")), 0);
}

#[test]
fn damaged_images_in_the_cache_are_fetched_again() {
    let site = Site::sqlite(FCAE);
    let (_coordinator, worker) =
        (site.coordinator("s.toml"), site.worker("w", "--cache-dir cache"));
    let damage = || {
        for entry in fs::read_dir(site.path("cache")).unwrap() {
            let file = fs::File::options().write(true).open(entry.unwrap().path()).unwrap();
            file.write_all_at(&vec![200; 1 << 20], 20_000).unwrap();
        }
    };
    // Once under a running trial, and once between two workers.
    site.wait_for_rows(1, "trials WHERE state = 'done'");
    site.freeze_in_a_trial(&worker, "w");
    damage();
    worker.signal(Signal::CONT);
    worker.wait_for_log("is damaged; fetching it again");
    site.wait_for_rows(5, "trials WHERE state = 'done'");
    worker.kill();
    damage();
    let worker = site.worker("w", "--cache-dir cache");
    worker.wait_for_log("is damaged; fetching it again");
    site.assert_undisturbed();
}

#[test]
fn a_worker_whose_disk_is_full_says_so_and_leaves_the_trials_to_others() {
    let Some(disk) = SmallDisk::new(1) else { return };
    let site = Site::sqlite(FCAE);
    let _coordinator = site.coordinator("s.toml");
    let mut full =
        site.worker("full", &format!("--cache-dir {} --exit-when-idle 35s", disk.path().display()));
    until("`workers` says why", || site.ok("workers").contains("No space left on device"));
    assert_eq!(fs::read_dir(disk.path()).unwrap().count(), 0);
    // It outlasts one more check of its disk, takes no second trial, and then counts as idle.
    assert_eq!((full.wait(), site.count("attempts")), (Some(0), 1));
    let _other = site.worker("other", "");
    site.assert_undisturbed();
    assert_eq!(site.count("trials WHERE crashes + losses > 0"), 0);
}

/// With no GPU here, the test itself speaks for one. The coordinator and the CPU worker are real.
#[tokio::test]
async fn a_gpu_that_joins_takes_over_a_processors_training() {
    let site = Site::sqlite(&LONG_TRIAL.replace("800", "1000000000"));
    let (_coordinator, cpu) =
        (site.coordinator("s.toml"), site.worker("cpu", "--checkpoint-every 100ms"));
    site.wait_for_rows(1, "trials WHERE checkpoint IS NOT NULL");

    let (address, token) = site.join();
    let client = Client::connect(&address, &token.parse().unwrap()).unwrap();
    let worker = WorkerInfo { id: WorkerId(1), name: "gpu".into() };
    let device =
        DeviceInfo { name: "cuda:0".into(), memory: 80 << 30, slots: 1, ..Default::default() };
    client
        .renew(Heartbeat {
            worker: worker.clone(),
            devices: vec![device.clone()],
            attempts: vec![],
        })
        .await
        .unwrap();
    let leases = client
        .lease(Offer { worker, device, free_slots: 1, first_attempt: AttemptId(1) })
        .await
        .unwrap();
    assert!(leases[0].checkpoint.is_some(), "it goes on from where the processor was");
    assert_eq!(
        site.sql("SELECT worker, ending FROM attempts ORDER BY started_at"),
        ["cpu|superseded", "gpu|"]
    );
    cpu.wait_for_log("stopped search=");
}
