//! Nothing that is held out reaches training, by way of a copy or of a group.

use std::collections::HashMap;

use proptest::prelude::*;
use serde_json::json;

use super::own::{Own, assert_noted, files, noise, png};
use super::*;

#[test]
fn a_picture_in_both_given_splits_is_reported_and_only_tested_on() {
    let own = Own::with(files(&["train/cat", "train/dog", "test/cat"], 3));
    fs::copy(own.path("set/test/cat/1.png"), own.path("set/train/dog/copy.png")).unwrap();
    let set = own.load(json!({"validation": 0}));
    assert_eq!(own.counts(&set), ["test cat: 3", "train cat: 3", "train dog: 3"]);
    let [copy, original] =
        ["train/dog/copy", "test/cat/1"].map(|it| own.path(&format!("set/{it}.png")));
    assert_noted(&set, &format!("{} = {}", copy.display(), original.display()));
}

#[test]
fn unlabelled_images_that_include_the_labelled_ones_lose_those_held_out() {
    let own = Own::with(files(&["cat", "dog"], 15));
    (0..40).for_each(|seed| own.put(&format!("all/{seed}.png"), png(seed)));
    let members = own.members(&own.load(json!({"unlabelled": "all"})));
    let of = |role| members.values().filter(move |it| it.role == role).map(|it| &it.pixels);
    assert_eq!(of("unlabelled").count(), 40 - 6 - 4);
    assert!(of("test").chain(of("validation")).all(|held| of("unlabelled").all(|it| it != held)));
}

#[test]
fn the_test_images_follow_from_the_seed_and_not_from_the_size_or_the_validation() {
    let own = Own::with(files(&["cat", "dog"], 20));
    let tested = |keys, seed| {
        let members = own.members(&own.try_load(keys, seed).unwrap()).into_iter();
        Vec::from_iter(members.filter(|(_, it)| it.role == "test").map(|(file, _)| file))
    };
    assert_eq!(tested(json!({}), 1), tested(json!({"size": 3, "validation": 0.5}), 1));
    assert_ne!(tested(json!({}), 1), tested(json!({}), 2));
    assert_eq!(tested(json!({"test": 0.5}), 1).len(), 20);
}

#[test]
fn a_group_that_the_given_splits_divide_is_refused() {
    let own = Own::with(["a.png", "b.png", "c.png"]);
    own.put(
        "set/l.csv",
        "file,label,group,split\na.png,x,p1,train\nb.png,y,p2,train\nc.png,x,P1,test",
    );
    assert_says(&own.refusal(json!({"path": "set/l.csv"})), "the group \"p1\" is in two splits");
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn no_group_and_no_picture_is_on_two_sides(
        // Each row's picture, group and label, where 3 is none.
        rows in prop::collection::vec((0u64..150, 0..60, 0usize..4), 40..80),
        seed: u64,
    ) {
        let own = Own::new();
        let line = |&(picture, group, label): &(u64, i32, usize)| {
            let pixels = Vec::from_iter(noise(picture, 9).iter().map(u8::to_string)).join(",");
            format!("{},{group},{pixels}\n", ["a", "b", "c", ""][label])
        };
        own.put("set", format!("label,group,a,b,c,d,e,f,g,h,i\n{}", String::from_iter(rows.iter().map(line))));
        let set = match own.try_load(json!({}), seed) {
            Ok(set) => set,
            // A class may have all its images in groups that are mostly of another.
            Err(error) if error.to_string().contains("no images are left") => {
                return Err(TestCaseError::reject("a class is lost"));
            }
            Err(error) => panic!("{error}"),
        };
        let (members, mut sides) = (own.members(&set), HashMap::new());
        for (&(picture, group, label), line) in rows.iter().zip(2..) {
            let Some(member) = members.get(&format!("set:{line}")) else {
                prop_assert_eq!(label, 3, "a labelled image was dropped");
                continue;
            };
            prop_assert_eq!(&member.pixels, &noise(picture, 9));
            let side = if member.role == "unlabelled" { "train" } else { member.role };
            for tie in [format!("picture {picture}"), format!("group {group}")] {
                prop_assert_eq!(*sides.entry(tie).or_insert(side), side);
            }
        }
        prop_assert!(set.info.test.is_some());
    }
}
