//! Which model is exported, and what becomes of the folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use swarmtune_testkit::SmallDisk;

use super::{FCAE, description, exported, site_with_pictures};
use crate::harness::*;

const RUNS: &str = "name = 's'
runs = 3
data = { path = 'images', size = 12 }
dropout = { steps = 20, batch = 8 }
search = { population = 1, generations = 1 }
final = { repeats = 2, baselines = [{ rate = 0 }] }";

fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|e| (e.file_name().into_string().unwrap(), fs::read(e.path()).unwrap())).collect()
}

#[test]
fn the_default_is_the_fittest_runs_first_repeat_whatever_the_test_says() {
    let site = site_with_pictures(RUNS, |_| (12, 12));
    site.ok("run s.toml --slots 1");
    // Run 1 becomes the fittest, and its first repeat the worst of all in the test.
    site.sql("UPDATE runs SET best_fitness = CASE run WHEN 1 THEN 0.5 ELSE 0.75 END");
    site.sql(
        "UPDATE trials SET accuracy = 0.125
         WHERE id IN (SELECT trial_id FROM finals WHERE run = 1 AND candidate = 0 AND repeat = 0)",
    );
    let summary = site.ok("export s --out model");
    assert!(summary.contains("run 1 of `s`") && summary.contains("repeat 0, test accuracy 12.50%"));
    let files = Vec::from_iter(contents(&site.path("model")).into_keys());
    assert_eq!(files, ["classifier.onnx", "classifier.safetensors", "model.json"]);
    site.fails("predict model images/test --features f.npy", 2, "needs an encoder");

    let (chosen, run) =
        (site.json("export s --out b --run 2 --repeat 1"), &site.json("status s")["runs"][2]);
    assert_eq!(chosen["test"]["accuracy"], run["test"]["repeats"][1]);
    assert_eq!(chosen["params"], run["best"]["params"]);
    let stored = "SELECT t.model FROM finals f JOIN trials t ON t.id = f.trial_id
                  WHERE f.run = 2 AND f.candidate = 0 AND f.repeat = 1";
    let weights =
        swarmtune_shared::images::Blob::of(&contents(&site.path("b"))["classifier.safetensors"]);
    assert_eq!(site.sql(stored), [weights.hash.to_string()]);
    site.fails("export s --out c --run 3", 2, "runs 0 to 2");
    site.fails("export s --out c --repeat 2", 2, "repeats 0 to 1");

    let _coordinator = site.coordinator("");
    site.ok(&format!("export s --out remote --coordinator {}", site.join().0));
    assert!(contents(&site.path("remote")) == contents(&site.path("model")));

    site.sql(
        "UPDATE trials SET state = 'invalid', error = 'it diverged', fitness = NULL, accuracy = NULL,
         model = NULL WHERE id IN (SELECT trial_id FROM finals WHERE run = 1 AND repeat = 0)",
    );
    assert!(site.ok("export s --out c").contains("repeat 1, test accuracy"));
    site.fails("export s --out d --run 1 --repeat 0", 2, "the final training failed: it diverged");
}

#[test]
fn a_search_with_no_model_says_why() {
    let site = site_with_pictures(RUNS, |_| (12, 12));
    site.ok("submit s.toml");
    site.fails("export s --out model", 2, "`s` is running and has no such model");
    site.ok("submit s.toml --set name=bare --set final.repeats=0");
    site.fails("export bare --out model", 2, "--set final.repeats=1");
    fs::write(site.path("f.toml"), SMOKE).unwrap();
    site.ok("submit f.toml --set name=f");
    site.fails("export f --out model", 2, "leave a model");
    site.fails("export nothing --out model", 2, "nothing");
    assert!(!site.path("model").exists());
}

#[test]
fn only_force_replaces_a_file_and_then_only_a_models() {
    let site = exported(FCAE);
    fs::write(site.path("model/notes.txt"), "mine").unwrap();
    fs::write(site.path("d.toml"), RUNS.replace("'s'", "'d'").replace("runs = 3", "")).unwrap();
    site.ok("run d.toml --slots 1");
    let before = contents(&site.path("model"));
    site.ok("export s --out model");
    site.fails("export d --out model", 2, "encoder.safetensors, model.json); name another folder");
    site.fails("export d --out model/notes.txt --force", 2, "cannot write model/notes.txt");
    assert!(contents(&site.path("model")) == before);

    site.ok("export d --out model --force");
    assert_eq!(description(&site)["search"], "d");
    let files = Vec::from_iter(contents(&site.path("model")).into_keys());
    assert_eq!(files, ["classifier.onnx", "classifier.safetensors", "model.json", "notes.txt"]);
}

#[test]
fn a_disk_that_fills_keeps_what_it_held() {
    let Some(disk) = SmallDisk::new(1) else { return };
    let site = exported(FCAE);
    fs::write(disk.path().join("model.json"), "older").unwrap();
    // The dense layer's 315 × 512 weights take 645 kB, so the graph fits and the safetensors do not.
    let line = format!("export s --force --out {}", disk.path().display());
    site.fails(&line, 1, "classifier.safetensors: No space left on device");
    assert_eq!(contents(disk.path()), [("model.json".into(), b"older".into())].into());
}
