//! What the two papers ask for beyond a plain search: stacks, given networks and deep training.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

const STACK: &str = "name = 's'
data = { name = 'mnist-sample', train = 256, validation = 64 }
search = { population = 3, generations = 2 }
final = { epochs = 2, repeats = 1, pretrain = true, encoder_epochs = 1 }
[fcae]
blocks = 2
conv_layers = [1, 2]
kernel = { width = [2, 4], height = [1, 3] }
stride = [1, 2]
maps = [3, 6]
pool_size = [2, 3]
pool_stride = 2
noise = 0.1
epochs = 2
batch = 32";

const GIVEN: &str = "name = 's'
data = { name = 'mnist-sample', train = 1000 }
final = { epochs = 5, repeats = 2, labels = 320, augment = true }
[fcae]
batch = 32
architecture = [{ conv = [{ kernel = 3, maps = 4, l2 = 0.001, stride = 2 }], pool = [{ size = 2 }] }]";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_stack_searches_each_block_on_the_best_below_and_train_repeats_any_of_it() {
    let site = Site::sqlite(STACK);
    let alone = site.json("run s.toml --set name=alone --set fcae.blocks=1 --set final.repeats=0");
    let status = site.json("run s.toml");
    let (run, trials) = (&status["runs"][0], site.trials());
    assert_eq!(
        (&status["evaluations"]["total"], &status["copied"]),
        (&json!(12), &alone["evaluations"]["trained"])
    );
    let places =
        Vec::from_iter(trials.iter().step_by(3).map(|t| json!([t["block"], t["generation"]])));
    assert_eq!(json!(places), json!([[0, 0], [0, 1], [1, 0], [1, 1]]));
    assert!(
        trials[6..].iter().all(|trial| trial["params"][0] == alone["runs"][0]["best"]["params"])
    );
    let best = trials[6..]
        .iter()
        .min_by(|a, b| number(&a["fitness"]).total_cmp(&number(&b["fitness"])))
        .unwrap();
    assert_eq!(run["best"], json!({"params": best["params"], "fitness": best["fitness"]}));

    let train = format!("train s.toml --params {}", best["params"]);
    assert_eq!(site.json(&train)["fitness"], best["fitness"]);
    let pretrained = site.json(&format!("{train} --final"));
    assert_eq!(pretrained["test"]["accuracy"], run["test"]["accuracy"]);
    let afresh = site.json(&format!("{train} --final --set final.pretrain=false"));
    assert_ne!(pretrained["fitness"], afresh["fitness"]);
    site.fails("run s.toml --set search.generations=3", 2, "`search.generations` was 2");
}

#[test]
fn a_stack_outlives_its_coordinator_and_its_worker() {
    let Some(site) = Site::postgres(&format!("{STACK}\nfitness = 'validation'")) else { return };
    let (coordinator, worker) = (site.coordinator("s.toml"), site.worker("first", ""));
    site.wait_for_rows(1, "runs WHERE below <> '[]'");
    for process in [coordinator, worker] {
        process.signal(Signal::KILL);
    }
    let _cluster = (site.coordinator(""), site.worker("second", "--slots 2"));
    site.assert_undisturbed();
}

