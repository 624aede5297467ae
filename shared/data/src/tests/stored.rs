//! The stored form of a part is fixed, and damage to it is an error.

use proptest::prelude::*;
use proptest::sample::Index;
use swarmtune_shared::images::{Images, Shape};

use super::*;
use crate::part::encode;

const SHAPE: Shape = Shape { channels: 1, height: 1, width: 3 };
const IMAGES: Images = Images { shape: SHAPE, pixels: &[1, 2, 3, 4, 5, 6], labels: &[7, 258] };

/// Stored results are named by the hash of these bytes, so a change here orphans them all.
#[test]
fn a_part_is_exactly_these_bytes() {
    let header = concat!(
        r#"{"__metadata__":{"classes":"300"},"#,
        r#""labels":{"dtype":"U16","shape":[2],"data_offsets":[0,4]},"#,
        r#""pixels":{"dtype":"U8","shape":[2,1,1,3],"data_offsets":[4,10]}}    "#,
    );
    let data = [7, 0, 2, 1, 1, 2, 3, 4, 5, 6];
    assert_eq!(encode(IMAGES, 300), [&160u64.to_le_bytes(), header.as_bytes(), &data].concat());
}

#[test]
fn a_mapped_part_is_shared_between_threads() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("part");
    fs::write(&path, encode(IMAGES, 300)).unwrap();
    let file = std::sync::Arc::new(PartFile::open(&path).unwrap());
    let file = std::thread::spawn(|| file).join().unwrap();
    let Images { shape, pixels, labels } = file.images();
    assert_eq!((shape, pixels, labels), (SHAPE, IMAGES.pixels, IMAGES.labels));
}

#[test]
fn a_missing_or_cut_file_is_named() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("part");
    assert!(matches!(PartFile::open(&path), Err(Error::Unreadable { file, .. }) if file == path));
    let whole = encode(IMAGES, 300);
    for length in 0..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let opened = PartFile::open(&path);
        assert!(matches!(opened, Err(Error::DamagedFile { file, .. }) if file == path), "{length}");
    }
}

#[test]
fn a_label_beyond_the_classes_is_damage() {
    let message = PartFile::from_bytes(encode(IMAGES, 258)).unwrap_err().to_string();
    assert_eq!(message, "the stored images are damaged (label 258 among 258 classes)");
}

#[test]
fn tensors_that_disagree_on_the_count_are_damage() {
    let content = String::from_utf8_lossy(&encode(IMAGES, 300)[8..]).replace("2,1,1,3", "1,2,1,3");
    let content = [&160u64.to_le_bytes(), content.as_bytes()].concat();
    let message = PartFile::from_bytes(content).unwrap_err().to_string();
    assert!(message.contains("pixels of shape [1, 2, 1, 3], labels of [2]"), "{message}");
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn a_changed_byte_never_gives_images_that_miss_their_shape(at: Index, byte in b' '..=b'~') {
        let mut content = encode(IMAGES, 300);
        *at.get_mut(&mut content) = byte;
        if let Ok(file) = PartFile::from_bytes(content) {
            let images = file.images();
            prop_assert_eq!(images.pixels.len(), images.labels.len() * images.shape.values());
        }
    }
}
