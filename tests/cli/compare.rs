//! Searches side by side.

use serde_json::{Value, json};

use crate::harness::*;

const SPHERE: &str = "name = 's'
runs = 7
function.name = 'sphere'
search = { population = 10, generations = 20 }";

#[test]
fn a_swarm_is_told_from_random_search_and_names_stay_text() {
    let site = Site::sqlite(SPHERE);
    let swarm = site.json("run s.toml");
    site.ok("run s.toml --set search.algorithm=random --set name=a|b_%");
    let comparison = site.json("compare s a|b_%");
    let bests: Vec<&Value> =
        swarm["runs"].as_array().unwrap().iter().map(|run| &run["best"]["fitness"]).collect();
    let row = &comparison["searches"][0];
    assert_eq!((&row["values"], &row["standing"]), (&json!(bests), &json!("best")));
    let mean = bests.iter().map(|best| best.as_f64().unwrap()).sum::<f64>() / 7.0;
    assert_eq!(row["mean"], mean);
    // Seven wins out of seven.
    assert_eq!(
        comparison["pairs"],
        json!([{"a": "s", "b": "a|b_%", "runs": 7, "p_value": 2.0 / 128.0}])
    );

    assert!(site.ok("compare s a|b_%").contains("worse, p = 0.01562"));
    assert!(site.ok("compare s a|b_% --format markdown").contains("\n| a\\|b\\_% | 7 | "));
    assert!(site.ok("compare s a|b_% --format latex").contains("\na$|$b\\_\\% & 7 & "));
}

#[test]
fn baselines_get_rows_and_a_single_run_is_compared_by_its_repeats() {
    let site = Site::sqlite(&LONG_TRIAL.replace("800", "10").replace("repeats = 0", "repeats = 2"));
    let run = site.json("run s.toml")["runs"][0].clone();
    site.ok("run s.toml --set name=bat --set search.algorithm=bat");
    let rows = site.json("compare s bat")["searches"].as_array().unwrap().clone();
    let names: Vec<_> = rows.iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["s", "bat", "baseline: rate 0", "baseline: rate 0.5"]);
    assert_eq!(
        (&rows[0]["values"], &rows[0]["settings"]),
        (&run["test"]["repeats"], &run["best"]["params"])
    );
    assert_eq!(rows[3]["values"], run["baselines"][1]["test"]["repeats"]);
    assert!(site.ok("compare s bat").contains("too few runs to tell"));

    site.ok("run s.toml --set name=held --set data.train=600 --set data.validation=40");
    site.ok("compare s held");
    site.fails("compare s held --by fitness", 2, "their data differ");
    site.ok("run s.toml --set name=fewer --set data.train=256");
    site.fails("compare s fewer", 2, "their data differ");
}

#[test]
fn searches_that_do_not_form_pairs_are_refused() {
    let site = Site::sqlite(&SPHERE.replace("generations = 20", "generations = 1"));
    site.ok("run s.toml");
    site.ok("run s.toml --set name=seed --set seed=1");
    site.ok("run s.toml --set name=ackley --set function.name=ackley");
    site.ok("submit s.toml --set name=open --set search.generations=2");
    site.fails("compare s seed", 2, "their seeds differ");
    site.fails("compare s ackley", 2, "measure different things");
    site.fails("compare s open", 2, "`open` is running");
}
