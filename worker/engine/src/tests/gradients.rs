//! The gradients of whole networks equal the slopes of their losses.

use std::collections::HashMap;

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{
    Axis, Init, Layer, Loss, Network, PoolSpec, Size, Weights, Window,
};
use swarmtune_shared::plan::{Plan, Schedule, Solver};
use swarmtune_shared::random::Seed;

use super::{Body, block, edited, on_all_kernels, square};
use crate::check::trace::{Noise, arrays};
use crate::kernels::Kernels;
use crate::trainer::Train;
use crate::training::Training;

/// The length of a move through weight space. A longer one crosses too many of the kinks of ReLU
/// and pooling, and a shorter one is lost in f32's rounding.
const MOVE: f32 = 5e-4;

#[derive(Clone, Copy)]
struct SlopesMatch<'a>(&'a Network);

impl Body for SlopesMatch<'_> {
    fn run<K: Kernels>(self, mut kernels: K, kernels_name: &str) {
        // After one step of this solver, a weight's moment is its gradient, and a bias's is double.
        let schedule = Schedule::Constant;
        let solver = Solver::Sgd { rate: 1.0, momentum: 0.0, weight_decay: 0.0, schedule };
        let plan = Plan::new(self.0.clone(), solver, 3, 1, Seed(5));
        let noise = Noise::new(self.0.input(), self.0.output().channels, plan.batch, plan.seed);
        let mut training = Training::new(&mut kernels, &plan, noise.samples()).unwrap();

        // Zero biases would put every dead window exactly on the next ReLU's kink.
        let mut random = plan.seed.stream();
        let mut start = training.checkpoint().unwrap();
        for (name, _) in arrays(&start).unwrap().iter().filter(|array| array.0.ends_with("bias")) {
            start = edited(&start, |other, _, values| {
                if other == name {
                    values.fill_with(|| random.between(-0.1, 0.1) as f32);
                }
            });
        }
        let mut step_from = |checkpoint: &[u8]| {
            training.restore(checkpoint).unwrap();
            let losses = training.run(1).unwrap().into_iter().map(|v| f64::from(v.loss));
            (losses.sum::<f64>() / plan.batch as f64, training.checkpoint().unwrap())
        };
        let (loss, after) = step_from(&start);
        let after: HashMap<_, _> = arrays(&after).unwrap().into_iter().collect();

        let mut names = Vec::from_iter(after.keys().filter_map(|n| n.strip_suffix(".moment0")));
        names.sort_unstable();
        assert!(names.len() >= 4);
        for name in names {
            let boost = if name.ends_with("bias") { 2.0 } else { 1.0 };
            let gradient = &after[&format!("{name}.moment0")];
            // Uphill by random amounts, so that the slope is steep and every weight has its say.
            let direction = gradient.iter().map(|g| g.signum() * random.unit() as f32);
            let direction = Vec::from_iter(direction);
            let length = direction.iter().map(|d| d * d).sum::<f32>().sqrt();
            let along = gradient.iter().zip(&direction).map(|(g, d)| g / boost * d / length);
            let claimed = f64::from(along.sum::<f32>());

            let [above, below] = [MOVE, -MOVE].map(|distance| {
                let moved = edited(&start, |other, _, values| {
                    for (value, d) in values.iter_mut().zip(&direction).filter(|_| other == name) {
                        *value += distance * d / length;
                    }
                });
                step_from(&moved).0
            });
            let slope = (above - below) / f64::from(2.0 * MOVE);
            let rounding = 2.0 * loss * f64::from(f32::EPSILON / MOVE);
            assert!(
                (slope - claimed).abs() <= 0.01 * claimed + rounding,
                "{kernels_name}: along `{name}` the gradient gives {claimed}, the loss {slope}"
            );
        }
    }
}

#[test]
fn lenet_with_dropout() {
    on_all_kernels(SlopesMatch(&Network::lenet(square(1, 11), 4, 0.4).unwrap()));
}

#[test]
fn an_auto_encoder_with_even_filters_on_odd_images() {
    let input = Shape { channels: 2, height: 7, width: 5 };
    let network = Network::auto_encoder(input, &block(&[(2, 14), (4, 15)], 0.0));
    on_all_kernels(SlopesMatch(&network.unwrap()));
}

#[test]
fn a_classifier_of_two_blocks() {
    let blocks = [block(&[(3, 5), (2, 4)], 0.0), block(&[(5, 3)], 0.0)];
    on_all_kernels(SlopesMatch(&Network::classifier(square(2, 7), 3, &blocks).unwrap()));
}

#[test]
fn a_denoising_stack_with_oblong_filters_and_strides() {
    let (input, oblong) =
        (Shape { channels: 2, height: 11, width: 9 }, |width, height| Size { width, height });
    let mut blocks = [block(&[(3, 9)], 0.0), block(&[(2, 8)], 0.0)];
    (blocks[0].conv[0].kernel, blocks[0].conv[0].stride) = (oblong(4, 2), oblong(1, 2));
    blocks[1].pool[0] = PoolSpec { size: oblong(3, 2), stride: oblong(2, 1) };
    on_all_kernels(SlopesMatch(&Network::auto_encoder_on(input, &[], &blocks, 0.2).unwrap()));
}

#[test]
fn strides_overlapping_pools_and_relu_after_every_kind_of_layer() {
    let input = Shape { channels: 2, height: 9, width: 6 };
    let maps = Shape { channels: 4, height: 5, width: 6 };
    let window = Window { rows: Axis::same(9, 3, 2), columns: Axis::same(6, 2, 1) };
    let weights = Weights { init: Init::FanIn, l2: 0.0 };
    let layers = vec![
        Layer::Relu,
        Layer::Conv { window, maps: maps.channels, weights },
        Layer::MaxPool { window: Window::same(maps, 3, 2) },
        Layer::Relu,
        Layer::BatchNorm,
        Layer::Upsample { rows: 2, columns: 2, output: maps },
        Layer::Relu,
        Layer::Dropout { rate: 0.2 },
        Layer::Relu,
        Layer::ConvTranspose { window, output: input, weights },
        Layer::Relu,
    ];
    on_all_kernels(SlopesMatch(&Network::new(input, layers, Loss::Reconstruction).unwrap()));
}
