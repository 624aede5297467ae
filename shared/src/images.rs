//! What both sides know about images: their shape, and where a set's parts are stored.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::split::Draw;

/// The extent of one image, or of the maps that a layer makes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Colour planes or feature maps.
    pub channels: usize,
    /// Rows.
    pub height: usize,
    /// Columns.
    pub width: usize,
}

impl Shape {
    /// How many numbers one image holds.
    pub fn values(self) -> usize {
        self.channels * self.height * self.width
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}×{}", self.height, self.width, self.channels)
    }
}

/// Images of one shape, borrowed from wherever they are kept.
#[derive(Clone, Copy, Debug)]
pub struct Images<'a> {
    /// The shape of each image.
    pub shape: Shape,
    /// `[image][channel][row][column]`, where 255 stands for 1.
    pub pixels: &'a [u8],
    /// Each image's class, from 0. It is empty if the images have no labels.
    pub labels: &'a [u16],
}

/// A large value in the store, named by its content: images, a model or a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob {
    /// The BLAKE3 hash of the content.
    #[serde(with = "hex")]
    pub hash: blake3::Hash,
    /// The length of the content.
    pub bytes: u64,
}

impl Blob {
    /// The name of `content`.
    pub fn of(content: &[u8]) -> Blob {
        Blob { hash: blake3::hash(content), bytes: content.len() as u64 }
    }
}

mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(hash: &blake3::Hash, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&hash.to_hex())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<blake3::Hash, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

/// The image sets that are known by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SetName {
    /// 5,000 MNIST digits, built into the binary.
    MnistSample,
    /// LeCun, Cortes and Burges's handwritten digits.
    Mnist,
    /// Zalando's pictures of clothes.
    FashionMnist,
    /// The US Postal Service's handwritten digits.
    Usps,
    /// The Semeion Research Center's handwritten digits.
    Semeion,
    /// Krizhevsky, Nair and Hinton's colour pictures.
    #[serde(rename = "cifar-10")]
    Cifar10,
    /// Coates, Lee and Ng's colour pictures, most of them unlabelled.
    #[serde(rename = "stl-10")]
    Stl10,
    /// Fei-Fei, Andreetto, Ranzato and Perona's photographs of objects.
    #[serde(rename = "caltech-101")]
    Caltech101,
}

/// The name as a spec writes it, which is also the name of the set's folder.
impl fmt::Display for SetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An image set without its pixels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetInfo {
    /// The shape of each image.
    pub shape: Shape,
    /// The name of each class, by label. A set with no labels has none.
    pub classes: Vec<String>,
    /// The images that training and validation are drawn from.
    pub train: Part,
    /// The test images, if any are set apart. It is a blob of its own, so that a search trial,
    /// which never names it, cannot read it.
    pub test: Option<Part>,
    /// Further images, which have no labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlabelled: Option<Part>,
    /// How a run draws from `train`.
    #[serde(default, skip_serializing_if = "Draw::is_proportional")]
    pub draw: Draw,
    /// How files became these images, unless their makers published them in this shape.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preprocessing: Option<Preprocessing>,
}

impl SetInfo {
    /// A labelled set that is used as its makers publish it.
    pub fn new(shape: Shape, classes: Vec<String>, train: Part, test: Option<Part>) -> SetInfo {
        let draw = Draw::Proportional;
        SetInfo { shape, classes, train, test, unlabelled: None, draw, preprocessing: None }
    }

    /// How many images the training and validation images of a run are drawn from.
    pub fn drawable(&self) -> usize {
        match self.draw {
            Draw::PerClass(each) => each.saturating_mul(self.classes.len()).min(self.train.images),
            _ => self.train.images,
        }
    }
}

/// How a picture becomes an image of a set's [`Shape`].
///
/// It is turned upright as its EXIF data says, brought to 8 bits by `range`, laid on `background`,
/// resized, and given the set's channels. Colour becomes grey as 0.299 R + 0.587 G + 0.114 B.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preprocessing {
    /// The values that become 0 and 255 in arrays, and in files of over 8 bits. With none, they
    /// are the ends of the file's own type.
    pub range: Option<[f64; 2]>,
    /// The grey that shows through transparent pixels.
    pub background: u8,
    /// How a picture of another size is fitted.
    pub resize: Resize,
}

impl Default for Preprocessing {
    fn default() -> Preprocessing {
        // On white or on black, a drawing in that same colour would vanish.
        Preprocessing { range: None, background: 128, resize: Resize::StretchBilinear }
    }
}

/// How a picture is brought to another size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Resize {
    /// Each side is scaled on its own, so nothing is cropped or padded. The filter is a triangle
    /// that widens when shrinking, as Pillow's `BILINEAR` is.
    StretchBilinear,
}

/// One stored part of an image set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The encoded images.
    pub blob: Blob,
    /// How many there are.
    pub images: usize,
}
