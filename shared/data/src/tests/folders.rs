//! Folders as people lay them out.

use std::os::unix::fs::symlink;
use std::sync::Mutex;

use serde_json::json;

use super::own::{Own, assert_noted, files, png};
use super::*;
use crate::{Progress, Unit, read_image};

fn counts(folders: &[&str], each: usize) -> Vec<String> {
    let own = Own::with(files(folders, each));
    own.counts(&own.at("set"))
}

#[test]
fn a_fifth_of_each_class_is_for_the_test_and_a_sixth_of_the_rest_for_validation() {
    let expected = [
        "test car: 3",
        "test train: 3",
        "train car: 10",
        "train train: 10",
        "validation car: 2",
        "validation train: 2",
    ];
    assert_eq!(counts(&["car", "train"], 15), expected);
    assert_eq!(
        counts(&["unpacked/photos/car/2024", "unpacked/photos/train"], 15)[..],
        expected[..]
    );
}

#[test]
fn splits_that_are_given_are_kept_however_they_are_named() {
    let expected = ["test cat: 2", "train cat: 2", "train dog: 2", "validation dog: 2"];
    for folders in [
        ["train/cat", "train/dog", "val/dog", "test/cat"],
        ["Training/cat", "Training/dog", "Valid/dog", "TEST/cat"],
        [
            "x/seg_train/seg_train/cat",
            "x/seg_train/seg_train/dog",
            "x/val/dog",
            "x/seg_test/seg_test/cat",
        ],
        ["cat/train", "dog/train", "dog/validation", "cat/test"],
    ] {
        assert_eq!(counts(&folders, 2), expected, "{folders:?}");
    }
}

#[test]
fn classes_are_in_natural_order_and_spellings_are_merged_aloud() {
    let own = Own::with(files(
        &["10", "9", "Zèbre d'Afrique", "ze\u{300}bre\u{a0}d'afrique/x", "a", "A"],
        2,
    ));
    own.put("set/Zèbre d'Afrique/third one.png", png(99));
    let set = own.at("set");
    assert_eq!(set.info.classes, ["9", "10", "A", "a", "Zèbre d'Afrique"]);
    assert_noted(&set, "spellings of one class:\n  Zèbre d'Afrique, zèbre d'afrique");
}

#[test]
fn litter_is_passed_over_links_are_followed_and_other_files_are_named() {
    let own = Own::with(files(&["cat", "dog"], 5));
    let clean = own.at("set");
    for litter in [
        ".DS_Store",
        "cat/._0.png",
        "cat/Thumbs.db",
        ".ipynb_checkpoints/0.png",
        "__MACOSX/cat/0.png",
    ] {
        own.put(&format!("set/{litter}"), "litter");
    }
    fs::rename(own.path("set/dog"), own.path("elsewhere")).unwrap();
    symlink("../elsewhere", own.path("set/dog")).unwrap();
    symlink("..", own.path("set/cat/up")).unwrap();
    symlink("nowhere", own.path("set/.#lock")).unwrap();
    assert_eq!(own.at("set"), clean);

    own.put("set/cat/notes.txt", "BM");
    assert_noted(&own.at("set"), "set/cat/notes.txt");
    own.put("set/cat/tmp", png(50));
    assert!(own.members(&own.at("set")).contains_key("set/cat/tmp"));
    symlink("nowhere", own.path("set/cat/lost.png")).unwrap();
    assert_says(&own.refusal(json!({})), "set/cat/lost.png: No such file");
}

#[test]
fn an_ambiguous_layout_is_refused_with_its_cause() {
    for (folders, cause) in [
        (&["cat", "dog", "."][..], "lie beside folders of images"),
        (&["train/cat", "train/dog", "extra/cat"], "may be classes or splits"),
        (&["train/cat", "train/dog", "test/fox"], "no images are left to train these classes on"),
        (&["train/cat", "test/cat"], "a classifier needs two"),
        (&[], "cannot read"),
    ] {
        assert_says(&Own::with(files(folders, 2)).refusal(json!({})), cause);
    }
}

#[test]
fn test_images_with_no_labels_are_neither_tested_on_nor_trained_on() {
    let own = Own::with(files(&["train/cat", "train/dog", "test", "unlabeled/x"], 5));
    let set = own.load(json!({"validation": 0}));
    let expected =
        ["test cat: 1", "test dog: 1", "train cat: 4", "train dog: 4", "unlabelled -: 5"];
    assert_eq!(own.counts(&set), expected);
    assert_noted(&set, "5 images left out");
    assert_eq!(counts(&["train", "test"], 3), ["train -: 3"]);
}

#[test]
fn a_set_is_the_same_wherever_it_lies_and_each_file_gives_its_stored_pixels() {
    let [here, there] = [(); 2].map(|()| Own::with(files(&["cat", "dog"], 5)));
    let set = here.load(json!({"size": [3, 4]}));
    assert_eq!(set.info, there.load(json!({"size": [3, 4]})).info);
    for (file, member) in here.members(&set) {
        let pixels =
            read_image(&here.path(&file), set.info.shape, &set.info.preprocessing.unwrap());
        assert_eq!(pixels.unwrap(), member.pixels);
        assert_eq!(member.label.unwrap(), file[4..7]);
    }
}

#[test]
fn a_folder_is_decoded_again_only_when_it_or_the_size_has_changed() {
    struct Steps(Mutex<Vec<String>>);
    impl Progress for Steps {
        fn start(&self, step: &str, _: Option<u64>, _: Unit) {
            self.0.lock().unwrap().push(step.into());
        }
    }
    let own = Own::with(files(&["cat", "dog"], 5));
    let load = |keys| {
        let steps = Steps(Mutex::default());
        let around = Surroundings { progress: &steps, ..offline(&own.path("")) };
        let info = own.try_load_in(keys, 0, &around).unwrap().info;
        (info, steps.0.into_inner().unwrap().iter().any(|step| step == "decoding"))
    };
    let (first, decodes) = load(json!({}));
    assert!(decodes);
    assert_eq!(load(json!({"size": [5, 6]})), (first.clone(), false));
    assert!(load(json!({"size": 4})).1);
    fs::rename(own.path("set"), own.path("moved")).unwrap();
    assert_eq!(load(json!({"path": "moved"})), (first.clone(), false));

    own.put("new.png", png(77));
    fs::rename(own.path("new.png"), own.path("moved/cat/0.png")).unwrap();
    let (changed, decodes) = load(json!({"path": "moved"}));
    assert!(decodes && changed != first);
}
