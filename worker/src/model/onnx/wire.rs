//! The few messages and fields of `onnx.proto` that an export uses, with their numbers there.

use prost::{Message, Oneof};

/// `TensorProto.DataType.FLOAT`
pub const FLOAT: i32 = 1;
/// `TensorProto.DataLocation.EXTERNAL`
pub const EXTERNAL: i32 = 1;

#[derive(Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(string, tag = "3")]
    pub producer_version: String,
    #[prost(message, required, tag = "7")]
    pub graph: Graph,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<Entry>,
}

#[derive(Message)]
pub struct OperatorSet {
    #[prost(string, required, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

impl Entry {
    pub fn new(key: &str, value: impl ToString) -> Entry {
        Entry { key: key.into(), value: value.to_string() }
    }
}

#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
}

#[derive(Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    f: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    i: Option<i64>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    ints: Vec<i64>,
    /// An `AttributeType`, which says which of the fields above is used.
    #[prost(int32, tag = "20")]
    r#type: i32,
}

impl Attribute {
    pub fn float(name: &str, value: f32) -> Attribute {
        Attribute { name: name.into(), f: Some(value), r#type: 1, ..Attribute::default() }
    }

    pub fn int(name: &str, value: i64) -> Attribute {
        Attribute { name: name.into(), i: Some(value), r#type: 2, ..Attribute::default() }
    }

    pub fn ints(name: &str, values: &[usize]) -> Attribute {
        Attribute { name: name.into(), ints: signed(values), r#type: 7, ..Attribute::default() }
    }
}

#[derive(Message)]
pub struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "9")]
    pub raw_data: bytes::Bytes,
    #[prost(message, repeated, tag = "13")]
    pub external_data: Vec<Entry>,
    #[prost(int32, tag = "14")]
    pub data_location: i32,
}

impl Tensor {
    /// A tensor of floats, whose numbers are still to be given.
    pub fn floats(name: &str, dims: &[usize]) -> Tensor {
        Tensor { name: name.into(), dims: signed(dims), data_type: FLOAT, ..Tensor::default() }
    }
}

#[derive(Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    r#type: Type,
}

impl ValueInfo {
    /// Any number of arrays of floats, each with the dimensions `each`.
    pub fn batch(name: &str, each: &[usize]) -> ValueInfo {
        let fixed = signed(each).into_iter().map(Extent::Value);
        let extents = [Extent::Param("batch".into())].into_iter().chain(fixed);
        let shape =
            Shape { dim: extents.map(|extent| Dimension { value: Some(extent) }).collect() };
        let tensor_type = TensorType { elem_type: FLOAT, shape };
        ValueInfo { name: name.into(), r#type: Type { tensor_type } }
    }
}

#[derive(Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor_type: TensorType,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(oneof = "Extent", tags = "1, 2")]
    value: Option<Extent>,
}

#[derive(Oneof)]
enum Extent {
    #[prost(int64, tag = "1")]
    Value(i64),
    #[prost(string, tag = "2")]
    Param(String),
}

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}
