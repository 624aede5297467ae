//! A few solver steps from fixed weights give what PyTorch gives in f64.
//! `benches/step/solver_steps.py` writes `pytorch.json`, and has the same formulas for the start.

use std::collections::HashMap;
use std::ops::ControlFlow::Continue;

use swarmtune_shared::images::Images;
use swarmtune_shared::network::{Layer, Network};
use swarmtune_shared::plan::{Plan, Schedule, Solver};
use swarmtune_shared::random::Seed;

use super::{Body, block, edited, on_all_kernels, square};
use crate::check::trace::arrays;
use crate::kernels::Kernels;
use crate::{Samples, Slot};

const IMAGES: usize = 5;
const STEPS: u64 = 4;
const L2: f64 = 0.01;
const KEPT: usize = 24;
const BLOCK: &[(usize, usize)] = &[(2, 4), (3, 5)];
const SGD: Solver =
    Solver::Sgd { rate: 0.02, momentum: 0.9, weight_decay: 0.05, schedule: Schedule::Inverse };

fn pattern(count: usize, salt: usize) -> impl Iterator<Item = u8> {
    (salt..salt + count).map(|index| ((index * index * 31 + index * 17) % 65521 % 251) as u8)
}

#[derive(Clone, Copy)]
struct Matches<'a> {
    key: &'a str,
    network: &'a Network,
    solver: Solver,
}

impl Body for Matches<'_> {
    fn run<K: Kernels>(self, kernels: K, kernels_name: &str) {
        let Matches { key, network, solver } = self;
        let fixture: HashMap<String, HashMap<String, Vec<f32>>> =
            serde_json::from_str(include_str!("pytorch.json")).unwrap();
        let shape = network.input();
        let pixels = Vec::from_iter(pattern(IMAGES * shape.values(), 0));
        let labels = Vec::from_iter(pattern(IMAGES, 1).map(|label| u16::from(label % 10)));
        let rows = Vec::from_iter(0..IMAGES as u32);
        let images = Images { shape, pixels: &pixels, labels: &labels };
        let samples = Samples::new(images, &rows);

        let plan = Plan::new(network.clone(), solver, IMAGES, STEPS, Seed(0));
        let mut slot = Slot::new(kernels);
        let mut trainer = slot.trainer(&plan, samples).unwrap();
        let start = edited(&trainer.checkpoint().unwrap(), |name, dimensions, values| {
            if let Some((layer, "weight" | "bias")) = name.split_once('.') {
                let scale = ((values.len() / dimensions[0]) as f32).sqrt();
                let numbers =
                    pattern(values.len(), 100 * layer.parse::<usize>().unwrap() + name.len());
                for (value, number) in values.iter_mut().zip(numbers) {
                    *value = (f32::from(number) / 125.0 - 1.0) / scale;
                }
            }
        });
        trainer.restore(&start).unwrap();
        let before = arrays(&trainer.weights().unwrap()).unwrap();
        while !trainer.is_done() {
            trainer.advance().unwrap();
        }

        let loss = trainer.score(samples, &mut || Continue(())).unwrap().loss as f32;
        let mut found = HashMap::from([("loss".to_owned(), vec![loss])]);
        let after = arrays(&trainer.weights().unwrap()).unwrap();
        for ((name, before), (_, after)) in before.into_iter().zip(after) {
            let changes = after.iter().zip(&before).map(|(after, before)| after - before);
            found.insert(name, changes.step_by((before.len() / KEPT) | 1).collect());
        }
        assert_eq!(found.len(), fixture[key].len());
        for (name, expected) in &fixture[key] {
            // A change is the difference of two f32 weights of up to 1, hence the second term.
            let largest = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
            let close =
                |(found, expected): (&f32, &f32)| (found - expected).abs() <= 1e-4 * largest + 2e-7;
            assert!(
                found[name].len() == expected.len() && found[name].iter().zip(expected).all(close),
                "{kernels_name}: `{name}` is {:?}, and in PyTorch {expected:?}",
                found[name]
            );
        }
    }
}

#[test]
fn an_auto_encoder_with_adam_l2_and_a_cosine() {
    let network = &Network::auto_encoder(square(2, 7), &block(BLOCK, L2)).unwrap();
    let solver = Solver::Adam { rate: 0.01, schedule: Schedule::Cosine };
    on_all_kernels(Matches { key: "auto_encoder", network, solver });
}

#[test]
fn a_classifier_with_batch_norm() {
    let dropping = Network::classifier(square(2, 7), 10, &[block(BLOCK, L2)]).unwrap();
    let layers = dropping.stages().map(|stage| match stage.layer {
        Layer::Dropout { .. } => Layer::Dropout { rate: 0.0 },
        other => other.clone(),
    });
    let network = &Network::new(dropping.input(), layers.collect(), dropping.loss()).unwrap();
    on_all_kernels(Matches { key: "classifier", network, solver: SGD });
}

#[test]
fn lenet_with_caffes_solver() {
    let network = &Network::lenet(square(1, 16), 10, 0.0).unwrap();
    on_all_kernels(Matches { key: "lenet", network, solver: SGD });
}

/// Sides of 22, 11 and 5 meet pooling both with and without a partial last window.
#[test]
fn cifar_quick_with_its_mean_image_and_average_pooling() {
    let network = &Network::cifar_quick(square(3, 22), 10, 0.0).unwrap();
    let schedule = Schedule::Inverse;
    let solver = Solver::Sgd { rate: 0.0002, momentum: 0.9, weight_decay: 0.05, schedule };
    on_all_kernels(Matches { key: "cifar_quick", network, solver });
}
