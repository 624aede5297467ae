//! An encoder's architecture, as users read and write it in `params`.
//!
//! Invariant: an architecture is written in one way, the shortest. So equal ones have equal JSON.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// One or more blocks, first the one that reads the image. Its JSON is a block, or a list of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Architecture(pub Vec<Block>);

/// The encoder of a flexible convolutional auto-encoder: convolutions, then pooling layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// The convolutions, in order.
    pub conv: Vec<ConvSpec>,
    /// The pooling layers, in order.
    pub pool: Vec<PoolSpec>,
}

/// A convolution with SAME padding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConvSpec {
    /// The extent of the filter.
    pub kernel: Size,
    /// How many maps it makes.
    pub maps: usize,
    /// The coefficient of the filters' L2 term.
    pub l2: f64,
    /// How far the filter moves.
    #[serde(default = "Size::one", skip_serializing_if = "Size::is_one")]
    pub stride: Size,
}

impl ConvSpec {
    /// A square filter with a stride of 1.
    pub fn square(kernel: usize, maps: usize, l2: f64) -> ConvSpec {
        ConvSpec { kernel: Size::square(kernel), maps, l2, stride: Size::one() }
    }
}

/// Max-pooling with SAME padding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenPool", into = "WrittenPool")]
pub struct PoolSpec {
    /// The extent of the window.
    pub size: Size,
    /// How far it moves.
    pub stride: Size,
}

impl PoolSpec {
    /// Square windows that do not overlap.
    pub fn square(side: usize) -> PoolSpec {
        PoolSpec { size: Size::square(side), stride: Size::square(side) }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenPool {
    size: Size,
    #[serde(skip_serializing_if = "Option::is_none")]
    stride: Option<Size>,
}

impl From<WrittenPool> for PoolSpec {
    fn from(WrittenPool { size, stride }: WrittenPool) -> PoolSpec {
        PoolSpec { size, stride: stride.unwrap_or(size) }
    }
}

impl From<PoolSpec> for WrittenPool {
    fn from(PoolSpec { size, stride }: PoolSpec) -> WrittenPool {
        WrittenPool { size, stride: (stride != size).then_some(stride) }
    }
}

/// An extent or a stride, in pixels. A square one is written as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenSize", into = "WrittenSize")]
pub struct Size {
    /// Across the image.
    pub width: usize,
    /// Down the image.
    pub height: usize,
}

impl Size {
    /// `side` in both directions.
    pub fn square(side: usize) -> Size {
        Size { width: side, height: side }
    }

    fn one() -> Size {
        Size::square(1)
    }

    fn is_one(&self) -> bool {
        *self == Size::one()
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a size is a whole number, or a `width` and a `height`"
)]
enum WrittenSize {
    Square(usize),
    Oblong { width: usize, height: usize },
}

impl From<WrittenSize> for Size {
    fn from(written: WrittenSize) -> Size {
        match written {
            WrittenSize::Square(side) => Size::square(side),
            WrittenSize::Oblong { width, height } => Size { width, height },
        }
    }
}

impl From<Size> for WrittenSize {
    fn from(Size { width, height }: Size) -> WrittenSize {
        if width == height {
            WrittenSize::Square(width)
        } else {
            WrittenSize::Oblong { width, height }
        }
    }
}

/// Height first, as shapes are.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.height, self.width)
    }
}

/// A line for each layer.
impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unless = |usual, stride| {
            if stride == usual { String::new() } else { format!(", stride {stride}") }
        };
        let mut lines = Vec::new();
        for Block { conv, pool } in &self.0 {
            lines.extend(conv.iter().map(|&ConvSpec { kernel, maps, l2, stride }| {
                format!("conv {kernel}{}, {maps} maps, L2 {l2}", unless(Size::one(), stride))
            }));
            lines.extend(
                pool.iter().map(|p| format!("max-pool {}{}", p.size, unless(p.size, p.stride))),
            );
        }
        f.write_str(&lines.join("\n"))
    }
}

impl Serialize for Architecture {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.serialize(to),
            blocks => blocks.serialize(to),
        }
    }
}

// An untagged enum would lose the message that names a wrong key.
impl<'de> Deserialize<'de> for Architecture {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Architecture, D::Error> {
        from.deserialize_any(OneOrMore).map(Architecture)
    }
}

struct OneOrMore;

impl<'de> Visitor<'de> for OneOrMore {
    type Value = Vec<Block>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a block with `conv` and `pool`, or a list of blocks")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Vec<Block>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(blocks))
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Vec<Block>, A::Error> {
        Ok(vec![Block::deserialize(MapAccessDeserializer::new(keys))?])
    }
}
