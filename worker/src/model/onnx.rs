//! Trained layers as an ONNX graph. Its arrays keep the names and layouts of their safetensors.

mod wire;

use bytes::Bytes;
use prost::Message;
use safetensors::SafeTensors;
use serde_json::json;
use swarmtune_engine::NORM_EPSILON;
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Layer, Stage, Window};

use self::wire::{Attribute, Entry, Graph, Node, OperatorSet, Tensor, ValueInfo};
use super::description::Role;
use super::{Model, ModelError, Trained};

/// Those of ONNX 1.8, which has all that is needed and which old runtimes read too.
const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;

/// The most bytes of weights that go into the file, since protobuf stops at 2 GiB.
pub const MOST_INLINE: usize = 2_000_000_000;

const INPUT: &str = "images";

/// The `.onnx` file of one of `model`'s networks. With over `most_inline` bytes of weights, it
/// points into the safetensors file beside it.
pub fn encode(
    model: &Model,
    role: Role,
    trained: &Trained,
    most_inline: usize,
) -> Result<Vec<u8>, ModelError> {
    let stages = Stage::chain(model.input, &trained.layers).map_err(ModelError::misfit)?;
    let output = stages.last().map_or(model.input, |stage| stage.output);
    let mut graph = Graph {
        name: role.name().into(),
        input: vec![ValueInfo::batch(INPUT, &dimensions(model.input))],
        initializer: arrays(role, &trained.content, most_inline)?,
        ..Graph::default()
    };
    for (index, stage) in stages.iter().enumerate() {
        graph.add_layer(index, stage.layer)?;
    }
    match role {
        Role::Encoder => graph.output = vec![graph.name_last("features", &dimensions(output))],
        Role::Classifier => {
            let logits = graph.name_last("logits", &[output.channels]);
            graph.add(stages.len(), "Softmax", &[], vec![Attribute::int("axis", 1)]);
            graph.output = vec![graph.name_last("probabilities", &[output.channels]), logits];
        }
    }
    let file = wire::Model {
        ir_version: IR_VERSION,
        producer_name: "swarmtune".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph,
        opset_import: vec![OperatorSet { domain: String::new(), version: OPSET }],
        metadata_props: vec![
            Entry::new("classes", json!(model.classes)),
            Entry::new("preprocessing", json!(model.preprocessing)),
        ],
    };
    Ok(file.encode_to_vec())
}

/// Every array in `weights`, in the order in which they lie there.
fn arrays(role: Role, weights: &Bytes, most_inline: usize) -> Result<Vec<Tensor>, ModelError> {
    let (header_bytes, header) = SafeTensors::read_metadata(weights).map_err(ModelError::misfit)?;
    let data = size_of::<u64>() + header_bytes;
    let array = |name: String| {
        let info = header.info(&name).expect("the header lists it");
        let (start, end) = (data + info.data_offsets.0, data + info.data_offsets.1);
        let tensor = Tensor::floats(&name, &info.shape);
        if weights.len() <= most_inline {
            return Tensor { raw_data: weights.slice(start..end), ..tensor };
        }
        let external_data = vec![
            Entry::new("location", role.weights_file()),
            Entry::new("offset", start),
            Entry::new("length", end - start),
        ];
        Tensor { external_data, data_location: wire::EXTERNAL, ..tensor }
    };
    Ok(header.offset_keys().into_iter().map(array).collect())
}

