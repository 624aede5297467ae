//! Labelling files.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::{CLASSES, FCAE, description, exported, lines, site_with_pictures};

#[test]
fn the_test_pictures_get_the_very_answers_that_the_search_reported() {
    let site = site_with_pictures(FCAE, |number| (10 + number, 60 - number));
    let reported = site.json("run s.toml --slots 1")["runs"][0]["test"]["accuracy"].clone();
    let finals = site.json("finals s");
    site.ok("export s --out model");
    site.ok("delete s");

    let class =
        |text: &Value| CLASSES.iter().position(|name| text.as_str().unwrap().contains(name));
    let mut counts = BTreeMap::<_, u32>::new();
    for line in lines(&site.ok("predict model images/test")) {
        *counts
            .entry((class(&line["file"]).unwrap(), class(&line["label"]).unwrap()))
            .or_default() += 1;
    }
    let confusion =
        Vec::from_iter(counts.iter().map(|((class, guess), count)| (class, guess, count)));
    assert_eq!(json!(confusion), finals["trainings"][1]["confusion"]);
    let right: u32 = confusion.iter().filter(|(class, guess, _)| class == guess).map(|c| c.2).sum();
    assert_eq!(reported, f64::from(right) / 90.0);
    assert!((45..90).contains(&right), "{right} right answers could agree by chance");
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_rows_follow_the_lines() {
    let site = exported(FCAE);
    let picture = |number| site.path(&format!("images/test/blå/0{number}.png"));
    fs::create_dir(site.path("new")).unwrap();
    fs::copy(picture(0), site.path("new/a \"1\".PNG")).unwrap();
    fs::write(site.path("new/b.png"), &fs::read(picture(1)).unwrap()[..100]).unwrap();
    fs::copy(picture(2), site.path("new/c.png")).unwrap();
    fs::write(site.path("new/notes.txt"), "").unwrap();
    fs::write(site.path("new/.DS_Store"), "").unwrap();

    let output = site.command("predict model gone.png new --features f.npy").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{log}");
    for expected in ["gone.png", "new/b.png", "new/notes.txt", "2 of 4 files could not be read"] {
        assert!(log.contains(expected) && !log.contains("DS_Store"), "{log}");
    }
    let printed = lines(&String::from_utf8(output.stdout).unwrap());
    let files = Vec::from_iter(printed.iter().map(|line| &line["file"]));
    assert_eq!(files, ["new/a \"1\".PNG", "new/c.png"]);

    // The same two pictures, the other way round and on another number of threads.
    let again = "predict model images/test/blå/02.png images/test/blå/00.png";
    let again = lines(&site.ok(&format!("{again} --features g.npy --threads 3")));
    assert_eq!(again[0]["probability"], printed[1]["probability"]);
    assert_ne!(again[1]["probability"], printed[1]["probability"]);
    let [f, g] = ["f.npy", "g.npy"].map(|name| fs::read(site.path(name)).unwrap());
    const ROW: usize = 5 * 7 * 9 * size_of::<f32>();
    let (header, rows) = f.split_at(f.len() - 2 * ROW);
    assert!(String::from_utf8_lossy(header).contains("(2, 5, 7, 9)"));
    assert_eq!(g, [header, &rows[ROW..], &rows[..ROW]].concat());
}

#[test]
fn mistakes_in_the_command_or_the_model_are_named() {
    let site = exported(FCAE);
    fs::create_dir(site.path("empty")).unwrap();
    site.fails("predict images images/test", 2, "`swarmtune export` wrote");
    site.fails("predict model empty", 2, "empty holds no images");
    site.fails("predict model --features a.png images/test", 2, "must end in .npy");
    site.fails("predict model images/test --features nowhere/f.npy", 2, "nowhere/f.npy");

    let sound = description(&site);
    for (place, value, expected) in [
        ("/format", json!(2), "it has format 2, and this release of swarmtune reads format 1"),
        ("/classes", json!(["a", "b"]), "it names 2 classes for 3 outputs"),
        ("/input/width", json!(0), "cannot take 13×0×3 images"),
        ("/classifier/layers/0/maps", json!(6), "`0.weight` is not [6, 3, 3, 3]"),
        ("/classifier/weights/bytes", json!(1), "classifier.safetensors: it is damaged"),
    ] {
        let mut changed = sound.clone();
        *changed.pointer_mut(place).unwrap() = value;
        fs::write(site.path("model/model.json"), changed.to_string()).unwrap();
        site.fails("predict model images/test", 2, expected);
    }
}
