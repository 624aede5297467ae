//! What is known about each named set: its shape, classes, files, addresses and checksums.

use swarmtune_shared::images::{SetName, Shape};

/// A named set as its makers publish it.
#[derive(Clone)]
pub struct Entry {
    pub shape: Shape,
    pub classes: &'static [&'static str],
    pub train: Source,
    pub test: Option<Source>,
    pub unlabelled: Option<Source>,
    /// The address of the folder that holds `downloads`.
    pub url: &'static str,
    pub downloads: &'static [Download],
    /// Where, besides the set's own folder, unpacking or another tool leaves the files.
    pub subfolders: &'static [&'static str],
}

/// The files of one part. `count` is how many images each of them holds.
#[derive(Clone, Copy)]
pub enum Source {
    BuiltIn { images: &'static [u8], labels: &'static [u8], count: usize },
    Idx { images: &'static str, labels: &'static str, count: usize },
    Usps { esl: &'static str, libsvm: &'static str, count: usize },
    Semeion { file: &'static str, count: usize },
    Cifar { batches: &'static [&'static str], count: usize },
    Stl { images: &'static str, labels: Option<&'static str>, count: usize },
    Caltech { folder: &'static str, count: usize },
}

/// A file that the makers publish.
pub struct Download {
    pub file: &'static str,
    pub checksum: Checksum,
}

/// A published digest, in hexadecimal.
#[derive(Clone, Copy)]
pub enum Checksum {
    Md5(&'static str),
    Sha256(&'static str),
}

const fn md5(file: &'static str, digest: &'static str) -> Download {
    Download { file, checksum: Checksum::Md5(digest) }
}

const fn sha256(file: &'static str, digest: &'static str) -> Download {
    Download { file, checksum: Checksum::Sha256(digest) }
}

/// Where USPS is published in the form of *The Elements of Statistical Learning*, with no checksum.
pub const ESL_URL: &str = "https://hastie.su.domains/ElemStatLearn/datasets/";

const DIGITS: &[&str] = &["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
const CLOTHES: &[&str] = &[
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
];
const OBJECTS: &[&str] =
    &["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];
const STL_OBJECTS: &[&str] =
    &["airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck"];

const MNIST: Entry = Entry {
    shape: Shape { channels: 1, height: 28, width: 28 },
    classes: DIGITS,
    train: Source::Idx {
        images: "train-images-idx3-ubyte.gz",
        labels: "train-labels-idx1-ubyte.gz",
        count: 60_000,
    },
    test: Some(Source::Idx {
        images: "t10k-images-idx3-ubyte.gz",
        labels: "t10k-labels-idx1-ubyte.gz",
        count: 10_000,
    }),
    unlabelled: None,
    url: "https://ossci-datasets.s3.amazonaws.com/mnist/",
    downloads: &[
        md5("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        md5("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        md5("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        md5("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ],
    subfolders: &["raw", "MNIST/raw"],
};

const MNIST_SAMPLE: Entry = Entry {
    train: Source::BuiltIn {
        images: include_bytes!("../../mnist-sample/train-images-idx3-ubyte.gz"),
        labels: include_bytes!("../../mnist-sample/train-labels-idx1-ubyte.gz"),
        count: 4_000,
    },
    test: Some(Source::BuiltIn {
        images: include_bytes!("../../mnist-sample/test-images-idx3-ubyte.gz"),
        labels: include_bytes!("../../mnist-sample/test-labels-idx1-ubyte.gz"),
        count: 1_000,
    }),
    ..MNIST
};

const FASHION_MNIST: Entry = Entry {
    classes: CLOTHES,
    url: "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    downloads: &[
        md5("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        md5("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        md5("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        md5("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ],
    subfolders: &["raw", "FashionMNIST/raw"],
    ..MNIST
};

const USPS: Entry = Entry {
    shape: Shape { channels: 1, height: 16, width: 16 },
    classes: DIGITS,
    train: Source::Usps { esl: "zip.train.gz", libsvm: "usps.bz2", count: 7_291 },
    test: Some(Source::Usps { esl: "zip.test.gz", libsvm: "usps.t.bz2", count: 2_007 }),
    unlabelled: None,
    url: "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass/",
    downloads: &[
        md5("usps.bz2", "ec16c51db3855ca6c91edd34d0e9b197"),
        md5("usps.t.bz2", "8ea070ee2aca1ac39742fdd1ef5ed118"),
    ],
    subfolders: &[],
};

const SEMEION: Entry = Entry {
    shape: Shape { channels: 1, height: 16, width: 16 },
    classes: DIGITS,
    train: Source::Semeion { file: "semeion.data", count: 1_593 },
    test: None,
    unlabelled: None,
    url: "http://archive.ics.uci.edu/ml/machine-learning-databases/semeion/",
    downloads: &[md5("semeion.data", "cb545d371d2ce14ec121470795a77432")],
    subfolders: &[],
};

const CIFAR_10: Entry = Entry {
    shape: Shape { channels: 3, height: 32, width: 32 },
    classes: OBJECTS,
    train: Source::Cifar {
        batches: &[
            "data_batch_1.bin",
            "data_batch_2.bin",
            "data_batch_3.bin",
            "data_batch_4.bin",
            "data_batch_5.bin",
        ],
        count: 10_000,
    },
    test: Some(Source::Cifar { batches: &["test_batch.bin"], count: 10_000 }),
    unlabelled: None,
    url: "https://www.cs.toronto.edu/~kriz/",
    downloads: &[sha256(
        "cifar-10-binary.tar.gz",
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    )],
    subfolders: &["cifar-10-batches-bin"],
};

const STL_10: Entry = Entry {
    shape: Shape { channels: 3, height: 96, width: 96 },
    classes: STL_OBJECTS,
    train: Source::Stl { images: "train_X.bin", labels: Some("train_y.bin"), count: 5_000 },
    test: Some(Source::Stl { images: "test_X.bin", labels: Some("test_y.bin"), count: 8_000 }),
    unlabelled: Some(Source::Stl { images: "unlabeled_X.bin", labels: None, count: 100_000 }),
    url: "http://ai.stanford.edu/~acoates/stl10/",
    downloads: &[md5("stl10_binary.tar.gz", "91f7769df0f17e558f3565bffb0c7dfb")],
    subfolders: &["stl10_binary"],
};

/// Its pictures are of all sizes, and its classes are its folders' names.
const CALTECH_101: Entry = Entry {
    shape: Shape { channels: 3, height: 64, width: 64 },
    classes: &[],
    train: Source::Caltech { folder: "101_ObjectCategories", count: 8_677 },
    test: None,
    unlabelled: None,
    url: "https://data.caltech.edu/records/mzrjq-6wc02/files/",
    downloads: &[sha256(
        "caltech-101.zip?download=1",
        "331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
    )],
    subfolders: &["caltech-101", "caltech101"],
};

impl Entry {
    pub fn of(name: SetName) -> Entry {
        match name {
            SetName::MnistSample => MNIST_SAMPLE,
            SetName::Mnist => MNIST,
            SetName::FashionMnist => FASHION_MNIST,
            SetName::Usps => USPS,
            SetName::Semeion => SEMEION,
            SetName::Cifar10 => CIFAR_10,
            SetName::Stl10 => STL_10,
            SetName::Caltech101 => CALTECH_101,
        }
    }
}

impl Download {
    /// The file's name on disk, which is its address without any query.
    pub fn name(&self) -> &'static str {
        self.file.split_once('?').map_or(self.file, |(name, _)| name)
    }
}
