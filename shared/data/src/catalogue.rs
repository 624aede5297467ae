//! What is known about each named set: its shape, classes, sizes, files and their addresses.

use swarmtune_shared::images::{SetName, Shape};

/// A named set as its makers publish it.
pub struct Entry {
    pub shape: Shape,
    pub classes: &'static [&'static str],
    pub train: Source,
    pub test: Option<Source>,
    /// The address of the folder that holds the files, or of the archive that does.
    pub url: &'static str,
    /// Where, besides the set's own folder, unpacking or another tool leaves the files.
    pub subfolders: &'static [&'static str],
}

/// The files of one part. `count` is how many images each of them holds.
pub enum Source {
    BuiltIn { images: &'static [u8], labels: &'static [u8], count: usize },
    Idx { images: &'static str, labels: &'static str, count: usize },
    Usps { esl: &'static str, libsvm: &'static str, count: usize },
    Semeion { file: &'static str, count: usize },
    Cifar { batches: &'static [&'static str], count: usize },
}

/// Where the libsvm form of USPS is published.
pub const LIBSVM_URL: &str = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass/";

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
    url: "https://ossci-datasets.s3.amazonaws.com/mnist/",
    subfolders: &["raw", "MNIST/raw"],
};

const MNIST_SAMPLE: Entry = Entry {
    train: Source::BuiltIn {
        images: include_bytes!("../mnist-sample/train-images-idx3-ubyte.gz"),
        labels: include_bytes!("../mnist-sample/train-labels-idx1-ubyte.gz"),
        count: 4_000,
    },
    test: Some(Source::BuiltIn {
        images: include_bytes!("../mnist-sample/test-images-idx3-ubyte.gz"),
        labels: include_bytes!("../mnist-sample/test-labels-idx1-ubyte.gz"),
        count: 1_000,
    }),
    ..MNIST
};

const FASHION_MNIST: Entry = Entry {
    classes: CLOTHES,
    url: "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    subfolders: &["raw", "FashionMNIST/raw"],
    ..MNIST
};

const USPS: Entry = Entry {
    shape: Shape { channels: 1, height: 16, width: 16 },
    classes: DIGITS,
    train: Source::Usps { esl: "zip.train.gz", libsvm: "usps.bz2", count: 7_291 },
    test: Some(Source::Usps { esl: "zip.test.gz", libsvm: "usps.t.bz2", count: 2_007 }),
    url: "https://hastie.su.domains/ElemStatLearn/datasets/",
    subfolders: &[],
};

const SEMEION: Entry = Entry {
    shape: Shape { channels: 1, height: 16, width: 16 },
    classes: DIGITS,
    train: Source::Semeion { file: "semeion.data", count: 1_593 },
    test: None,
    url: "http://archive.ics.uci.edu/ml/machine-learning-databases/semeion/",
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
    url: "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    subfolders: &["cifar-10-batches-bin"],
};

impl Entry {
    pub fn of(name: SetName) -> Entry {
        match name {
            SetName::Stl10 | SetName::Caltech101 => unimplemented!("{name} has no reader yet"),
            SetName::MnistSample => MNIST_SAMPLE,
            SetName::Mnist => MNIST,
            SetName::FashionMnist => FASHION_MNIST,
            SetName::Usps => USPS,
            SetName::Semeion => SEMEION,
            SetName::Cifar10 => CIFAR_10,
        }
    }

    /// Tells someone who lacks the set how to fill its folder.
    pub fn how_to_get(&self) -> String {
        let parts = [Some(&self.train), self.test.as_ref()];
        let files: Vec<_> = parts.into_iter().flatten().flat_map(Source::files).collect();
        let (files, url) = (files.join(", "), self.url);
        match self.train {
            Source::Cifar { .. } => format!("download {url} and unpack it in that folder"),
            _ => format!("download {files} from {url} into that folder"),
        }
    }
}

impl Source {
    fn files(&self) -> Vec<&'static str> {
        match *self {
            Source::BuiltIn { .. } => vec![],
            Source::Idx { images, labels, .. } => vec![images, labels],
            Source::Usps { esl: file, .. } | Source::Semeion { file, .. } => vec![file],
            Source::Cifar { batches, .. } => batches.to_vec(),
        }
    }
}
