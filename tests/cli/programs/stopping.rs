//! However a program is stopped, it may save its work, and nothing of it is left.

use rustix::process::{Pid, Signal, test_kill_process};

use super::*;

/// The first attempt starts a child that ignores SIGTERM and one that leaves the group, then waits.
/// Asked to stop, it prints, saves slowly, and claims a result. A later attempt reports the save.
const STUBBORN: &str = r#"saved="$SWARMTUNE_TRIAL_DIR/saved"
if [ -e pids ]; then cat "$saved"; exit; fi
trap 'echo saving; sleep 0.3; echo 42 > "$saved"; touch was-asked; echo 1; exit 0' TERM
sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' &
setsid sh -c 'echo $$ >> pids; exec sleep 600' &
echo $$ >> pids
echo $PPID > supervisor
wait"#;

fn stubborn(more: &str) -> Site {
    site(1, &format!("grace = '3s'\n{more}"), STUBBORN)
}

fn wait_until_started(site: &Site) {
    until("it has started", || lines(site, "pids").len() + lines(site, "supervisor").len() == 4);
}

fn survivors(site: &Site) -> usize {
    let pids =
        lines(site, "pids").into_iter().filter_map(|pid| Pid::from_raw(pid.parse().unwrap()));
    pids.filter(|&pid| test_kill_process(pid).is_ok()).count()
}

#[track_caller]
fn assert_resumed_from_its_save(site: &Site) {
    site.wait_until_finished();
    let trial = &site.trials()[0];
    assert!(trial["fitness"] == 42.0 && trial["attempts"] == 2, "{trial}");
}

#[test]
fn cancel_ends_all_that_a_program_started_and_resume_finds_its_save() {
    let site = stubborn("");
    let (_coordinator, _worker) = (site.coordinator("s.toml"), site.worker("w", ALLOW));
    wait_until_started(&site);
    assert_eq!(survivors(&site), 3);
    site.ok("cancel s");
    site.wait_for_rows(1, "attempts WHERE ending IN ('returned', 'lost')");
    until("all have ended", || survivors(&site) == 0);
    site.ok("resume s");
    assert_resumed_from_its_save(&site);
}

#[test]
fn a_worker_that_is_killed_outright_leaves_nothing_and_another_goes_on() {
    let site = stubborn("");
    let (_coordinator, first) = (site.coordinator("s.toml"), site.worker("first", ALLOW));
    wait_until_started(&site);
    let _second = site.worker("second", ALLOW);
    drop(first);
    assert_resumed_from_its_save(&site);
    assert_eq!(survivors(&site), 0);
}

#[test]
fn a_worker_that_is_stopped_keeps_its_lease_until_its_program_has_ended() {
    let site = stubborn("");
    let (_coordinator, mut worker) = (site.coordinator("s.toml"), site.worker("w", ALLOW));
    wait_until_started(&site);
    worker.signal(Signal::TERM);
    assert_eq!((worker.wait(), survivors(&site)), (Some(0), 0));
    assert_eq!(site.sql("SELECT ending FROM attempts"), ["returned"]);
    assert!(site.path("was-asked").exists());
}

#[test]
fn run_resumes_a_program_after_ctrl_c_and_after_kill_9() {
    for how in [Signal::INT, Signal::KILL] {
        let site = stubborn("");
        let mut run = site.spawn("run s.toml");
        wait_until_started(&site);
        run.signal(how);
        run.wait();
        site.ok("run s.toml");
        assert_resumed_from_its_save(&site);
        assert_eq!(survivors(&site), 0);
    }
}

#[test]
fn a_timeout_fails_the_trial_whatever_it_prints_on_its_way_out() {
    let site = stubborn("timeout = '2s'");
    let message = site.fails("run s.toml", 1, "it was stopped at its timeout of 2s");
    assert!(message.trim().ends_with("saving\n1"), "{message}");
    assert_eq!(survivors(&site), 0);
    site.assert_one_attempt_each();
}

#[test]
fn what_a_finished_program_leaves_running_is_ended() {
    let site =
        site(1, "", "sleep 600 & echo $! >> pids; setsid sleep 600 & echo $! >> pids; echo 5");
    assert_eq!(site.json("run s.toml")["runs"][0]["best"]["fitness"], 5.0);
    assert_eq!((lines(&site, "pids").len(), survivors(&site)), (2, 0));
}

#[test]
fn a_program_whose_supervisor_is_killed_is_ended_by_the_worker() {
    let script = "[ -e held ] && exec flock held echo 3
        exec flock held sh -c \"sleep 0.5; echo $PPID > supervisor; sleep 600\"";
    let site = site(1, "", script);
    let mut run = site.spawn("run s.toml");
    until("it has started", || !lines(&site, "supervisor").is_empty());
    signal(lines(&site, "supervisor")[0].parse().unwrap(), Signal::KILL);
    // The second attempt gets the lock only once all of the first have let go of it.
    assert_eq!(run.wait(), Some(0));
    assert_eq!(site.trials()[0]["attempts"], 2);
}

#[test]
fn a_program_that_is_killed_beside_others_is_tried_again_alone_without_blame() {
    let script = r#"[ -e "$SWARMTUNE_TRIAL_DIR/met" ] && exec echo 1
        touch "$SWARMTUNE_TRIAL_DIR/met"; kill -9 $$"#;
    let site = site(2, "", script);
    site.ok("run s.toml --slots 2");
    assert_eq!(site.sql("SELECT state, crashes, alone FROM trials"), ["done|0|1"; 2]);
}