#[test]
fn a_given_architecture_is_only_trained_and_records_its_curve_and_classes() {
    let site = Site::sqlite(GIVEN);
    let status = site.json("run s.toml");
    let (run, finals) = (&status["runs"][0], site.json("finals s")["trainings"].clone());
    assert_eq!(
        (&run["best"]["fitness"], site.trials().len(), site.count("trials")),
        (&Value::Null, 0, 2)
    );
    assert!(number(&run["test"]["accuracy"]) > 0.5, "{run}");

    let mut sevens = 0.0;
    for (last, accuracy) in
        finals.as_array().unwrap().iter().zip(run["test"]["repeats"].as_array().unwrap())
    {
        let confusion: Vec<[u32; 3]> = serde_json::from_value(last["confusion"].clone()).unwrap();
        let count = |wanted: fn(u32, u32) -> bool| -> f64 {
            confusion
                .iter()
                .filter(|cell| wanted(cell[0], cell[1]))
                .map(|cell| f64::from(cell[2]))
                .sum()
        };
        assert_eq!(count(|_, _| true), 1000.0);
        assert_eq!(count(|label, guess| label == guess) / 1000.0, number(accuracy));
        sevens +=
            count(|label, guess| (label, guess) == (7, 7)) / count(|label, _| label == 7) / 2.0;

        // 5 epochs of 320 labels are 50 steps. A chance guess among 10 classes loses ln 10.
        let curve = last["curve"].as_array().unwrap();
        assert_eq!(
            Vec::from_iter(curve.iter().map(|point| number(&point["step"]) as u32)),
            Vec::from_iter(1..=50)
        );
        assert!(number(&curve[0]["loss"]) > 2.0 && number(&curve[49]["loss"]) < 2.0, "{curve:?}");
        let errors = Vec::from_iter(curve.iter().filter_map(|point| point["test_error"].as_f64()));
        assert_eq!((errors.len(), errors[4]), (5, 1.0 - number(accuracy)));
    }
    assert!((number(&run["test"]["classes"]["7"]) - sevens).abs() < 1e-12);
    assert_eq!(site.ok("finals s --csv").lines().count(), 1 + 2 * 50);
    assert!(site.ok("finals s").contains("7: "));

    // Averaging in another way trains nothing again.
    let test = &site.json("run s.toml --set final.average=classes")["runs"][0]["test"];
    let mean = test["classes"].as_object().unwrap().values().map(number).sum::<f64>() / 10.0;
    assert!((number(&test["accuracy"]) - mean).abs() < 1e-12 && site.count("attempts") == 2);
}

#[test]
fn a_final_training_that_moves_to_another_worker_records_the_same_curve() {
    let spec = GIVEN.replace("epochs = 5, repeats = 2", "epochs = 200, repeats = 1");
    let site = Site::sqlite(&spec);
    let _coordinator = site.coordinator("s.toml");
    let first = site.worker("first", "--checkpoint-every 100ms");
    site.wait_for_rows(1, "trials WHERE checkpoint IS NOT NULL");
    first.signal(Signal::KILL);
    let _second = site.worker("second", "");
    site.wait_until_finished();
    assert_eq!(site.sql("SELECT worker FROM trials"), ["second"]);
    let calm = Site::sqlite(&spec);
    calm.ok("run s.toml");
    assert_eq!(site.json("finals s"), calm.json("finals s"));
}

#[test]
fn candidates_over_the_memory_limit_fail_untrained_and_the_search_goes_on() {
    let site = Site::sqlite(FCAE);
    let line = "run s.toml --set fcae.maps={min=4,max=4096,scale='log'} --set fcae.max_memory=100MB \
                --set fcae.epochs=1 --set search.population=8 --set search.generations=1 --set final.repeats=0";
    let counts = &site.json(line)["evaluations"];
    let failed =
        Vec::from_iter(site.trials().into_iter().filter(|trial| trial["state"] == "failed"));
    assert!(!failed.is_empty() && counts["trained"] == 8 - failed.len(), "{counts}");
    for trial in failed {
        assert!(
            trial["attempts"] == 0 && trial["error"].as_str().unwrap().contains("`max_memory`")
        );
    }
}

#[test]
fn cifar_quick_is_searched_with_its_solver() {
    let site = Site::sqlite(LONG_TRIAL);
    let line = "run s.toml --set dropout.network=cifar-quick --set dropout.steps=100 --set dropout.rate=[0,0.2] \
                --set dropout.learning_rate={min=3e-4,max=1e-3,scale='log'} --set search.population=2";
    let best = &site.json(line)["runs"][0]["best"];
    assert!((3e-4..1e-3).contains(&number(&best["params"]["learning_rate"])), "{best}");
    assert!(number(&best["fitness"]) < 1.0, "{best}");
}
