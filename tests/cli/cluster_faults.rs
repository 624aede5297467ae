//! Workers, coordinators and the network between them come and go.

use rustix::process::Signal;
use swarmtune_testkit::{on_path, skip};

use crate::harness::*;

/// Two generations of one trial, each longer than the lease.
const SLOW: &str = "name = 's'
function = { name = 'sphere', delay = '3s' }
search = { population = 1, generations = 2, algorithm = 'random' }";

#[test]
fn killing_a_worker_and_then_the_coordinator_changes_no_bit() {
    let Some(site) = Site::postgres(FCAE) else { return };
    let coordinator = site.coordinator("s.toml");
    let first = site.worker("first", "");
    site.wait_for_rows(2, "trials WHERE state = 'done'");
    site.freeze_in_a_trial(&first, "first");
    let held = site.count("attempts WHERE ending IS NULL");
    let second = site.worker("second", "--cache-dir elsewhere");
    first.kill();
    site.wait_for_rows(1, "attempts WHERE ending = 'lost'");
    site.freeze_in_a_trial(&second, "second");
    drop(coordinator);
    second.signal(Signal::CONT);

    // The database alone is enough: no spec, and another port.
    std::fs::remove_file(site.path("s.toml")).unwrap();
    let _coordinator = site.coordinator("");
    site.assert_undisturbed();
    assert_eq!(
        site.count("attempts"),
        site.count("trials") + held,
        "only the killed worker's trial was redone"
    );
}

#[test]
fn a_frozen_workers_trial_goes_to_another_and_its_late_result_does_no_harm() {
    let site = Site::sqlite(SMOKE);
    let (_coordinator, frozen) = (site.coordinator("s.toml"), site.worker("frozen", ""));
    site.freeze_in_a_trial(&frozen, "frozen");
    let _other = site.worker("other", "");
    site.wait_for_rows(1, "trials WHERE attempts = 2 AND state = 'done'");
    frozen.signal(Signal::CONT);
    site.assert_undisturbed();
}

#[test]
fn a_worker_that_is_cut_off_loses_its_trial_and_comes_back() {
    let site = Site::sqlite(SLOW);
    let _coordinator = site.coordinator("s.toml");
    let (address, token) = site.join();
    let link = Proxy::to(&address);
    let _far = site.spawn(&format!(
        "worker --coordinator {} --token {token} --name far --slots 1",
        link.address
    ));
    site.wait_for_rows(1, "attempts");
    link.set_cut(true);
    let near = site.worker("near", "");
    site.wait_for_rows(1, "trials WHERE state = 'done' AND worker = 'near'");
    near.kill();
    link.set_cut(false);
    site.assert_undisturbed();
    assert_eq!(site.sql("SELECT worker FROM particles ORDER BY generation"), ["near", "far"]);
}

#[test]
fn sigterm_hands_trials_back_at_once() {
    let site = Site::sqlite(ENDLESS);
    let _coordinator = site
        .serve(site.command("coordinator s.toml --listen 127.0.0.1:0 --join-file join --lease 1h"));
    let mut worker = site.worker("w", "--slots 2");
    site.wait_for_rows(2, "attempts");
    // Slurm and systemd signal every process of a job.
    signal(worker.executor().unwrap(), Signal::TERM);
    worker.signal(Signal::TERM);
    assert_eq!(worker.wait(), Some(0));
    assert_eq!(site.sql("SELECT state, crashes, losses, alone FROM trials"), ["queued|0|0|0"; 2]);
    assert_eq!(site.ok("workers --json").trim(), "[]");
}

#[test]
fn workers_keep_their_results_while_the_coordinator_is_away_for_longer_than_a_lease() {
    let site = Site::sqlite(SLOW);
    let (coordinator, worker) = (site.coordinator("s.toml"), site.worker("w", ""));
    until("the worker has its trial", || site.json("workers")[0]["trials"] == 1);
    drop(coordinator);
    worker.wait_for_log("trying again");
    sleep(4.0);

    // The second time it is only frozen, and the trial is still running when it wakes.
    let coordinator = site.coordinator("");
    site.wait_for_rows(2, "attempts");
    coordinator.signal(Signal::STOP);
    sleep(2.3);
    coordinator.signal(Signal::CONT);
    site.assert_undisturbed();
    site.assert_one_attempt_each();
}