impl Graph {
    fn add_layer(&mut self, index: usize, layer: &Layer) -> Result<(), ModelError> {
        match *layer {
            Layer::Conv { window, .. } => {
                self.add(index, "Conv", &["weight", "bias"], slide(window))
            }
            Layer::MaxPool { window } => self.add(index, "MaxPool", &[], slide(window)),
            Layer::AveragePool { window } => {
                let mut attributes = slide(window);
                attributes.push(Attribute::int("count_include_pad", 0));
                self.add(index, "AveragePool", &[], attributes);
            }
            Layer::Centre => {
                let white = Tensor::floats(&format!("{index}.white"), &[]);
                let raw_data = Bytes::from_owner(255_f32.to_le_bytes());
                self.initializer.push(Tensor { raw_data, ..white });
                self.add(index, "Mul", &["white"], Vec::new());
                self.add(index, "Sub", &["mean"], Vec::new());
            }
            Layer::Dense { .. } => {
                self.add(index, "Flatten", &[], vec![Attribute::int("axis", 1)]);
                self.add(index, "Gemm", &["weight", "bias"], vec![Attribute::int("transB", 1)]);
            }
            Layer::BatchNorm => {
                let arrays = ["weight", "bias", "running_mean", "running_var"];
                let epsilon = Attribute::float("epsilon", NORM_EPSILON);
                self.add(index, "BatchNormalization", &arrays, vec![epsilon]);
            }
            Layer::Relu => self.add(index, "Relu", &[], Vec::new()),
            Layer::Dropout { .. } => {}
            Layer::ConvTranspose { .. } | Layer::Upsample { .. } => {
                return Err(ModelError::misfit(format!("a decoder's {layer} is not exported")));
            }
        }
        Ok(())
    }

    /// Adds a node that reads the last one's output, and these `arrays` of the `index`th layer.
    fn add(&mut self, index: usize, operator: &str, arrays: &[&str], attribute: Vec<Attribute>) {
        let named = |what: &str| format!("{index}.{what}");
        let last = self.node.last().map_or(INPUT, |node| &node.output[0]);
        self.node.push(Node {
            input: [last.into()].into_iter().chain(arrays.iter().copied().map(named)).collect(),
            output: vec![named(operator)],
            name: named(operator),
            op_type: operator.into(),
            attribute,
        });
    }

    /// Gives the last node's output the `name` that users know it by.
    fn name_last(&mut self, name: &str, each: &[usize]) -> ValueInfo {
        self.node.last_mut().expect("a trained network has a layer").output = vec![name.into()];
        ValueInfo::batch(name, each)
    }
}

/// The padding is spelled out, since runtimes differ in what they make of `auto_pad`.
fn slide(Window { rows, columns }: Window) -> Vec<Attribute> {
    vec![
        Attribute::ints("kernel_shape", &[rows.size, columns.size]),
        Attribute::ints("strides", &[rows.stride, columns.stride]),
        Attribute::ints("pads", &[rows.before, columns.before, rows.after, columns.after]),
    ]
}

fn dimensions(Shape { channels, height, width }: Shape) -> [usize; 3] {
    [channels, height, width]
}

#[cfg(test)]
mod tests {
    use safetensors::Dtype;
    use safetensors::tensor::TensorView;

    use super::*;

    #[test]
    fn weights_that_are_too_large_are_found_in_the_safetensors_file() {
        let view = |bytes: &'static [u8]| TensorView::new(Dtype::F32, vec![bytes.len() / 4], bytes);
        let given = [("0.bias", &b"bias"[..]), ("0.weight", b"a filter")];
        let views = given.map(|(name, bytes)| (name, view(bytes).unwrap()));
        let file = Bytes::from(safetensors::serialize(views, None).unwrap());

        let tensors = arrays(Role::Encoder, &file, file.len() - 1).unwrap();
        assert_eq!(tensors.len(), given.len());
        for (tensor, (name, bytes)) in tensors.iter().zip(given) {
            let entry =
                |key| &tensor.external_data.iter().find(|entry| entry.key == key).unwrap().value;
            let [offset, length] = ["offset", "length"].map(|key| entry(key).parse().unwrap());
            assert_eq!((&*tensor.name, &file[offset..][..length]), (name, bytes));
            assert_eq!((&**entry("location"), tensor.raw_data.len()), ("encoder.safetensors", 0));
        }
    }
}
