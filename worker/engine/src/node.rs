//! One layer on a device: its weights, and the kernels of its two passes.

use swarmtune_shared::network::{Init, Layer, Stage, Window};
use swarmtune_shared::plan::{Precision, Solver};
use swarmtune_shared::random::Seed;

use crate::error::Result;
use crate::kernels::{ConvParams, ConvShape, Dropout, Kernels, Mode, NormParams, Part, Store};
use crate::solver::Rule;

/// A layer, with the ReLU that may follow it.
pub struct Node<K: Kernels> {
    op: Op<K>,
    /// The layer's place in the network, from 0, which names its arrays.
    pub index: usize,
    /// How many moments the solver keeps for each weight.
    moments: usize,
    /// The dimensions of the filter or the mean image, if there is one, as PyTorch has them.
    dimensions: Vec<usize>,
    maps: usize,
    /// Whether a ReLU follows.
    pub relu: bool,
}

enum Op<K: Kernels> {
    Conv(K::Conv, ConvParams<K::Param>),
    Pool(K::Pool),
    Average(Window),
    Centre(K::Param),
    Upsample([usize; 2]),
    Norm(K::Norm, NormParams<K::Param>),
    Dropout(Dropout),
}

/// One array of a layer.
pub struct Array<'a, K: Kernels> {
    /// Its name in a PyTorch `Sequential`, such as `3.bias`.
    pub name: String,
    /// Its dimensions there.
    pub dimensions: Vec<usize>,
    /// How many moments it has.
    pub moments: usize,
    /// Its numbers.
    pub param: &'a mut K::Param,
}

impl<K: Kernels> Array<'_, K> {
    /// The value, then each moment, with their names.
    pub fn parts(&self) -> Vec<(String, Part)> {
        let moment = |which| (format!("{}.moment{which}", self.name), Part::Moment(which));
        let value = (self.name.clone(), Part::Value);
        std::iter::once(value).chain((0..self.moments).map(moment)).collect()
    }
}

/// What the layers of one training have in common.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The images in each step.
    pub batch: usize,
    /// Gives each array its rule.
    pub solver: Solver,
    /// The source of the first weights.
    pub seed: Seed,
    /// How exact its products are.
    pub precision: Precision,
}

impl<K: Kernels> Node<K> {
    /// Sets up the `index`th layer with its first weights.
    pub fn new(kernels: &mut K, setting: Setting, index: usize, stage: Stage) -> Result<Node<K>> {
        let Setting { batch, solver, seed, .. } = setting;
        let Stage { layer, input, output } = stage;
        let (maps, bias_rule) = (output.channels, Rule::for_biases(solver));
        let dimensions = match layer {
            Layer::Dense { .. } => vec![maps, input.values()],
            Layer::Centre => vec![maps, input.height, input.width],
            _ => stage.filter().map_or(Vec::new(), Vec::from),
        };
        let op = match *layer {
            Layer::Conv { weights, .. }
            | Layer::ConvTranspose { weights, .. }
            | Layer::Dense { weights, .. } => {
                let shape = ConvShape::of(stage).expect("these layers have filters");
                let conv = kernels.conv(batch, shape)?;
                let mut filter = kernels.filter(&conv, Rule::for_weights(solver, weights.l2))?;
                let first = draw(stage, weights.init, seed.derive("weights", index as u64));
                kernels.write(&mut filter, Part::Value, &first)?;
                Op::Conv(conv, ConvParams { filter, bias: kernels.vector(maps, Some(bias_rule))? })
            }
            Layer::MaxPool { window } => Op::Pool(kernels.pool(batch, input, window)?),
            Layer::AveragePool { window } => Op::Average(window),
            Layer::Centre => Op::Centre(kernels.vector(input.values(), None)?),
            Layer::Upsample { rows, columns, .. } => Op::Upsample([rows, columns]),
            Layer::BatchNorm => {
                let mut params = NormParams {
                    scale: kernels.vector(maps, Some(Rule::for_weights(solver, 0.0)))?,
                    shift: kernels.vector(maps, Some(bias_rule))?,
                    mean: kernels.vector(maps, None)?,
                    variance: kernels.vector(maps, None)?,
                };
                for ones in [&mut params.scale, &mut params.variance] {
                    kernels.write(ones, Part::Value, &vec![1.0; maps])?;
                }
                Op::Norm(kernels.norm(batch, input)?, params)
            }
            Layer::Dropout { rate } => Op::Dropout(Dropout::new(rate, index)),
            // A ReLU with no layer before it to join.
            Layer::Relu => Op::Dropout(Dropout::NONE),
        };
        let relu = *layer == Layer::Relu;
        Ok(Node { op, index, moments: bias_rule.moments(), dimensions, maps, relu })
    }

