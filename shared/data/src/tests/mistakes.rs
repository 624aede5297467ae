//! Bad files give one message, which names the file, the cause and the fix.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

#[test]
fn a_missing_set_says_which_files_go_where() {
    let root = TempDir::new().unwrap();
    for (name, fix) in [
        (SetName::Mnist, "t10k-labels-idx1-ubyte.gz from https://ossci-datasets"),
        (SetName::FashionMnist, "t10k-labels-idx1-ubyte.gz from http://fashion-mnist"),
        (SetName::Usps, "put usps.bz2, usps.t.bz2 from https://www.csie"),
        (SetName::Semeion, "put semeion.data from http://archive.ics.uci.edu"),
        (SetName::Cifar10, "put cifar-10-binary.tar.gz from https://www.cs.toronto.edu"),
        (SetName::Stl10, "put stl10_binary.tar.gz from http://ai.stanford.edu"),
        (SetName::Caltech101, "put caltech-101.zip from https://data.caltech.edu"),
    ] {
        let message = load_named(name, root.path()).unwrap_err().to_string();
        assert_says(&message, &format!("{} has no", root.path().join(name.to_string()).display()));
        assert_says(&message, fix);
    }
}

#[test]
fn a_file_in_place_of_the_sets_folder_cannot_be_read() {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("usps"), "").unwrap();
    let error = load_named(SetName::Usps, root.path()).unwrap_err();
    assert!(matches!(error, Error::Unreadable { .. }), "{error}");
}

#[test]
fn an_empty_file_or_a_saved_error_page_is_refused() {
    let causes = ["not an IDX file", "line 1: ", "line 1: ", "line 1: ", "not CIFAR-10's binary"];
    for (form, cause) in FORMS.into_iter().zip(causes) {
        let set = SmallSet::new(form, 0);
        assert_says(&set.refusal(b""), "the file is empty");
        assert_says(&set.refusal(&gzip(b"")), "the file is empty");
        assert_says(&set.refusal(b"<html>404 Not Found</html>\n"), cause);
    }
}

#[test]
fn a_file_cut_between_two_images_is_noticed() {
    for form in [Form::Esl, Form::Libsvm, Form::Semeion] {
        let set = SmallSet::new(form, 0);
        let lines: String = set.text().split_inclusive('\n').take(2).collect();
        assert_says(&set.refusal(lines.as_bytes()), "2 images instead of 3, so it is cut off");
    }
    let set = SmallSet::new(Form::Cifar, 0);
    assert_says(&set.refusal(&set.content[..2 * 3073]), "2 images instead of 3, so it is cut off");
}

#[test]
fn a_bad_number_is_named_with_its_line() {
    let zeros = |count| "0 ".repeat(count);
    for (form, line, cause) in [
        (Form::Esl, format!("10 {}", zeros(256)), r#"expected a digit from 0 to 9 but found "10""#),
        (Form::Esl, format!("1.5 {}", zeros(256)), "expected a digit"),
        (Form::Esl, format!("1 255 {}", zeros(255)), "expected a pixel from -1 to 1"),
        (Form::Esl, format!("1 NaN {}", zeros(255)), "expected a pixel"),
        (Form::Esl, zeros(258), "expected 257 numbers (a digit and 256 pixels) but found 258"),
        (Form::Libsvm, "0 1:1".into(), "expected a label from 1 to 10"),
        (Form::Libsvm, "1 257:1".into(), "expected an index from 1 to 256"),
        (Form::Libsvm, "1 7:1 7:0".into(), "expected an index above 7"),
        (Form::Libsvm, "1 -1 -1".into(), "expected `index:value`"),
        (Form::Semeion, zeros(266), "its flags mark 0 digits"),
        (Form::Semeion, zeros(264) + "1 1", "its flags mark 2 digits"),
    ] {
        let set = SmallSet::new(form, 0);
        let content = format!("{}\n{line}\n", set.text());
        assert_says(&set.refusal(content.as_bytes()), &format!("line 5: {cause}"));
    }
}

#[test]
fn an_idx_header_is_checked_against_the_file_and_the_set() {
    let set = SmallSet::new(Form::Idx, 0);
    for (content, cause) in [
        (
            idx(&[u32::MAX; 3], &[0; 9]),
            "cut off: its header promises 79228162458924105385300197375",
        ),
        (idx(&[3, 28, 28], &[0; 2353]), "too long"),
        (idx(&[3, 16, 16], &[0; 768]), "its images are 16×16×1 instead of 28×28×1"),
        (idx(&[4, 28, 28], &[0; 3136]), "4 images instead of 3"),
        (idx(&[3], &[0; 3]), "not an IDX file of images"),
    ] {
        assert_says(&set.refusal(&content), cause);
    }
}

#[test]
fn labels_are_checked_in_their_own_file() {
    let set = SmallSet::new(Form::Idx, 0);
    for (labels, cause) in [
        (&[1, 10, 2][..], "image 2 has the label 10, but labels run from 0 to 9"),
        (&[1, 2], "it holds 2 labels instead of 3"),
    ] {
        set.put("train-labels-idx1-ubyte", &idx(&[labels.len() as u32], labels));
        let message = set.load(&set.content).unwrap_err().to_string();
        assert_says(&message, &format!("train-labels-idx1-ubyte: {cause}"));
    }
}

#[test]
fn a_file_that_unpacks_to_a_huge_size_is_refused() {
    let set = SmallSet::new(Form::Idx, 0);
    assert_says(&set.refusal(&gzip(&[0; 1 << 20]).repeat(4096)), "far larger than any in this set");
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn a_file_cut_anywhere_is_refused(cut: Index) {
        for form in FORMS {
            let set = SmallSet::new(form, 0);
            // Text that is cut inside its very last number still reads as a number.
            let text = !matches!(form, Form::Idx | Form::Cifar);
            let plain = &set.content[..set.content.len() - if text { 12 } else { 0 }];
            for content in [plain, &gzip(&set.content), &bzip2(&set.content)] {
                set.refusal(&content[..cut.index(content.len())]);
            }
        }
    }

    #[test]
    fn a_changed_byte_gives_a_whole_set_or_names_the_file(at: Index, byte: u8) {
        for form in FORMS {
            let set = SmallSet::new(form, 0);
            let mut content = set.content.clone();
            *at.get_mut(&mut content[..40]) = byte;
            match set.load(&content) {
                Ok(loaded) => prop_assert_eq!(part(&loaded, 0).labels.len(), COUNT),
                Err(error) => assert_says(&error.to_string(), set.file),
            }
        }
    }
}
