//! What a model is made of. The JSON of these types is `model.json`, a public interface.

use std::num::NonZeroUsize;

use bytes::Bytes;
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use swarmtune_shared::images::{Blob, Preprocessing, Shape};
use swarmtune_shared::network::{Layer, Network};

use super::ModelError;

/// What one run of a search leaves to be used.
#[derive(Serialize, Deserialize)]
pub struct Model {
    /// The version of this description.
    pub format: Format,
    /// The search's name.
    pub search: String,
    /// Which run, from 0.
    pub run: usize,
    /// The run's best candidate.
    pub params: serde_json::Value,
    /// The shape of the images that it reads.
    pub input: Shape,
    /// How a picture becomes such an image.
    pub preprocessing: Preprocessing,
    /// The name of each of the classifier's outputs.
    pub classes: Vec<String>,
    /// The images in each step of its training. The engine picks its algorithms by this.
    pub batch: NonZeroUsize,
    /// None, where the images have no labels.
    pub classifier: Option<Classifier>,
    /// None, unless the search was for an auto-encoder.
    pub encoder: Option<Encoder>,
}

/// The one version that this release writes and reads. It rises when an older release would
/// misread a description, and not for a key that it may ignore.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Format;

impl From<Format> for u32 {
    fn from(_: Format) -> u32 {
        1
    }
}

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(found: u32) -> Result<Format, String> {
        let known = u32::from(Format);
        (found == known).then_some(Format).ok_or_else(|| {
            format!("it has format {found}, and this release of swarmtune reads format {known}")
        })
    }
}

/// The network that gives a score to each class.
#[derive(Serialize, Deserialize)]
pub struct Classifier {
    /// Which repeat of the final training, from 0.
    pub repeat: usize,
    /// What that training scored, averaged as the spec says.
    pub test_accuracy: Option<f64>,
    /// Its layers and weights.
    #[serde(flatten)]
    pub trained: Trained,
}

/// The network that turns an image into features.
#[derive(Serialize, Deserialize)]
pub struct Encoder {
    /// The training that its weights come from.
    pub source: Source,
    /// Its layers and weights.
    #[serde(flatten)]
    pub trained: Trained,
}

/// The training that an encoder's weights come from.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// It is the first half of the finished auto-encoder.
    AutoEncoder,
    /// The run has no auto-encoder, so it is the classifier up to its first dense layer.
    Classifier,
}

/// Layers with their weights.
#[derive(Serialize, Deserialize)]
pub struct Trained {
    /// The hash and the length of `content`.
    pub(super) weights: Blob,
    pub(super) layers: Vec<Layer>,
    /// The weights as safetensors.
    #[serde(skip)]
    pub(super) content: Bytes,
}

impl Trained {
    /// All of `network`, given the weights that its training kept.
    pub fn whole(network: &Network, weights: Vec<u8>) -> Trained {
        Trained::new(network.stages().map(|stage| stage.layer.clone()).collect(), weights)
    }

    /// The layers that come before a decoder, or before a classifier's dense layers.
    pub fn encoder(&self) -> Result<Trained, ModelError> {
        let encodes = |layer: &&Layer| {
            !matches!(
                layer,
                Layer::Dense { .. } | Layer::ConvTranspose { .. } | Layer::Upsample { .. }
            )
        };
        let layers = Vec::from_iter(self.layers.iter().take_while(encodes).cloned());
        let is_kept = |name: &str| {
            let layer = name.split('.').next().and_then(|index| index.parse::<usize>().ok());
            layer.is_some_and(|layer| layer < layers.len())
        };
        let all = SafeTensors::deserialize(&self.content).map_err(ModelError::misfit)?;
        let kept = safetensors::serialize(all.iter().filter(|(name, _)| is_kept(name)), None);
        Ok(Trained::new(layers, kept.map_err(ModelError::misfit)?))
    }

    fn new(layers: Vec<Layer>, content: Vec<u8>) -> Trained {
        Trained { weights: Blob::of(&content), layers, content: content.into() }
    }
}

/// One of a model's networks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Classifier,
    Encoder,
}

impl Role {
    pub const ALL: [Role; 2] = [Role::Classifier, Role::Encoder];

    pub fn name(self) -> &'static str {
        match self {
            Role::Classifier => "classifier",
            Role::Encoder => "encoder",
        }
    }

    pub fn weights_file(self) -> String {
        format!("{}.safetensors", self.name())
    }

    pub fn onnx_file(self) -> String {
        format!("{}.onnx", self.name())
    }
}

impl Model {
    pub(super) fn network(&self, role: Role) -> Option<&Trained> {
        match role {
            Role::Classifier => self.classifier.as_ref().map(|classifier| &classifier.trained),
            Role::Encoder => self.encoder.as_ref().map(|encoder| &encoder.trained),
        }
    }
}
