//! The shapes on which kernels are compared.

use std::fmt;

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Axis, Block, ConvSpec, Init, Layer, Loss, Network, PoolSpec};
use swarmtune_shared::network::{Stage, Weights, Window};
use swarmtune_shared::plan::{Plan, Precision, Schedule, Solver};
use swarmtune_shared::random::{Random, Seed};

use super::Depth;
use crate::kernels::Store;
use crate::node::Setting;

const ADAM: Solver = Solver::Adam { rate: 0.1, schedule: Schedule::Constant };
const SGD: Solver =
    Solver::Sgd { rate: 0.01, momentum: 0.9, weight_decay: 0.01, schedule: Schedule::Inverse };
const WEIGHTS: Weights = Weights { init: Init::Glorot, l2: 0.125 };

/// Something that all kernels must compute alike.
#[derive(Clone, Debug)]
pub enum Case {
    /// Both passes of one layer, and its solver's step.
    Layer(LayerCase),
    /// Fetching a batch, and a loss with its gradient.
    Loss(LossCase),
    /// All steps of a short training, then a score.
    Training(Plan),
}

#[derive(Clone, Debug)]
pub struct LayerCase {
    pub layer: Layer,
    pub input: Shape,
    pub output: Shape,
    pub setting: Setting,
    /// Whether a ReLU follows the layer.
    pub relu: bool,
    /// How the input's gradient is stored.
    pub store: Store,
}

impl LayerCase {
    pub fn stage(&self) -> Stage<'_> {
        Stage { layer: &self.layer, input: self.input, output: self.output }
    }
}

#[derive(Clone, Debug)]
pub struct LossCase {
    pub loss: Loss,
    pub shape: Shape,
    pub batch: usize,
    pub store: Store,
    pub seed: Seed,
    pub precision: Precision,
}

impl Case {
    pub fn precision(&self) -> Precision {
        match self {
            Case::Layer(case) => case.setting.precision,
            Case::Loss(case) => case.precision,
            Case::Training(plan) => plan.precision,
        }
    }

    /// The same case in bfloat16.
    pub fn in_bf16(mut self) -> Case {
        *match &mut self {
            Case::Layer(case) => &mut case.setting.precision,
            Case::Loss(case) => &mut case.precision,
            Case::Training(plan) => &mut plan.precision,
        } = Precision::Bf16;
        self
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.precision() == Precision::Bf16 {
            f.write_str("in bf16, ")?;
        }
        match self {
            Case::Layer(LayerCase { layer, input, setting, .. }) => {
                write!(f, "{layer} on {} images of {input}", setting.batch)
            }
            Case::Loss(LossCase { loss, shape, batch, .. }) => {
                write!(f, "{loss:?} loss on {batch} outputs of {shape}")
            }
            Case::Training(Plan { network, batch, .. }) => {
                let (layers, input) = (network.stages().count(), network.input());
                write!(f, "training {layers} layers on {batch} images of {input}")
            }
        }
    }
}

/// The families of kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A searched layer with the most maps and pixels allowed, which takes a device's fastest path.
    LargeConv,
    /// A convolution of grey images, in a batch that fills its vectors.
    FirstConv,
    Conv,
    ConvTranspose,
    Dense,
    /// A dense layer on one or two images.
    ScantDense,
    Pool,
    Upsample,
    Norm,
    Dropout,
    CrossEntropy,
    Reconstruction,
    Average,
    Centre,
}

impl Kind {
    pub const ALL: [Kind; 14] = {
        use Kind::*;
        [
            LargeConv,
            FirstConv,
            Conv,
            ConvTranspose,
            Dense,
            ScantDense,
            Pool,
            Upsample,
            Norm,
            Dropout,
            CrossEntropy,
            Reconstruction,
            Average,
            Centre,
        ]
    };
}

/// The largest sizes that a random case may have.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub batch: usize,
    pub side: usize,
    pub maps: usize,
}

/// The cases of a check. They are the same every time.
pub fn all(depth: Depth) -> Vec<Case> {
    let (rounds, limits) = match depth {
        Depth::StartUp => (2, Limits { batch: 19, side: 7, maps: 12 }),
        Depth::Thorough => (8, Limits { batch: 35, side: 9, maps: 24 }),
    };
    let mut cases = Vec::new();
    for round in 0..rounds {
        cases.extend(Kind::ALL.map(|kind| random(kind, limits, Seed(round))));
    }
    for round in 0..rounds / 2 {
        cases.extend(Kind::ALL.map(|kind| random(kind, limits, Seed(round)).in_bf16()));
    }
    cases.extend(trainings(depth).into_iter().map(Case::Training));
    cases
}

/// A layer of a searched network at its real size, for which a GPU's libraries pick other
/// algorithms than for small ones. The reference takes seconds over it.
#[cfg(feature = "cuda")]
pub fn life_sized() -> [Case; 2] {
    let input = Shape { channels: 100, height: 32, width: 32 };
    let (window, maps) = (Window::same(input, 4, 1), 37);
    let case = Case::Layer(LayerCase {
        layer: Layer::Conv { window, maps, weights: WEIGHTS },
        input,
        output: window.output(input, maps),
        setting: Setting { batch: 128, solver: SGD, seed: Seed(0), precision: Precision::F32 },
        relu: true,
        store: Store::Gated,
    });
    [case.clone(), case.in_bf16()]
}

