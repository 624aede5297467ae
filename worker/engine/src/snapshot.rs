//! Weights and checkpoints as safetensors, in PyTorch's layouts whatever the device.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use swarmtune_shared::network::{Layer, Network};

use crate::error::{Error, Result};
use crate::kernels::{Kernels, Part};
use crate::model::Model;

/// The metadata key under which a checkpoint counts its steps.
const STEP: &str = "step";

impl From<SafeTensorError> for Error {
    fn from(error: SafeTensorError) -> Error {
        Error::Checkpoint(error.to_string())
    }
}

/// Encodes the weights and statistics. Given a `step`, it adds that and the solver's moments, which
/// makes a checkpoint.
pub fn save<K: Kernels>(
    kernels: &mut K,
    model: &mut Model<K>,
    step: Option<u64>,
) -> Result<Vec<u8>> {
    let mut encoded = Vec::new();
    for array in model.arrays() {
        for (name, part) in array.parts() {
            if part == Part::Value || step.is_some() {
                let values = kernels.read(array.param, part)?;
                let bytes: Vec<u8> = values.into_iter().flat_map(f32::to_le_bytes).collect();
                encoded.push((name, array.dimensions.clone(), bytes));
            }
        }
    }
    let mut views = Vec::new();
    for (name, dimensions, bytes) in &encoded {
        views.push((name, TensorView::new(Dtype::F32, dimensions.clone(), bytes)?));
    }
    let metadata = step.map(|step| HashMap::from([(STEP.to_owned(), step.to_string())]));
    Ok(safetensors::serialize(views, metadata)?)
}

/// Loads a checkpoint from a training of `steps`, and returns its step. One that does not fit
/// changes nothing.
pub fn restore<K: Kernels>(
    kernels: &mut K,
    model: &mut Model<K>,
    checkpoint: &[u8],
    steps: u64,
) -> Result<u64> {
    let (_, header) = SafeTensors::read_metadata(checkpoint)?;
    let step = header.metadata().as_ref().and_then(|metadata| metadata.get(STEP)?.parse().ok());
    let Some(step) = step.filter(|&step| step <= steps) else {
        return Err(Error::Checkpoint(format!("it names no step from 0 to {steps}")));
    };
    load(kernels, model, checkpoint, |_| true).map(|()| step)
}

/// Loads the parts that are `wanted`, which must be all that `encoded` holds. If they are not,
/// nothing changes.
pub fn load<K: Kernels>(
    kernels: &mut K,
    model: &mut Model<K>,
    encoded: &[u8],
    wanted: fn(Part) -> bool,
) -> Result<()> {
    let refuse = |reason| Err(Error::Checkpoint(reason));
    let tensors = SafeTensors::deserialize(encoded)?;
    let mut arrays = model.arrays();
    let mut found = Vec::new();
    for (at, array) in arrays.iter().enumerate() {
        for (name, part) in array.parts().into_iter().filter(|&(_, part)| wanted(part)) {
            let tensor = tensors.tensor(&name)?;
            if tensor.dtype() != Dtype::F32 || tensor.shape() != array.dimensions {
                return refuse(format!("`{name}` is not {:?} in f32", array.dimensions));
            }
            found.push((at, part, tensor));
        }
    }
    if found.len() != tensors.len() {
        return refuse("it holds arrays that this network and solver lack".into());
    }
    for (at, part, tensor) in found {
        kernels.write(arrays[at].param, part, &floats(tensor.data()))?;
    }
    Ok(())
}

/// Gives the filters and biases of a trained auto-encoder, in order, to the network's frozen
/// convolutions or, if none are frozen, to all.
pub fn adopt<K: Kernels>(
    kernels: &mut K,
    model: &mut Model<K>,
    network: &Network,
    auto_encoder: &[u8],
) -> Result<()> {
    let tensors = SafeTensors::deserialize(auto_encoder)?;
    let layer_of = |name: &str| name.strip_suffix(".weight")?.parse::<usize>().ok();
    let mut givers = Vec::from_iter(tensors.names().into_iter().filter_map(layer_of));
    givers.sort_unstable();
    let layers = if network.frozen() > 0 { network.frozen() } else { usize::MAX };
    let takers = network.stages().take(layers).enumerate();
    let takers = takers.filter(|(_, stage)| matches!(stage.layer, Layer::Conv { .. }));

    let (mut arrays, mut givers) = (model.arrays(), givers.into_iter());
    for (taker, _) in takers {
        let misfit =
            || Error::Checkpoint(format!("the auto-encoder has nothing for layer {taker}"));
        let giver = givers.next().ok_or_else(misfit)?;
        for kind in ["weight", "bias"] {
            let (tensor, name) =
                (tensors.tensor(&format!("{giver}.{kind}"))?, format!("{taker}.{kind}"));
            let array =
                arrays.iter_mut().find(|a| a.name == name && a.dimensions == tensor.shape());
            kernels.write(array.ok_or_else(misfit)?.param, Part::Value, &floats(tensor.data()))?;
        }
    }
    Ok(())
}

/// Decodes the data of an f32 tensor.
pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
