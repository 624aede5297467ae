//! Which worker runs which program, and what the program may learn.

use serde_json::json;

use super::*;

#[test]
fn a_search_waits_and_says_so_until_a_worker_allows_its_whole_command() {
    let text = spec(2, "");
    for site in [Some(Site::sqlite(&text)), Site::postgres(&text)].into_iter().flatten() {
        let site = with_script(site, "echo $n");
        fs::write(site.path("f.toml"), SMOKE.replace("'s'", "'f'").replace("60ms", "0s")).unwrap();
        let _coordinator = site.coordinator("s.toml f.toml");
        let _near_miss = site.worker("near", r#"--allow sh --allow ["sh","p.sh","x"]"#);
        site.wait_for_rows(1, "searches WHERE name = 'f' AND state = 'finished'");
        let waiting = json!({"for": "program", "command": ["sh", "p.sh"]});
        assert_eq!(site.json("status s")["waiting"], waiting);
        assert!(site.ok("status s").contains("start one with --allow 'sh p.sh'"));
        assert!(site.ok("workers").contains("allows sh p.sh x"));

        let mut worker = site.command("worker --join-file join --name w");
        worker.args(["--allow", "sh  'p.sh'"]);
        let _worker = Process::spawn(worker);
        site.wait_until_finished();
        assert!(site.trials().iter().all(|trial| trial["worker"] == "w" && trial["attempts"] == 1));
    }
}

#[test]
fn a_worker_refuses_a_command_that_its_coordinator_should_not_have_sent() {
    let site = site(1, "", "echo 1");
    fs::write(site.path("q.sh"), "touch ran; echo 1").unwrap();
    let _coordinator = site.coordinator("s.toml");
    site.wait_for_rows(1, "trials");
    site.sql("UPDATE trials SET task = replace(task, 'p.sh', 'q.sh')");
    let _worker = site.worker("w", ALLOW);
    site.wait_for_rows(1, "trials WHERE error LIKE '%this worker does not allow `sh q.sh`'");
    assert!(!site.path("ran").exists());
}

#[test]
fn run_serves_only_its_own_spec_and_passes_arguments_through_no_shell() {
    let site = site(1, "", r#"printf '%s\n' "$@" >> arguments; echo 1"#);
    site.ok("submit s.toml --set name=other");
    site.ok(r#"run s.toml --set program.command=["sh","p.sh","$HOME;","*"]"#);
    site.ok("run s.toml --set name=same");
    assert_eq!(lines(&site, "arguments"), ["$HOME;", "*", ""]);
    assert_eq!(site.json("status other")["evaluations"]["done"], 0);
}

#[test]
fn a_program_runs_in_its_workers_folder_and_inherits_no_secret() {
    let site = site(1, "", "exit 1");
    fs::create_dir(site.path("there")).unwrap();
    fs::write(site.path("there/p.sh"), "env > env; echo 1").unwrap();
    let _coordinator = site.coordinator("s.toml");
    let (address, token) = site.join();
    let flags = format!("--coordinator {address} {ALLOW} --workdir there --trials-dir kept");
    let mut worker = site.command(&format!("worker {flags}"));
    worker.env("SWARMTUNE_TOKEN", &token).env("COPY", format!("-{token}-")).env("MINE", "stays");
    worker.env("DATABASE_URL", &site.url).env("PGPASSWORD", "sesame");
    let _worker = Process::spawn(worker);
    site.wait_until_finished();
    let env = lines(&site, "there/env").join("\n");
    assert!(env.contains("MINE=stays") && env.contains("/kept/s-"), "{env}");
    assert!([&token, &site.url, "sesame"].iter().all(|secret| !env.contains(secret)), "{env}");
}

#[test]
fn a_worker_that_cannot_run_the_program_fails_no_trial_that_another_can() {
    let site = site(4, "", "until [ -e go ]; do sleep 0.05; done; echo $n");
    fs::create_dir(site.path("bare")).unwrap();
    let (_coordinator, _good) = (site.coordinator("s.toml"), site.worker("good", ALLOW));
    site.wait_for_rows(1, "attempts");
    site.wait_for_rows(1, "devices");
    let _bad = site.worker("bad", &format!("{ALLOW} --workdir bare"));
    site.wait_for_rows(3, "attempts WHERE ending = 'crashed'");
    sleep(0.6);
    fs::write(site.path("go"), "").unwrap();
    site.wait_until_finished();
    assert_eq!(site.count("attempts WHERE worker = 'bad'"), 3);
    assert_eq!(site.json("status s")["evaluations"]["trained"], 4);
}
