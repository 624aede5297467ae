//! STL-10 and Caltech-101.

use image::{GrayImage, ImageFormat, Luma};
use swarmtune_shared::spec::Size;
use swarmtune_shared::split::Draw;

use super::download::{Mirror, publish, tar_gz};
use super::own::{assert_noted, encoded, noise, png};
use super::*;

const IMAGE: usize = 3 * 96 * 96;

fn small_stl() -> TempDir {
    let root = TempDir::new().unwrap();
    for (file, content) in [
        ("train_X.bin", noise(1, 2 * IMAGE)),
        ("train_y.bin", vec![1, 10]),
        ("test_X.bin", noise(2, IMAGE)),
        ("test_y.bin", vec![4]),
        // More than is packed at once.
        ("unlabeled_X.bin", noise(3, 40 * IMAGE)),
    ] {
        put(&root.path().join("stl-10/stl10_binary").join(file), content);
    }
    root
}

#[test]
fn stl_10_is_stored_by_columns_and_counts_labels_from_1() {
    let set = load_named(SetName::Stl10, small_stl().path()).unwrap();
    for (index, (seed, count, labels)) in
        [(1, 2, &[0, 9][..]), (2, 1, &[3]), (3, 40, &[])].into_iter().enumerate()
    {
        let stored = noise(seed, count * IMAGE);
        let pixel = |at: usize| stored[at / 9216 * 9216 + at % 96 * 96 + at % 9216 / 96];
        let pixels = (0..stored.len()).map(pixel).collect();
        assert!(part(&set, index) == Labelled { pixels, labels: labels.into() }, "part {index}");
        assert_eq!(swarmtune_shared::images::Blob::of(&set.blobs[index].1), set.blobs[index].0);
    }
    assert_eq!(set.info.unlabelled.unwrap().images, 40);
    assert_noted(&set, "holds 40 images where its makers publish 100000");
}

#[test]
fn stl_10s_unlabelled_images_are_needed_only_on_request() {
    let root = small_stl();
    fs::remove_file(root.path().join("stl-10/stl10_binary/unlabeled_X.bin")).unwrap();
    let data = Data { name: Some(SetName::Stl10), ..Data::default() };
    let labelled = Request { wants_unlabelled: false, ..request(&data, root.path()) };
    assert_eq!(crate::load(labelled, &offline(root.path())).unwrap().info.unlabelled, None);
    let message = load_named(SetName::Stl10, root.path()).unwrap_err().to_string();
    assert_says(&message, "has no `unlabeled_X.bin`");
}

#[test]
fn a_damaged_file_of_stl_10_is_named() {
    for (file, content, cause) in [
        ("train_X.bin", vec![0; IMAGE], "train_X.bin: it holds 1 images instead of 2"),
        ("unlabeled_X.bin", vec![0; IMAGE + 1], "unlabeled_X.bin: its 27649 bytes are not whole"),
        ("test_y.bin", vec![0], "test_y.bin: image 1 has the label 0, but labels run from 1 to 10"),
    ] {
        let root = small_stl();
        put(&root.path().join("stl-10/stl10_binary").join(file), content);
        assert_says(&load_named(SetName::Stl10, root.path()).unwrap_err().to_string(), cause);
    }
}

#[test]
fn caltech_101_comes_out_of_its_two_archives_without_its_background() {
    let grey = encoded(GrayImage::from_pixel(30, 20, Luma([77])), ImageFormat::Jpeg);
    let (colour, mut pictures) = (png(0), Vec::new());
    for (class, count, picture) in
        [("car_side", 31, &grey), ("Faces", 33, &colour), ("BACKGROUND_Google", 2, &grey)]
    {
        let name = |index| format!("101_ObjectCategories/{class}/image_{index:04}.jpg");
        pictures.extend((1..=count).map(|index| (name(index), &picture[..])));
    }
    pictures.push(("101_ObjectCategories/BACKGROUND_Google/tmp".into(), &grey));
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    zip.start_file("caltech-101/101_ObjectCategories.tar.gz", options).unwrap();
    zip.write_all(&tar_gz(pictures)).unwrap();
    let zip = zip.finish().unwrap().into_inner();

    let root = TempDir::new().unwrap();
    let around = Surroundings { downloads: Mirror::of(&zip).downloads, ..offline(root.path()) };
    let mut folder = Folder::of(SetName::Caltech101, &around);
    publish(&mut folder.entry, &zip);
    let load = |size| folder.load(request(&Data { size, ..Data::default() }, root.path()));
    let set = load(Some(Size(8, 12))).unwrap();
    assert_eq!(
        (&set.info.classes, set.info.draw),
        (&vec!["Faces".into(), "car_side".into()], Draw::PerClass(30))
    );
    let images = part(&set, 0);
    assert_eq!(images.labels, [vec![0; 33], vec![1; 31]].concat());
    assert_eq!(images.pixels[63 * 3 * 8 * 12..], [77; 3 * 8 * 12]);
    assert_eq!(load(None).unwrap().info.shape.to_string(), "64×64×3");

    fs::remove_file(folder.path.join("101_ObjectCategories/car_side/image_0001.jpg")).unwrap();
    assert_says(&load(None).unwrap_err().to_string(), "car_side: its 30 images leave none to test");
}
