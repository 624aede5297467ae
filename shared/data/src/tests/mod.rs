//! Writes small sets in each of the makers' formats, and reads them back. `own` does the same for
//! users' sets.

mod arrays;
mod download;
mod folders;
mod large_sets;
mod mistakes;
mod own;
mod pictures;
mod reading;
mod splits;
mod stored;
mod tables;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use swarmtune_shared::images::SetName;
use swarmtune_shared::random::Seed;
use swarmtune_shared::spec::Data;
use tempfile::TempDir;

use crate::formats::Labelled;
use crate::named::Folder;
use crate::named::catalogue::{Entry, Source};
use crate::{Downloads, Error, ImageSet, PartFile, Request, Surroundings};

/// How many images each file of a [`SmallSet`] holds.
const COUNT: usize = 3;

/// Every published form of a set.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Idx,
    Esl,
    Libsvm,
    Semeion,
    Cifar,
}

const FORMS: [Form; 5] = [Form::Idx, Form::Esl, Form::Libsvm, Form::Semeion, Form::Cifar];

/// A named set cut down to its first training file, with [`COUNT`] random images in it.
struct SmallSet {
    name: SetName,
    entry: Entry,
    images: Labelled,
    /// The makers' name for the file with the pixels, and its unpacked content.
    file: &'static str,
    content: Vec<u8>,
    root: TempDir,
}

impl SmallSet {
    /// Leaves the file with the pixels for the test to write.
    fn new(form: Form, seed: u64) -> SmallSet {
        let (name, file) = match form {
            Form::Idx => (SetName::Mnist, "train-images-idx3-ubyte.gz"),
            Form::Esl => (SetName::Usps, "zip.train.gz"),
            Form::Libsvm => (SetName::Usps, "usps.bz2"),
            Form::Semeion => (SetName::Semeion, "semeion.data"),
            Form::Cifar => (SetName::Cifar10, "data_batch_1.bin"),
        };
        let mut entry = Entry { test: None, ..Entry::of(name) };
        match &mut entry.train {
            Source::Cifar { batches, count } => (*batches, *count) = (&batches[..1], COUNT),
            Source::BuiltIn { count, .. }
            | Source::Idx { count, .. }
            | Source::Usps { count, .. }
            | Source::Semeion { count, .. }
            | Source::Stl { count, .. }
            | Source::Caltech { count, .. } => *count = COUNT,
        }
        let mut random = Seed(seed).stream();
        let step = if form == Form::Semeion { 255 } else { 1 };
        let pixel = |_| (random.below(255 / step + 1) * step) as u8;
        let pixels = (0..COUNT * entry.shape.values()).map(pixel).collect();
        let labels = (0..COUNT).map(|_| random.below(10) as u16).collect();
        let images = Labelled { pixels, labels };

        let root = TempDir::new().unwrap();
        let set = SmallSet { name, entry, content: write(form, &images), images, file, root };
        if form == Form::Idx {
            let labels: Vec<_> = set.images.labels.iter().map(|&label| label as u8).collect();
            set.put("train-labels-idx1-ubyte", &idx(&[COUNT as u32], &labels));
        }
        set
    }

    fn path(&self, file: &str) -> PathBuf {
        self.root.path().join(self.name.to_string()).join(file)
    }

    fn put(&self, name: &str, content: &[u8]) {
        put(&self.path(name), content);
    }

    fn read(&self) -> Result<ImageSet, Error> {
        self.read_with(Downloads::Off)
    }

    fn read_with(&self, downloads: Downloads) -> Result<ImageSet, Error> {
        let surroundings = Surroundings { downloads, ..offline(self.root.path()) };
        let folder = Folder { entry: self.entry.clone(), ..Folder::of(self.name, &surroundings) };
        folder.load(request(&Data::default(), self.root.path()))
    }

    /// Loads the set with `content` as the file with the pixels.
    fn load(&self, content: &[u8]) -> Result<ImageSet, Error> {
        self.put(self.file, content);
        self.read()
    }

    /// The message that `content` is refused with, which must name the file and a fix.
    fn refusal(&self, content: &[u8]) -> String {
        let message = self.load(content).unwrap_err().to_string();
        let file = self.path(self.file);
        assert!(message.starts_with(&format!("{}: ", file.display())), "{message}");
        assert!(message.contains("; replace it with a fresh copy from http"), "{message}");
        message
    }

    fn text(&self) -> &str {
        str::from_utf8(&self.content).unwrap()
    }
}

/// Keeps named sets in `root`, and never downloads.
fn offline(root: &Path) -> Surroundings<'static> {
    let (named_sets, cache) = (root.into(), root.join(".cache"));
    Surroundings { named_sets, cache, downloads: Downloads::Off, progress: &() }
}

fn request<'a>(data: &'a Data, base: &'a Path) -> Request<'a> {
    Request { data, base, seed: Seed(0), wants_unlabelled: true }
}

fn load_named(name: SetName, root: &Path) -> Result<ImageSet, Error> {
    crate::load(request(&Data { name: Some(name), ..Data::default() }, root), &offline(root))
}

fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[track_caller]
fn assert_says(message: &str, expected: &str) {
    assert!(message.contains(expected), "{message}");
}

fn write(form: Form, images: &Labelled) -> Vec<u8> {
    let signed = |&pixel: &u8| f64::from(pixel) / 127.5 - 1.0;
    let record = |(pixels, &label): (&[u8], &u16)| match form {
        Form::Idx => pixels.to_vec(),
        Form::Cifar => [&[label as u8], pixels].concat(),
        Form::Esl => {
            let values: String = pixels.iter().map(|p| format!("{:.4} ", signed(p))).collect();
            format!("{label}.0000 {values}\n").into()
        }
        Form::Libsvm => {
            let pair = |(pixel, index)| format!(" {index}:{:.6}", signed(pixel));
            let pairs: String = pixels.iter().zip(1..).map(pair).collect();
            format!("{}{pairs}\n", label + 1).into()
        }
        Form::Semeion => {
            let values: String = pixels.iter().map(|p| format!("{}.0000 ", p / 255)).collect();
            let flags: String = (0..10).map(|d| if d == label { "1 " } else { "0 " }).collect();
            format!("{values}{flags}\r\n").into()
        }
    };
    let each = images.pixels.chunks(images.pixels.len() / COUNT);
    let body: Vec<u8> = each.zip(&images.labels).flat_map(record).collect();
    if form == Form::Idx { idx(&[COUNT as u32, 28, 28], &body) } else { body }
}

fn idx(extents: &[u32], values: &[u8]) -> Vec<u8> {
    let magic = 0x0800 + extents.len() as u32;
    let header = [magic].into_iter().chain(extents.iter().copied()).flat_map(u32::to_be_bytes);
    header.chain(values.iter().copied()).collect()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

fn bzip2(content: &[u8]) -> Vec<u8> {
    let mut packer = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

/// The images in the `index`th blob of `set`.
fn part(set: &ImageSet, index: usize) -> Labelled {
    let file = PartFile::from_bytes(bytes::Bytes::clone(&set.blobs[index].1)).unwrap();
    let images = file.images();
    assert_eq!(images.shape, set.info.shape);
    Labelled { pixels: images.pixels.to_vec(), labels: images.labels.to_vec() }
}

/// Few cases and a fixed seed, so that a run is quick and a failure repeats.
fn cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
