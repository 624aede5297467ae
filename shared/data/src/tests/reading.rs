//! Good files give the images that were written.

use proptest::prelude::*;
use swarmtune_shared::images::Blob;

use super::*;

proptest! {
    #![proptest_config(cases(8))]

    #[test]
    fn every_form_gives_back_its_images_packed_or_not(seed: u64) {
        for form in FORMS {
            let set = SmallSet::new(form, seed);
            for content in [set.content.clone(), gzip(&set.content), bzip2(&set.content)] {
                prop_assert_eq!(&part(&set.load(&content).unwrap(), 0), &set.images, "{:?}", form);
            }
        }
    }
}

#[test]
fn both_forms_of_usps_give_the_same_images_the_same_hash() {
    let [esl, libsvm] = [Form::Esl, Form::Libsvm].map(|form| SmallSet::new(form, 1));
    assert_eq!(esl.load(&esl.content).unwrap(), libsvm.load(&libsvm.content).unwrap());
}

#[test]
fn an_index_that_libsvm_leaves_out_is_mid_grey() {
    let set = SmallSet::new(Form::Libsvm, 0);
    let images = part(&set.load(b"1 2:-1 256:1\n10\n3 1:0.5\n").unwrap(), 0);
    assert_eq!(images.labels, [0, 9, 2]);
    // 0 is 127.5, which rounds up, and 0.5 is 191.25.
    assert_eq!([0, 1, 255, 256, 512].map(|at| images.pixels[at]), [128, 0, 255, 128, 191]);
}

#[test]
fn text_is_read_as_editors_and_spreadsheets_save_it() {
    for form in [Form::Esl, Form::Libsvm, Form::Semeion] {
        let set = SmallSet::new(form, 2);
        let text = set.text().replace('\r', "");
        let with_mark = format!("\u{feff}{text}");
        let variants: [Vec<u8>; 7] = [
            text.replace('\n', "\r\n").into(),
            format!("\n{}", text.replace('\n', "\n \n")).into(),
            text.replace(' ', "\t").into(),
            text.replace(' ', ", ").into(),
            text.trim_end().into(),
            with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            with_mark.into(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            assert_eq!(part(&set.load(variant).unwrap(), 0), set.images, "{form:?} {index}");
        }
    }
}

#[test]
fn files_are_found_where_other_tools_leave_them() {
    for (form, name) in [
        (Form::Idx, "train-images-idx3-ubyte"),
        (Form::Idx, "train-images.idx3-ubyte"),
        (Form::Idx, "raw/train-images-idx3-ubyte"),
        (Form::Idx, "MNIST/raw/train-images-idx3-ubyte.gz"),
        (Form::Esl, "zip.train"),
        (Form::Libsvm, "usps"),
        (Form::Semeion, "semeion.data.gz"),
        (Form::Cifar, "cifar-10-batches-bin/data_batch_1.bin"),
    ] {
        let set = SmallSet::new(form, 3);
        set.put(name, &set.content);
        assert_eq!(part(&set.read().unwrap(), 0), set.images, "{name}");
    }
}

#[test]
fn a_folder_with_a_files_name_is_passed_over() {
    let set = SmallSet::new(Form::Idx, 4);
    fs::create_dir(set.path("train-images-idx3-ubyte")).unwrap();
    set.put("train-images.idx3-ubyte", &set.content);
    assert_eq!(part(&set.read().unwrap(), 0), set.images);
}

#[test]
fn cifar_batches_are_joined_in_order() {
    let [mut first, second] = [5, 6].map(|seed| SmallSet::new(Form::Cifar, seed));
    first.entry.train = Source::Cifar { batches: &["a.bin", "b.bin"], count: COUNT };
    first.put("a.bin", &first.content);
    first.put("b.bin", &second.content);
    let joined = part(&first.read().unwrap(), 0);
    assert_eq!(joined.pixels, [first.images.pixels, second.images.pixels].concat());
    assert_eq!(joined.labels, [first.images.labels, second.images.labels].concat());
}

#[test]
fn the_sample_needs_no_files_and_is_balanced() {
    let set = load_named(SetName::MnistSample, "no such folder".as_ref()).unwrap();
    let named = [set.info.train, set.info.test.unwrap()];
    // The sums of the same images' pixels, taken from the full MNIST files with NumPy.
    for (index, (per_digit, ink)) in [(400, 104_646_036), (100, 24_889_073)].into_iter().enumerate()
    {
        let images = part(&set, index);
        for digit in 0..10 {
            assert_eq!(images.labels.iter().filter(|&&label| label == digit).count(), per_digit);
        }
        assert_eq!(images.pixels.iter().map(|&pixel| u64::from(pixel)).sum::<u64>(), ink);
        assert_eq!(named[index].images, 10 * per_digit);
        assert_eq!(named[index].blob, Blob::of(&set.blobs[index].1));
    }
}