    /// Computes `y` from `x`.
    pub fn forward(
        &mut self,
        kernels: &mut K,
        feed: &K::Feed,
        mode: Mode,
        x: &K::Maps,
        y: &mut K::Maps,
    ) -> Result<()> {
        let store = if self.relu { Store::Relu } else { Store::Plain };
        match &mut self.op {
            Op::Conv(conv, params) => kernels.conv_forward(conv, params, x, y, store),
            Op::Pool(pool) => kernels.pool_forward(pool, x, y, store),
            Op::Average(window) => kernels.average_forward(*window, x, y, store),
            Op::Centre(mean) => kernels.centre(mean, x, y, store),
            Op::Upsample(factors) => kernels.upsample_forward(*factors, x, y, store),
            Op::Norm(norm, params) => kernels.norm_forward(norm, params, mode, x, y, store),
            Op::Dropout(dropout) => {
                let dropout = if mode == Mode::Training { *dropout } else { Dropout::NONE };
                kernels.dropout(dropout, feed, x, y, store)
            }
        }
    }

    /// Moves the layer's weights and, given a `store`, replaces `x` by its gradient.
    /// `dy` has already passed back through this node's ReLU.
    pub fn backward(
        &mut self,
        kernels: &mut K,
        feed: &K::Feed,
        dy: &K::Maps,
        x: &mut K::Maps,
        store: Option<Store>,
    ) -> Result<()> {
        match (&mut self.op, store) {
            (Op::Conv(conv, params), _) => kernels.conv_backward(conv, params, feed, dy, x, store),
            (Op::Norm(norm, params), _) => {
                kernels.norm_backward(norm, params, feed, dy, x, store.unwrap_or(Store::Plain))
            }
            // Nothing comes before a centring.
            (_, None) | (Op::Centre(_), _) => Ok(()),
            (Op::Average(window), Some(store)) => kernels.average_backward(*window, dy, x, store),
            (Op::Pool(pool), Some(store)) => kernels.pool_backward(pool, dy, x, store),
            (Op::Upsample(by), Some(store)) => kernels.upsample_backward(*by, dy, x, store),
            (Op::Dropout(dropout), Some(store)) => kernels.dropout(*dropout, feed, dy, x, store),
        }
    }

    /// Whether it has weights that a backward pass moves.
    pub fn learns(&self) -> bool {
        matches!(self.op, Op::Conv(..) | Op::Norm(..))
    }

    /// How a gradient is stored over this node's output.
    pub fn gradient_store(&self) -> Store {
        if self.relu { Store::Gated } else { Store::Plain }
    }

    /// The layer's weights and statistics.
    pub fn arrays(&mut self) -> Vec<Array<'_, K>> {
        let (index, moments, per_map) = (self.index, self.moments, [self.maps]);
        let array = |name: &str, dimensions: &[usize], moments, param| Array {
            name: format!("{index}.{name}"),
            dimensions: dimensions.to_vec(),
            moments,
            param,
        };
        match &mut self.op {
            Op::Conv(_, ConvParams { filter, bias }) => vec![
                array("weight", &self.dimensions, moments, filter),
                array("bias", &per_map, moments, bias),
            ],
            Op::Norm(_, NormParams { scale, shift, mean, variance }) => vec![
                array("weight", &per_map, moments, scale),
                array("bias", &per_map, moments, shift),
                array("running_mean", &per_map, 0, mean),
                array("running_var", &per_map, 0, variance),
            ],
            Op::Centre(mean) => vec![array("mean", &self.dimensions, 0, mean)],
            Op::Pool(_) | Op::Average(_) | Op::Upsample(_) | Op::Dropout(_) => Vec::new(),
        }
    }
}

/// The first values of a layer's filter, in PyTorch's order.
fn draw(stage: Stage, init: Init, seed: Seed) -> Vec<f32> {
    let count: usize = stage.filter().map_or(0, |dimensions| dimensions.iter().product());
    let fan_in = count / stage.output.channels;
    let fan_out = match stage.layer {
        Layer::Dense { units, .. } => *units,
        _ => count / stage.input.channels,
    };
    let mut random = seed.stream();
    let bound = match init {
        Init::Glorot => (6.0 / (fan_in + fan_out) as f64).sqrt(),
        Init::FanIn => (3.0 / fan_in as f64).sqrt(),
        Init::Normal(deviation) => {
            return (0..count).map(|_| (deviation * random.normal()) as f32).collect();
        }
    };
    (0..count).map(|_| random.between(-bound, bound) as f32).collect()
}
