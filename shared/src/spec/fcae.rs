//! `[fcae]`: the architectures that are searched, and their limits.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::limits::{
    BATCH, COEFFICIENT, Checked, EPOCHS, count, learning_rate, length, setting, within,
};
use super::{Mistake, Setting, Sides};
use crate::network::{Architecture, Block, Size};
use crate::plan::Precision;

const BLOCKS: RangeInclusive<usize> = 1..=8;
const CONV_LAYERS: RangeInclusive<f64> = 1.0..=64.0;
const KERNEL: RangeInclusive<f64> = 1.0..=15.0;
const MAPS: RangeInclusive<f64> = 1.0..=4096.0;
const POOL_LAYERS: RangeInclusive<f64> = 1.0..=8.0;
const POOL_SIZE: RangeInclusive<f64> = 1.0..=8.0;
const STRIDE: RangeInclusive<f64> = 1.0..=8.0;

/// `[fcae]`: the architecture of a flexible convolutional auto-encoder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fcae {
    /// How many blocks are searched.
    pub blocks: usize,
    /// How many convolutions the encoder has.
    pub conv_layers: Setting,
    /// The extent of a filter.
    pub kernel: Sides,
    /// How far a filter moves, if not by 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stride: Option<Sides>,
    /// The feature maps of a convolution.
    pub maps: Setting,
    /// The coefficient of a convolution's squared weights in the loss.
    pub l2: Setting,
    /// How many pooling layers follow.
    pub pool_layers: Setting,
    /// The extent of a pooling window.
    pub pool_size: Sides,
    /// How far a pooling window moves, if not by its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_stride: Option<Sides>,
    /// The network, where it is given and not searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub architecture: Option<Architecture>,
    /// The share of an auto-encoder's input that is masked in training.
    #[serde(default)]
    pub noise: f64,
    /// A candidate that is estimated to need more bytes than this fails untrained.
    #[serde(default, deserialize_with = "bytes", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "super::schema::bytes")]
    pub max_memory: Option<u64>,
    /// Passes over the training images in a search trial.
    pub epochs: u64,
    /// Images in a step.
    pub batch: usize,
    /// Adam's rate.
    pub learning_rate: f64,
    /// What ranks the candidates.
    pub fitness: Fitness,
    /// The arithmetic of convolutions and matrix products.
    pub precision: Precision,
}

/// What ranks auto-encoders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fitness {
    /// The squared error over the training images.
    Reconstruction,
    /// The cross-entropy on the validation images of a classifier trained for as many epochs.
    Validation,
}

/// Reads `"8 GB"`. It is stored as a number, since the text is rounded.
fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    bytesize::ByteSize::deserialize(from).map(|size| Some(size.as_u64()))
}

impl Fcae {
    pub(super) fn check(&self) -> Checked {
        within("fcae.blocks", self.blocks, BLOCKS)?;
        length("fcae.conv_layers", self.conv_layers, CONV_LAYERS)?;
        count("fcae.maps", self.maps, MAPS)?;
        setting("fcae.l2", self.l2, COEFFICIENT)?;
        length("fcae.pool_layers", self.pool_layers, POOL_LAYERS)?;
        for (key, sides, limits) in [
            ("fcae.kernel", Some(self.kernel), KERNEL),
            ("fcae.stride", self.stride, STRIDE),
            ("fcae.pool_size", Some(self.pool_size), POOL_SIZE),
            ("fcae.pool_stride", self.pool_stride, STRIDE),
        ] {
            match sides {
                None => {}
                Some(Sides::Square(side)) => count(key, side, limits)?,
                Some(Sides::Oblong { width, height }) => {
                    count(&format!("{key}.width"), width, limits.clone())?;
                    count(&format!("{key}.height"), height, limits)?;
                }
            }
        }
        within("fcae.noise", self.noise, 0.0..=0.99)?;
        if let Some(bytes @ ..100_000_000) = self.max_memory {
            let complaint =
                format!("is {bytes} bytes, which is under 100 MB; write it like \"8 GB\"");
            return Err(Mistake::new("fcae.max_memory", complaint));
        }
        within("fcae.epochs", self.epochs, EPOCHS)?;
        within("fcae.batch", self.batch, BATCH)?;
        learning_rate("fcae.learning_rate", self.learning_rate)?;
        self.architecture
            .iter()
            .try_for_each(|given| check_architecture("fcae.architecture", given))
    }
}

pub(super) fn check_architecture(key: &str, Architecture(blocks): &Architecture) -> Checked {
    match blocks.as_slice() {
        [only] => check_block(key, only),
        _ if !BLOCKS.contains(&blocks.len()) => {
            Err(Mistake::new(key, format_args!("needs 1 to {} blocks", BLOCKS.end())))
        }
        _ => {
            blocks.iter().enumerate().try_for_each(|(i, b)| check_block(&format!("{key}[{i}]"), b))
        }
    }
}

fn check_block(key: &str, block: &Block) -> Checked {
    for (name, layers, limits) in
        [("conv", block.conv.len(), CONV_LAYERS), ("pool", block.pool.len(), POOL_LAYERS)]
    {
        if !limits.contains(&(layers as f64)) {
            let complaint = format!("needs {} to {} layers", limits.start(), limits.end());
            return Err(Mistake::new(&format!("{key}.{name}"), complaint));
        }
    }
    let size = |key: String, Size { width, height }, limits: RangeInclusive<f64>| {
        [width, height].into_iter().try_for_each(|side| within(&key, side as f64, limits.clone()))
    };
    for (i, conv) in block.conv.iter().enumerate() {
        size(format!("{key}.conv[{i}].kernel"), conv.kernel, KERNEL)?;
        size(format!("{key}.conv[{i}].stride"), conv.stride, STRIDE)?;
        within(&format!("{key}.conv[{i}].maps"), conv.maps as f64, MAPS)?;
        within(&format!("{key}.conv[{i}].l2"), conv.l2, COEFFICIENT)?;
    }
    for (i, pool) in block.pool.iter().enumerate() {
        size(format!("{key}.pool[{i}].size"), pool.size, POOL_SIZE)?;
        size(format!("{key}.pool[{i}].stride"), pool.stride, STRIDE)?;
    }
    Ok(())
}