#[test]
fn a_coordinator_can_be_killed_at_any_point() {
    let site =
        Site::sqlite(&SMOKE.replace("60ms", "1ms").replace("generations = 8", "generations = 60"));
    site.ok("submit s.toml");
    let _workers = [site.worker("a", ""), site.worker("b", "")];
    for round in 0..10 {
        let (_coordinator, before) = (site.coordinator(""), site.count("attempts"));
        until("it serves", || {
            site.count("attempts") > before || site.count("runs WHERE phase = 'done'") > 0
        });
        sleep(0.003 * f64::from(round));
    }
    let _coordinator = site.coordinator("");
    site.assert_undisturbed();
    site.assert_one_attempt_each();
}

#[test]
fn of_two_coordinators_on_postgres_either_can_die() {
    let Some(site) = Site::postgres(&SMOKE.replace("generations = 8", "generations = 16")) else {
        return;
    };
    let (doomed, (first, token)) = (site.coordinator("s.toml"), site.join());
    let (_survivor, (second, _)) = (site.coordinator("s.toml"), site.join());
    let worker = |name, list| {
        site.spawn(&format!("worker --coordinator {list} --token {token} --name {name} --slots 1"))
    };
    let _workers =
        [worker("a", format!("{first},{second}")), worker("b", format!("{second},{first}"))];
    site.wait_for_rows(5, "trials WHERE state = 'done' AND worker = 'a'");
    site.wait_for_rows(5, "trials WHERE state = 'done' AND worker = 'b'");
    drop(doomed);
    site.assert_undisturbed();
    site.assert_one_attempt_each();
}

#[test]
fn two_coordinators_never_train_twins_twice_and_a_refused_third_changes_nothing() {
    let spec = SMOKE.replace("60ms", "5ms").replace("generations = 8", "generations = 60");
    let Some(site) = Site::postgres(&spec) else { return };
    let serve = |name: &str| {
        let (coordinator, (address, token)) = (site.coordinator(""), site.join());
        (
            coordinator,
            site.spawn(&format!("worker --coordinator {address} --token {token} --name {name}")),
        )
    };
    let _clusters = [serve("a"), serve("b")];
    site.ok("submit s.toml");
    site.ok("submit s.toml --set name=twin");
    site.wait_until_finished();
    assert_eq!(site.count("attempts") * 2, site.count("trials"));

    let before = site.join();
    site.fails(
        "coordinator s.toml --set seed=1 --listen 127.0.0.1:0 --join-file join",
        2,
        "other settings",
    );
    assert_eq!(
        (site.join(), &site.json("token")["coordinator"]),
        (before.clone(), &before.0.into())
    );
}

#[test]
fn a_second_coordinator_on_one_sqlite_file_exits() {
    let site = Site::sqlite(SMOKE);
    let _first = site.coordinator("");
    site.fails("coordinator --listen 127.0.0.1:0", 1, "another coordinator or `run` is serving it");
    site.fails("run s.toml", 1, "another coordinator or `run` is serving it");
    assert_eq!(site.count("searches"), 0);
}

#[test]
fn clocks_may_differ_by_hours() {
    let Some(faketime) = on_path("faketime").or_else(|| skip("`apt install faketime`")) else {
        return;
    };
    let Some(site) = Site::postgres(SLOW) else { return };
    // `faketime` would stand between the test and its process, so only its library is used.
    let library =
        site.command_of(faketime, "-m -f +0 printenv LD_PRELOAD").output().unwrap().stdout;
    let shifted = |offset: &str, line: &str| {
        let mut command = site.command(line);
        command.env("LD_PRELOAD", String::from_utf8_lossy(&library).trim()).env("FAKETIME", offset);
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
        command
    };
    let coordinator = site.serve(shifted(
        "+9h",
        "coordinator s.toml --listen 127.0.0.1:0 --join-file join --lease 2s",
    ));
    let worker = Process::spawn(shifted("-7h", "worker --join-file join --name w --slots 1"));
    site.wait_for_rows(1, "trials WHERE state = 'done'");
    site.wait_for_rows(2, "attempts");
    let hour = |process: &Process| process.log()[11..13].parse::<i32>().unwrap();
    assert!(
        (15..=16).contains(&(hour(&coordinator) - hour(&worker)).rem_euclid(24)),
        "the clocks do differ"
    );

    // A lease that is renewed holds, and one that is not runs out.
    worker.kill();
    let _worker = site.worker("w", "");
    site.assert_undisturbed();
    assert_eq!(site.sql("SELECT attempts FROM particles ORDER BY generation"), ["1", "2"]);
}
