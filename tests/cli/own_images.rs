//! From a user's folder to a result, and a named set that has to be fetched.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use swarmtune_shared::random::Seed;

use crate::harness::{Site, until};

const TINY: &str = "--set search.population=2 --set search.generations=1 --set fcae.maps=4 \
                    --set fcae.epochs=2 --set final.epochs=3";

/// Writes `count` noisy BMP files of 16 by 16, whose colours lie around `tint`.
fn put_images(site: &Site, folder: &str, count: u64, tint: [u8; 3]) {
    fs::create_dir_all(site.path(folder)).unwrap();
    for index in 0..count {
        let mut random = Seed(index).derive(folder, 0).stream();
        let header = [822, 0, 54, 40, 16, 16, 24 << 16 | 1, 0, 768, 0, 0, 0, 0];
        let header = b"BM".iter().copied().chain(header.into_iter().flat_map(u32::to_le_bytes));
        let pixels = (0..768).map(|at| tint[at % 3] + random.below(150) as u8);
        fs::write(
            site.path(&format!("{folder}/{index}.bmp")),
            Vec::from_iter(header.chain(pixels)),
        )
        .unwrap();
    }
}

fn pets() -> Site {
    let site = Site::sqlite("");
    put_images(&site, "pets/cat", 30, [10, 0, 0]);
    put_images(&site, "pets/dog", 15, [0, 0, 10]);
    site
}

#[test]
fn init_writes_a_spec_that_runs_and_resumes_wherever_the_folder_lies() {
    let site = pets();
    assert!(site.ok("init pets").contains("swarmtune run pets.toml"));
    site.fails("init pets", 2, "pets.toml exists");

    let checked = site.json("check pets.toml");
    let by_class = json!({"train": [20, 10], "validation": [4, 2], "test": [6, 3]});
    assert_eq!(checked["images"]["by_class"], by_class);
    // 30 images are one whole batch of 16, so 200 steps would be over the most epochs.
    assert_eq!(
        json!([checked["spec"]["fcae"]["batch"], checked["spec"]["fcae"]["epochs"]]),
        json!([16, 50])
    );
    let estimate = |key: &str| checked["estimate"][key].as_f64().unwrap();
    assert!(
        estimate("search_seconds") > estimate("trial_seconds") && estimate("trial_seconds") > 0.0
    );

    let result = site.json(&format!("run pets.toml {TINY}"));
    let attempts = site.count("attempts");
    fs::rename(site.path("pets"), site.path("moved")).unwrap();
    let moved = format!("run pets.toml {TINY} --set data.path=moved");
    assert_eq!((site.json(&moved), site.count("attempts")), (result, attempts));
    put_images(&site, "moved/dog", 1, [0; 3]);
    site.fails(&moved, 2, "the images are not the same");
}

#[test]
fn predicting_the_listed_test_files_gives_the_reported_accuracy() {
    let site = pets();
    site.ok("init pets --set data.test=0.4 --set data.size=12");
    let reported = &site.json(&format!("run pets.toml {TINY}"))["runs"][0]["test"]["accuracy"];
    site.ok("export pets --out model");
    let files = site.ok("check pets.toml --files test");
    let is_right = |line: &&str| {
        let answer: Value = serde_json::from_str(line).unwrap();
        answer["file"].as_str().unwrap().contains(answer["label"].as_str().unwrap())
    };
    let right = site.ok(&format!("predict model {files}")).lines().filter(is_right).count();
    assert_eq!((files.lines().count(), &json!(right as f64 / 18.0)), (18, reported));
}

#[test]
fn unlabelled_images_serve_an_auto_encoder_alone_or_beside_labelled_ones() {
    let site = pets();
    put_images(&site, "more", 20, [0; 3]);
    site.ok("init more");
    assert_eq!(site.json(&format!("run more.toml {TINY}"))["state"], "finished");
    site.fails("check more.toml --set fcae.fitness=validation", 2, "more has no labels");
    fs::write(site.path("s.toml"), "name = 's'\ndata.path = 'more'\ndropout = {}").unwrap();
    site.fails("check s.toml", 2, "s.toml:3: `dropout` ranks classifiers");

    site.ok("init pets --set data.unlabelled=more");
    let block = r#"{"conv":[{"kernel":3,"maps":4,"l2":0}],"pool":[{"size":2}]}"#;
    let train = "train pets.toml --set fcae.fitness=reconstruction --set fcae.epochs=2";
    // Two passes over 36 labelled and 20 unlabelled images, in batches of 16.
    assert_eq!(site.json(&format!("{train} --params {block}"))["steps"], 7);
}

#[test]
fn a_download_that_is_interrupted_or_out_of_reach_leaves_no_set() {
    let site = Site::sqlite("name = 's'\ndata.name = 'semeion'\ndropout = {}");
    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", mirror.local_addr().unwrap());
    let run = || {
        let mut run = site.command("run s.toml");
        run.env("SWARMTUNE_MIRROR", &address).env("SWARMTUNE_DATA_DIR", site.path("sets"));
        run.stderr(std::process::Stdio::piped()).spawn().unwrap()
    };
    let downloading = run();
    let mut link = None;
    mirror.set_nonblocking(true).unwrap();
    until("it connects", || mirror.accept().map(|(accepted, _)| link = Some(accepted)).is_ok());
    let mut link = link.unwrap();
    assert!(link.read(&mut [0; 4096]).unwrap() > 0);
    link.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n0.0000 1.0000").unwrap();
    until("it has begun", || site.path("sets/.semeion.partial/semeion.data").exists());
    let process = rustix::process::Pid::from_child(&downloading);
    rustix::process::kill_process(process, rustix::process::Signal::INT).unwrap();
    assert_eq!(downloading.wait_with_output().unwrap().status.code(), Some(1));
    assert!(!site.path("sets/semeion").exists());

    drop(mirror);
    let offline = run().wait_with_output().unwrap();
    let (message, folder) = (String::from_utf8(offline.stderr).unwrap(), site.path("sets/semeion"));
    assert_eq!(offline.status.code(), Some(2));
    assert!(message.contains("put semeion.data from http"), "{message}");
    assert!(message.contains(folder.to_str().unwrap()), "{message}");
    assert!(!folder.exists() && !site.path("sets/.semeion.partial").exists());
}
