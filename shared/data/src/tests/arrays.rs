//! Arrays as NumPy, Keras, MedMNIST and IDX writers leave them.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use super::own::{Own, assert_noted, noise};
use super::*;

const COUNT: usize = 10;

/// A file as NumPy's description of the format has it.
fn npy(dtype: &str, extents: &[usize], data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let (dtype, by_columns) = dtype.strip_suffix(" F").map_or((dtype, "False"), |it| (it, "True"));
    let extents: String = extents.iter().map(|extent| format!("{extent}, ")).collect();
    let header = format!(
        "{{'descr': '{dtype}', 'fortran_order': {by_columns}, 'shape': ({extents}), }}  \n"
    );
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()];
    start.concat().into_iter().chain(data).collect()
}

fn npz(arrays: &[(&str, &Vec<u8>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, array) in arrays {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(array).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Ten colour images, 5 high and 6 wide, by planes.
fn planes(seed: u64) -> Vec<u8> {
    noise(seed, COUNT * 90)
}

fn images(seed: u64) -> Vec<u8> {
    npy("|u1", &[COUNT, 3, 5, 6], planes(seed))
}

/// Class 0 and class 1 take turns.
fn labels() -> Vec<u8> {
    npy("|u1", &[COUNT], [0, 1].repeat(COUNT / 2))
}

fn load(arrays: &[(&str, &Vec<u8>)], keys: serde_json::Value) -> Result<ImageSet, String> {
    let own = Own::new();
    own.put("set", npz(arrays));
    own.try_load(keys, 0).map_err(|error| error.to_string())
}

#[test]
fn each_row_becomes_an_image_with_its_label() {
    let own = Own::new();
    own.put("set", npz(&[("x", &images(1)), ("y", &labels())]));
    let members = own.members(&own.at("set"));
    for (row, pixels) in planes(1).chunks(90).enumerate() {
        let member = &members[&format!("set:x[{row}]")];
        assert_eq!((&member.pixels[..], &member.label), (pixels, &Some((row % 2).to_string())));
    }
}

proptest! {
    #![proptest_config(cases(4))]

    #[test]
    fn any_dtype_scale_and_order_gives_the_same_images(seed: u64) {
        let (values, first) = (planes(seed), [COUNT, 3, 5, 6]);
        let at = |image: usize, plane: usize, pixel: usize| values[image * 90 + plane * 30 + pixel];
        let last = (0..values.len()).map(|i| at(i / 90, i % 3, i % 90 / 3));
        let by_columns = (0..values.len()).map(|i| at(i % 10, i / 10 % 3, i / 30 % 5 * 6 + i / 150));
        let each = || values.iter().map(|&value| f64::from(value));
        let blobs = |array: &Vec<u8>, keys| load(&[("x", array), ("y", &labels())], keys).unwrap().blobs;
        let expected = blobs(&images(seed), json!({}));
        for (index, array) in [
            npy("|u1", &[COUNT, 5, 6, 3], last.clone()),
            npy("|u1 F", &first, by_columns),
            npy("<i8", &first, each().flat_map(|it| (it as i64).to_le_bytes())),
            npy(">u2", &first, each().flat_map(|it| (it as u16 * 257).to_be_bytes())),
            npy("<f2", &first, each().flat_map(|it| half::f16::from_f64(it / 255.0).to_le_bytes())),
            npy("<f4", &first, each().flat_map(|it| (it as f32 / 127.5 - 1.0).to_le_bytes())),
            npy(">f8", &first, each().flat_map(f64::to_be_bytes)),
        ].iter().enumerate() {
            prop_assert!(blobs(array, json!({})) == expected, "array {}", index);
        }
        prop_assert!(blobs(&npy("|u1", &[COUNT, 90], last), json!({"shape": [5, 6, 3]})) == expected, "flat");
    }
}

#[test]
fn labels_may_be_numbers_from_any_start_texts_or_one_hot() {
    let blobs = load(&[("x", &images(1)), ("y", &labels())], json!({})).unwrap().blobs;
    let text = "cat\0chèv".chars().flat_map(|letter| u32::from(letter).to_le_bytes());
    for (array, classes) in [
        (npy("<i2", &[COUNT, 1], [0xff, 0xff, 10, 0].repeat(5)), ["-1", "10"]),
        (npy("<f4", &[COUNT], [9f32, 10.0].map(f32::to_le_bytes).concat().repeat(5)), ["9", "10"]),
        (npy("|b1", &[COUNT, 2], [1, 0, 0, 1].repeat(5)), ["0", "1"]),
        (npy("<U4", &[COUNT], Vec::from_iter(text).repeat(5)), ["cat", "chèv"]),
        (npy("|S3", &[COUNT], b"no\0yes".repeat(5)), ["no", "yes"]),
    ] {
        let set = load(&[("x", &images(1)), ("y", &array)], json!({})).unwrap();
        assert!(set.info.classes == classes && set.blobs == blobs, "{classes:?}");
    }
}

#[test]
fn the_names_of_keras_and_medmnist_give_the_splits() {
    let ([a, b, c], y) = ([1, 2, 3].map(images), labels());
    let keras = [("x_test", &b), ("x_train", &a), ("y_train", &y), ("y_test", &y), ("mean", &c)];
    let set = load(&keras, json!({})).unwrap();
    assert_eq!((set.info.train.images, part(&set, 1).pixels), (COUNT, planes(2)));
    assert_noted(&set, "1 array not used:\n  mean");

    let names =
        ["train_images", "val_images", "test_images", "train_labels", "val_labels", "test_labels"];
    let medmnist = Vec::from_iter(names.into_iter().zip([&a, &c, &b, &y, &y, &y]));
    let set = load(&medmnist, json!({})).unwrap();
    assert_eq!(part(&set, 0).pixels[..COUNT * 90], planes(3));
    assert_eq!((set.info.train.images, part(&set, 1).pixels), (2 * COUNT, planes(2)));
    assert_eq!(load(&[("arr_0", &a), ("arr_1", &y)], json!({})).unwrap().info.classes.len(), 2);
}

#[test]
fn idx_files_are_paired_by_name() {
    let own = Own::new();
    for (split, seed) in [("train", 1), ("t10k", 2)] {
        own.put(
            &format!("set/{split}-images-idx3-ubyte.gz"),
            gzip(&idx(&[10, 9, 10], &planes(seed))),
        );
        own.put(&format!("set/{split}-labels-idx1-ubyte.gz"), idx(&[10], &[3, 7].repeat(5)));
    }
    let set = own.at("set");
    assert_eq!(part(&set, 1), Labelled { pixels: planes(2), labels: [0, 1].repeat(5) });
    assert_eq!(set.info.shape.to_string(), "9×10×1");
    let alone = own.at("set/t10k-images-idx3-ubyte.gz").info;
    assert_eq!((alone.train.images, alone.classes), (8, vec!["3".into(), "7".into()]));
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_its_cause() {
    let (x, y) = (images(1), labels());
    let reals = |value: f32, count| value.to_le_bytes().repeat(count);
    let unit = npy("<f4", &[COUNT, 3, 5, 6], [reals(0.5, 899), reals(0.0, 1)].concat());
    for (arrays, cause) in [
        (vec![("x", &npy("|u1", &[1, 5, 5, 5], [0; 125]))], "neither end is an axis of up to 4"),
        (vec![("x", &npy("|u1", &[2, 48], [0; 96]))], "may be colour in either order"),
        (vec![("x", &npy("|u1", &[1 << 20, 1 << 20, 9], []))], "set:x: it is over 64 GiB"),
        (vec![("x", &npy("<f4", &[2, 2, 2], reals(f32::NAN, 8)))], "set:x[1]: it holds NaN"),
        (vec![("x", &x), ("y", &npy("|O", &[COUNT], []))], "set:y: the array holds pickled"),
        (vec![("x", &x), ("y", &npy("|u1", &[9], [0; 9]))], "one entry for each of 10 images"),
        (vec![("x", &x), ("y", &npy("|u1", &[COUNT, 2], [1; 20]))], "row 0 is not one-hot"),
        (vec![("x", &x), ("y", &npy("<f4", &[COUNT], reals(0.5, 10)))], "0.5, and no whole number"),
        (vec![("x", &x), ("images", &x)], "`x` and `images` seem to have one purpose"),
        (vec![("x", &x), ("y_test", &y)], "no images go with `y_test`"),
        (vec![("x_train", &x), ("x_test", &unit)], "put them on one scale"),
    ] {
        assert_says(&load(&arrays, json!({})).unwrap_err(), cause);
    }
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn a_damaged_array_is_refused_by_name_or_gives_whole_images(at: Index, byte: u8, cut: bool) {
        let (own, mut file) = (Own::new(), images(1));
        if cut { file.truncate(at.index(file.len())) } else { *at.get_mut(&mut file[..90]) = byte }
        own.put("set", file);
        match own.try_load(json!({}), 0) {
            Ok(set) => prop_assert!(!cut && part(&set, 0).pixels.len() == COUNT * 90),
            Err(error) => assert_says(&error.to_string(), &own.path("set").display().to_string()),
        }
    }
}
