//! What a program is given, and what becomes of what it gives back.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use super::*;

#[test]
fn a_maximum_is_found_and_shown_in_its_own_sign_on_both_databases() {
    let spec = spec(4, "goal = 'maximize'").replace("generations = 1", "generations = 3");
    let script =
        r#"echo $n > "$SWARMTUNE_TRIAL_DIR/n"; echo "{\"fitness\": $n, \"twice\": $((2 * n))}""#;
    for site in [Some(Site::sqlite(&spec)), Site::postgres(&spec)].into_iter().flatten() {
        let site = with_script(site, script);
        let best = site.json("run s.toml --set runs=2")["runs"][1]["best"].clone();
        let n = |of: &Value| of["params"]["n"].as_i64().unwrap();
        let trials = site.trials();
        for of in trials.iter().chain([&best]) {
            assert_eq!(
                (&of["fitness"], &of["metrics"]),
                (&json!(n(of) as f64), &json!({"twice": 2 * n(of)}))
            );
            let kept = fs::read_to_string(Path::new(of["folder"].as_str().unwrap()).join("n"));
            assert_eq!(kept.unwrap().trim(), n(of).to_string());
        }
        assert_eq!(Some(n(&best)), trials[12..].iter().map(n).max());
        let highest = trials.iter().rev().max_by_key(|trial| n(trial)).unwrap();
        let shown = site.ok("status s");
        assert!(
            shown.contains("twice") && shown.trim().ends_with(highest["folder"].as_str().unwrap())
        );
        assert!(site.ok("trials s --csv").contains(r#""{""twice"":"#));
        assert_eq!(site.count("trials WHERE fitness > 0"), 0);

        site.ok("run s.toml --set name=low --set program.params.n=[1,2]");
        let rows = site.json("compare low s")["searches"].clone();
        assert_eq!((&rows[0]["mean"], &rows[1]["standing"]), (&json!(2.0), &json!("best")));
    }
}

#[test]
fn every_algorithm_searches_layers_and_choices() {
    let params = "params.act.choices = ['A', 'B']
        params.hidden = { length = [0, 3], each.rate = { min = 1e-4, max = 1.0, scale = 'log' } }";
    let site = Site::sqlite(&spec(5, params).replace("generations = 1", "generations = 3"));
    fs::write(site.path("p.sh"), "tee -a seen | tr -dc '{' | wc -c").unwrap();
    for algorithm in ["pso", "bat", "cuckoo", "firefly", "random"] {
        site.ok(&format!("run s.toml --set search.algorithm={algorithm}"));
        let seen = HashSet::<String>::from_iter(lines(&site, "seen"));
        for trial in site.trials() {
            let layers = trial["params"]["hidden"].as_array().unwrap().len();
            assert_eq!(trial["fitness"], (1 + layers) as f64, "{algorithm}");
            assert!(seen.contains(&trial["params"].to_string()));
        }
        site.ok("delete s");
    }
}

#[test]
fn a_search_shares_its_trials_with_no_other_even_of_the_same_name() {
    let script = r#"echo x >> "$SWARMTUNE_TRIAL_DIR/starts"; echo x >> all; wc -l < "$SWARMTUNE_TRIAL_DIR/starts""#;
    let site = site(6, "", script);
    for (round, name) in [(1, "s"), (2, "t"), (3, "s")] {
        let status = site.json(&format!("run s.toml --set name={name} --set program.params.n=5"));
        let counts = json!({"total": 6, "done": 6, "trained": 1, "reused": 5, "failed": 0});
        assert_eq!(
            (&status["evaluations"], &status["runs"][0]["best"]["fitness"]),
            (&counts, &json!(1.0))
        );
        assert_eq!(lines(&site, "all").len(), round);
        if name == "t" {
            fs::remove_file(site.path("swarmtune.db")).unwrap();
        }
    }
}

#[test]
fn train_runs_one_candidate_as_a_trial_would_and_the_result_file_wins() {
    let script =
        r#"echo "{\"fitness\": $n, \"seed\": $SWARMTUNE_SEED}" > "$SWARMTUNE_RESULT"; echo 0"#;
    let site = site(1, "goal = 'maximize'", script);
    site.ok("run s.toml --set runs=2");
    let trials = site.trials();
    assert_ne!(trials[0]["metrics"]["seed"], trials[1]["metrics"]["seed"]);
    for (run, trial) in trials.iter().enumerate() {
        let alone = site.json(&format!("train s.toml --run {run} --params {}", trial["params"]));
        assert_eq!(alone["fitness"].as_f64(), trial["params"]["n"].as_f64());
        assert_eq!(alone["metrics"], trial["metrics"]);
        assert_ne!(alone["folder"], trial["folder"]);
    }
    site.fails("train s.toml --params {}", 2, "`params.n` is missing");
    assert!(site.ok("check s.toml").contains("n  integer: 1 to 1000000"));
}

#[test]
fn a_failure_is_tried_three_times_keeps_its_last_words_and_can_be_resumed() {
    let site = site(2, "", r"seq 5000 >&2; printf '\033[31mNo\0 luck\033[0m\n' >&2; exit 3");
    site.command("run s.toml").output().unwrap();
    for trial in site.trials() {
        let error = trial["error"].as_str().unwrap();
        assert!(error.starts_with("it failed 3 times: it ended with exit status 3"), "{error}");
        assert!(error.ends_with("\n4999\n5000\nNo luck") && trial["attempts"] == 3, "{error}");
    }
    assert_eq!(site.json("status s")["state"], "failed");
    assert_eq!(site.count("trials WHERE alone = 1"), 0);
    assert_eq!(with_script(site, "echo 1").json("run s.toml")["evaluations"]["trained"], 2);
}

#[test]
fn what_another_attempt_would_not_mend_fails_at_once_with_its_cause() {
    for (script, cause) in [
        ("echo nan", "the fitness is NaN"),
        ("echo 1; echo done", "its last line, `done`, is neither a number"),
        ("true", "it gave no result"),
        (r#"seq 99999 > "$SWARMTUNE_RESULT""#, "is over the 64 KiB that a result may have"),
        ("cat /dev/zero", "it printed over 1 GiB"),
    ] {
        let site = site(1, "", script);
        site.fails("run s.toml", 1, cause);
        site.assert_one_attempt_each();
    }
    let missing = r#"run s.toml --set program.command=["./none"]"#;
    site(1, "", "").fails(missing, 1, "cannot start `./none` in ");
}

#[test]
fn a_project_that_has_moved_goes_on_in_its_new_folder() {
    let site = site(1, "", "");
    fs::create_dir(site.path("old")).unwrap();
    fs::rename(site.path("s.toml"), site.path("old/s.toml")).unwrap();
    fs::write(site.path("old/p.sh"), "echo 7").unwrap();
    let _coordinator = site.coordinator("old/s.toml");
    site.wait_for_rows(1, "trials");
    fs::rename(site.path("old"), site.path("new")).unwrap();
    site.ok("submit new/s.toml");
    let _worker = site.worker("w", ALLOW);
    site.wait_until_finished();
    assert!(site.path("new/swarmtune-trials").is_dir());
}

/// A script stands in for `nvidia-smi`, so this covers the handing out of GPUs, and not their use.
#[test]
fn each_visible_gpu_runs_one_trial_at_a_time() {
    let script = r#"mkdir "on-$CUDA_VISIBLE_DEVICES" || exit
        echo "$SWARMTUNE_DEVICE $CUDA_VISIBLE_DEVICES" >> given
        until [ "$(wc -l < given)" -ge 2 ]; do sleep 0.05; done
        sleep 0.1; rmdir "on-$CUDA_VISIBLE_DEVICES"; echo 1"#;
    let site = site(6, "", script);
    let lister = "#!/bin/sh\nfor n in 0 1 2 3; do echo \"GPU $n: Test (UUID: GPU-$n)\"; done";
    fs::write(site.path("nvidia-smi"), lister).unwrap();
    fs::set_permissions(site.path("nvidia-smi"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", site.path("").display(), std::env::var("PATH").unwrap());
    let given = |flags: &str| {
        let mut run = site.command(&format!("run s.toml {flags}"));
        assert!(
            run.env("PATH", &path)
                .env("CUDA_VISIBLE_DEVICES", "3,1")
                .output()
                .unwrap()
                .status
                .success()
        );
        HashSet::<String>::from_iter(lines(&site, "given"))
    };
    assert_eq!(given(""), ["cuda:0 1", "cuda:0 3"].map(String::from).into());
    assert!(given("--set name=t --device cpu --slots 1").contains("cpu "));
    site.assert_one_attempt_each();
}
