//! A database that a release wrote opens whole in every later one.
//!
//! `formats/N.db` was written by the release that brought migration N, and is never rewritten. Each
//! has these searches, each paused in its second generation, and has had its tokens and images taken out.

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
