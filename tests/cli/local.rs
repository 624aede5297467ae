//! One machine: `run`, `train`, `check`, `trials` and `doctor`.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::*;

const DROPOUT: &str = "name = 's'
runs = 2
data = { name = 'mnist-sample', train = 500, validation = 200 }
dropout = { rate = { min = 0.1, max = 0.9, step = 0.2 }, steps = 100, batch = 32 }
search = { population = 3, generations = 2 }";

#[test]
fn the_quickstart_reaches_95_percent() {
    let site = Site::sqlite(include_str!("../../examples/quickstart.toml"));
    let status = site.json("run s.toml");
    assert_eq!(
        (&status["state"], &status["evaluations"]["done"]),
        (&json!("finished"), &json!(30))
    );
    assert!(status["runs"][0]["test"]["accuracy"].as_f64().unwrap() >= 0.95, "{status}");

    // The same command again only prints the result.
    let attempts = site.count("attempts");
    let table = site.ok("run s.toml");
    assert!(table.contains("max-pool 2×2") && table.contains('%'), "{table}");
    assert_eq!(site.count("attempts"), attempts);
    assert_eq!(
        site.count("trials t JOIN blobs b ON b.hash = t.model"),
        2,
        "only the final classifier and auto-encoder are kept"
    );
}

#[test]
fn train_gives_what_the_trial_gave() {
    let site = Site::sqlite(DROPOUT);
    let status = site.json("run s.toml --slots 2");
    let run = &status["runs"][1];
    let train = format!("train s.toml --run 1 --threads 2 --params {}", run["best"]["params"]);
    let trained = site.json(&train);
    assert_eq!((&trained["fitness"], &trained["steps"]), (&run["best"]["fitness"], &json!(100)));
    assert_eq!(site.json(&format!("{train} --final"))["test"]["accuracy"], run["test"]["accuracy"]);

    for (baseline, rate) in run["baselines"].as_array().unwrap().iter().zip([0.0, 0.5]) {
        assert_eq!(baseline["params"], json!({"rate": rate}));
        assert!(baseline["test"]["accuracy"].as_f64().unwrap() > 0.8, "{baseline}");
    }
}

#[test]
fn a_loss_that_goes_nan_ends_its_trial_at_once() {
    // A billion steps would outlast any test.
    let site = Site::sqlite(DROPOUT);
    let line = "run s.toml --set dropout.learning_rate=1000 --set dropout.steps=1000000000";
    site.fails(line, 1, "the loss stopped being finite");
    assert_eq!(site.json("status s")["state"], "failed");
}

#[test]
fn run_resumes_after_ctrl_c_and_after_being_killed() {
    let site = Site::sqlite(SMOKE);
    site.ok("submit s.toml");
    let mut run = site.spawn("run s.toml --slots 1");
    site.wait_for_rows(10, "trials WHERE state = 'done'");
    run.signal(Signal::INT);
    assert_eq!(run.wait(), Some(1));
    assert!(run.log().contains("run the same command again to resume"));

    let run = site.spawn("run s.toml --slots 1");
    site.wait_for_rows(25, "trials WHERE state = 'done'");
    run.kill();
    site.ok("run s.toml");
    site.assert_undisturbed();
    assert_eq!(site.count("attempts WHERE ending = 'lost'"), 0, "no lease had to be waited out");
}

#[test]
fn run_does_not_wait_for_the_twin_of_a_run_that_died() {
    let site = Site::sqlite(&ENDLESS.replace("1h", "1s"));
    site.ok("submit s.toml");
    let dead = site.spawn("run s.toml");
    site.wait_for_rows(1, "attempts");
    dead.kill();
    assert_eq!(site.spawn("run s.toml --set name=again").wait(), Some(0));
}

#[test]
fn run_serves_only_its_own_search() {
    let site = Site::sqlite(SMOKE);
    site.ok("submit s.toml --set name=other");
    site.ok("run s.toml --set function.delay=0s");
    assert_eq!(site.json("status other")["evaluations"]["done"], 0);
    assert_eq!(site.json("status").as_array().unwrap().len(), 2);
}

#[test]
fn trials_as_a_table_keeps_text_from_becoming_a_formula() {
    let site = Site::sqlite(&SMOKE.replace("60ms", "0s"));
    let (_coordinator, _worker) = (site.coordinator("s.toml"), site.worker("=1+1", ""));
    site.wait_until_finished();
    let (table, trials) = (site.ok("trials s --csv"), site.trials());
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 64);
    for (row, trial) in rows.iter().zip(&trials) {
        assert_eq!((&row[4], &row[9]), (trial["params"].to_string().as_str(), "'=1+1"));
        assert_eq!(row[6].parse().ok(), trial["fitness"].as_f64());
    }
}

#[test]
fn check_and_doctor_store_nothing() {
    let site = Site::sqlite(DROPOUT);
    assert!(
        site.ok("check s.toml").contains("2 runs × 2 generations × 3 particles = 12 evaluations")
    );
    let split = json!({"train": 2000, "validation": 200, "test": 1000});
    assert_eq!(site.json("check s.toml --set data.train=0.5")["images"]["split"], split);
    assert!(site.ok("doctor").contains("kernel checks agree with the reference"));
    assert!(!site.path("swarmtune.db").exists());
}