/// A few steps of each family of networks. They use SGD, because Adam's first steps follow the
/// sign of a gradient, which rounding decides where the gradient is near zero.
pub fn trainings(depth: Depth) -> Vec<Plan> {
    let input = Shape { channels: 2, height: 9, width: 7 };
    let conv = [(2, 5), (3, 4)].map(|(kernel, maps)| ConvSpec::square(kernel, maps, 0.001));
    let block = Block { conv: conv.into(), pool: vec![PoolSpec::square(2)] };
    let mut networks = vec![Network::auto_encoder(input, &block)];
    if depth == Depth::Thorough {
        let blocks = &[block];
        networks.push(Network::auto_encoder_on(input, blocks, blocks, 0.2));
        networks.push(Network::classifier(input, 3, blocks));
        networks.push(Network::lenet(input, 3, 0.3));
    }
    let plan = |network: Result<_, _>| {
        let network = network.expect("these layers fit this input");
        Plan::new(network, SGD, 3, 3, Seed(1))
    };
    networks.into_iter().map(plan).collect()
}

/// A case of `kind` with sizes and options drawn from `seed`.
pub fn random(kind: Kind, limits: Limits, seed: Seed) -> Case {
    // Consecutive seeds take the searched filter sizes in turn, largest first.
    let kernel = 5 - (seed.0 % 4) as usize;
    let seed = seed.derive("case", kind as u64);
    let mut draw = Draw(seed.stream());
    let batch = match kind {
        Kind::FirstConv => draw.up_to(limits.batch).next_multiple_of(16),
        Kind::ScantDense => draw.up_to(2),
        _ => draw.up_to(limits.batch),
    };
    let [channels, maps, height, width] = [limits.maps, limits.maps, limits.side, limits.side]
        .map(|most| if kind == Kind::LargeConv { most } else { draw.up_to(most) });
    let channels = if kind == Kind::FirstConv { 1 } else { channels };
    let image = Shape { channels, height, width };
    let flat = Shape { channels: maps, height: 1, width: 1 };
    let store = draw.either(Store::Plain, Store::Gated);
    let loss = |loss, shape| {
        Case::Loss(LossCase { loss, shape, batch, store, seed, precision: Precision::F32 })
    };

    let any_window = Window { rows: draw.axis(height), columns: draw.axis(width) };
    let same_window = Window::same(image, kernel, 1);
    let conv = |window: Window| {
        (Layer::Conv { window, maps, weights: WEIGHTS }, image, window.output(image, maps))
    };
    let (layer, input, output) = match kind {
        Kind::CrossEntropy => return loss(Loss::CrossEntropy, flat),
        Kind::Reconstruction => return loss(Loss::Reconstruction, image),
        Kind::LargeConv => conv(same_window),
        Kind::FirstConv | Kind::Conv => conv(draw.either(same_window, any_window)),
        Kind::ConvTranspose => {
            let window = draw.either(same_window, any_window);
            let layer = Layer::ConvTranspose { window, output: image, weights: WEIGHTS };
            (layer, window.output(image, maps), image)
        }
        Kind::Dense | Kind::ScantDense => {
            (Layer::Dense { units: maps, weights: WEIGHTS }, image, flat)
        }
        Kind::Pool => {
            let window = draw.either(Window::same(image, 2, 2), any_window);
            (Layer::MaxPool { window }, image, window.output(image, image.channels))
        }
        Kind::Average => {
            (Layer::AveragePool { window: any_window }, image, any_window.output(image, channels))
        }
        Kind::Centre => (Layer::Centre, image, image),
        Kind::Upsample => {
            let (rows, columns) = (draw.up_to(3), draw.up_to(3));
            let (height, width) = (height.div_ceil(rows), width.div_ceil(columns));
            let layer = Layer::Upsample { rows, columns, output: image };
            (layer, Shape { height, width, ..image }, image)
        }
        Kind::Norm => (Layer::BatchNorm, image, image),
        Kind::Dropout => (Layer::Dropout { rate: draw.0.below(11) as f64 / 10.0 }, image, image),
    };
    let setting =
        Setting { batch, solver: draw.either(ADAM, SGD), seed, precision: Precision::F32 };
    Case::Layer(LayerCase { layer, input, output, setting, relu: draw.either(false, true), store })
}

struct Draw(Random);

impl Draw {
    fn up_to(&mut self, most: usize) -> usize {
        1 + self.0.below(most)
    }

    fn either<T>(&mut self, first: T, second: T) -> T {
        if self.0.below(2) == 0 { first } else { second }
    }

    /// Any size, stride and padding that fit `side` pixels.
    fn axis(&mut self, side: usize) -> Axis {
        let (size, stride) = (self.up_to(5), self.up_to(3));
        let before = self.0.below(size);
        let after = self.0.below(size).max(size.saturating_sub(side + before));
        Axis { size, stride: self.either(1, stride), before, after }
    }
}
