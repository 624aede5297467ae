//! A database that a release wrote opens whole in every later one.
//!
//! `formats/N.db` was written by the release whose last migration is N, and `formats/model-N` by the
//! first that exported that format. None is ever rewritten. The databases have the searches below,
//! paused halfway unless they say otherwise, and have had their tokens and images taken out.

use crate::harness::*;

const FUNCTION: &str = "name = 's'
runs = 2
function = { name = 'rastrigin', dimensions = 2, delay = '100ms' }
search = { algorithm = 'bat', population = 3, generations = 6 }";

const TRAININGS: [(&str, &str); 2] = [
    ("fcae", "fcae = { conv_layers = [1, 2], maps = [2, 4], epochs = 9 }"),
    ("dropout", "dropout = { steps = 60 }"),
];

fn training_spec(name: &str, objective: &str) -> String {
    format!(
        "name = '{name}'\n{objective}\ndata = {{ name = 'mnist-sample', train = 256, validation = 64 }}
         search = {{ population = 4, generations = 2 }}\nfinal.repeats = 0"
    )
}

#[test]
fn a_database_of_format_1_opens_and_its_searches_finish() {
    let site = Site::sqlite(FUNCTION);
    std::fs::write(site.path("swarmtune.db"), include_bytes!("formats/1.db")).unwrap();
    let results = "SELECT search, run, generation, particle, params, fitness FROM particles
                   WHERE state = 'done' ORDER BY search, run, generation, particle";
    let stored = site.sql(results);
    assert_eq!(site.sql("SELECT DISTINCT state FROM searches"), ["paused"]);
    assert_eq!(
        site.count("searches WHERE id IN (SELECT search_id FROM trials WHERE state = 'queued')"),
        3
    );

    // Another search of the same images puts them back.
    std::fs::write(site.path("images.toml"), training_spec("images", TRAININGS[0].1)).unwrap();
    site.ok("submit images.toml");
    site.ok("delete images");
    for (name, objective) in TRAININGS {
        std::fs::write(site.path("t.toml"), training_spec(name, objective)).unwrap();
        let counts = &site.json("run t.toml")["evaluations"];
        assert_eq!((&counts["done"], &counts["failed"]), (&8.into(), &0.into()), "{name}");
    }
    site.ok("run s.toml");
    site.assert_undisturbed();
    let now = site.sql(results);
    assert!(stored.iter().all(|result| now.contains(result)));
}

/// The first is paused in its second block. The second is finished, and its model was exported.
const STACK: &str = "name = 's'
data = { name = 'mnist-sample', train = 256 }
fcae = { blocks = 2, conv_layers = 1, maps = [1, 3], stride = 4, epochs = 9 }
search = { population = 3, generations = 3 }
final.repeats = 0";
const FINISHED: &str = "name = 'finished'
data = { name = 'mnist-sample', train = 256 }
final = { epochs = 3, repeats = 1, pretrain = true, encoder_epochs = 1 }
fcae.architecture = { conv = [{ kernel = 3, maps = 2, l2 = 0, stride = 7 }], pool = [{ size = 2 }] }";

#[test]
fn a_database_of_format_3_opens_with_its_stacks_and_models() {
    let site = Site::sqlite(STACK);
    std::fs::write(site.path("swarmtune.db"), include_bytes!("formats/3.db")).unwrap();
    assert_eq!(site.sql("SELECT state FROM searches ORDER BY id"), ["paused", "finished"]);
    std::fs::write(site.path("images.toml"), training_spec("images", TRAININGS[0].1)).unwrap();
    site.ok("submit images.toml");
    site.ok("delete images");

    let trials = site.count("trials WHERE search_id = 2");
    std::fs::write(site.path("finished.toml"), FINISHED).unwrap();
    let accuracy = &site.json("run finished.toml")["runs"][0]["test"]["accuracy"];
    assert_eq!(site.count("trials WHERE search_id = 2"), trials);
    let classifier = &site.json("finals finished")["trainings"][1];
    assert_eq!((&classifier["accuracy"], &classifier["curve"][5]["step"]), (accuracy, &6.into()));
    site.ok("export finished --out model");

    // The model as it was exported then gives what the stored weights give now.
    let grey = image::GrayImage::from_fn(28, 28, |x, y| [(x * y) as u8].into());
    grey.save(site.path("a.png")).unwrap();
    let then = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/formats/model-1");
    std::os::unix::fs::symlink(then, site.path("then")).unwrap();
    assert_eq!(site.json("predict then a.png"), site.json("predict model a.png"));

    let counts = &site.json("run s.toml")["evaluations"];
    assert_eq!((&counts["done"], &counts["failed"]), (&18.into(), &0.into()));
}
