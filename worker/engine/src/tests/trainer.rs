//! What callers may rely on, through the public interface.

use std::collections::HashMap;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use swarmtune_shared::images::Images;
use swarmtune_shared::network::Network;
use swarmtune_shared::plan::{Plan, Precision, Schedule, Solver};
use swarmtune_shared::random::Seed;

use super::{block, edited, square};
use crate::check::trace::{Noise, arrays};
use crate::kernels::portable::Portable;
use crate::{Device, Error, Samples, Slot, Trainer, open, open_pooled};

const ADAM: Solver = Solver::Adam { rate: 0.001, schedule: Schedule::Cosine };

fn sgd(rate: f64) -> Solver {
    Solver::Sgd { rate, momentum: 0.9, weight_decay: 0.0005, schedule: Schedule::Inverse }
}

pub fn slot(threads: usize) -> Slot {
    open(Device::Cpu, 1, threads).unwrap().slots.remove(0)
}

pub fn small_classifier(steps: u64) -> Plan {
    let network = Network::classifier(square(1, 8), 4, &[block(&[(3, 6)], 0.001)]).unwrap();
    Plan::new(network, ADAM, 7, steps, Seed(3))
}

pub fn noise(plan: &Plan, count: usize) -> Noise {
    Noise::new(plan.network.input(), plan.network.output().channels, count, Seed(9))
}

pub fn finish(mut trainer: Trainer) -> Vec<u8> {
    while !trainer.is_done() {
        trainer.advance().unwrap();
    }
    trainer.checkpoint().unwrap()
}

#[test]
fn threads_change_no_bit() {
    let (input, blocks) = (square(3, 20), [block(&[(3, 24), (4, 20)], 0.001)]);
    let networks = [
        Network::lenet(square(1, 28), 10, 0.5),
        Network::auto_encoder(input, &blocks[0]),
        Network::classifier(input, 10, &blocks),
    ];
    let mut slots = [1, 2, 5].map(slot);
    for network in networks {
        let plan = Plan::new(network.unwrap(), ADAM, 70, 3, Seed(1));
        let noise = noise(&plan, 100);
        for precision in [Precision::F32, Precision::Bf16] {
            let plan = Plan { precision, ..plan.clone() };
            let [one, others @ ..] =
                slots.each_mut().map(|slot| finish(slot.trainer(&plan, noise.samples()).unwrap()));
            assert!(others.iter().all(|other| *other == one));
        }
    }
}

#[test]
fn cores_that_come_and_go_change_no_bit() {
    let plan = Plan::new(Network::lenet(square(1, 16), 10, 0.5).unwrap(), ADAM, 32, 300, Seed(1));
    let (noise, neighbour) = (noise(&plan, 100), small_classifier(2));
    let alone = finish(slot(1).trainer(&plan, noise.samples()).unwrap());

    let [mut own, mut other] = open_pooled(2, 3).unwrap().slots.try_into().ok().unwrap();
    std::thread::scope(|scope| {
        let trial = scope.spawn(|| finish(own.trainer(&plan, noise.samples()).unwrap()));
        let noise = self::noise(&neighbour, 17);
        while !trial.is_finished() {
            finish(other.trainer(&neighbour, noise.samples()).unwrap());
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(trial.join().unwrap() == alone);
    });
}

#[test]
fn a_training_in_bf16_stays_close_to_one_in_f32() {
    let (input, blocks, mut slot) = (square(3, 12), [block(&[(3, 24), (2, 21)], 0.001)], slot(1));
    let networks = [
        Network::cifar_quick(input, 10, 0.5),
        Network::lenet(square(1, 28), 10, 0.5),
        Network::auto_encoder(input, &blocks[0]),
        Network::classifier(input, 10, &blocks),
    ];
    for network in networks {
        let plan = Plan::new(network.unwrap(), sgd(0.001), 70, 3, Seed(1));
        let noise = noise(&plan, 100);
        let [first, exact, rounded] =
            [(0, Precision::F32), (3, Precision::F32), (3, Precision::Bf16)].map(
                |(steps, precision)| {
                    let plan = Plan { steps, precision, ..plan.clone() };
                    arrays(&finish(slot.trainer(&plan, noise.samples()).unwrap())).unwrap()
                },
            );
        let distance =
            |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>();
        for ((first, (name, exact)), rounded) in first.iter().zip(&exact).zip(&rounded) {
            // Rounding flips some ReLUs and winners. A wrong gradient would miss by its whole size.
            let (moved, missed) = (distance(&first.1, exact), distance(&rounded.1, exact));
            assert!(
                !name.ends_with("weight") || missed < 0.2 * moved,
                "{name}: {missed} of {moved}"
            );
        }
    }
}

#[test]
fn a_training_restored_after_every_step_equals_an_unbroken_one() {
    for solver in [ADAM, sgd(0.01)] {
        let plan = Plan { solver, ..small_classifier(9) };
        let (noise, mut slot) = (noise(&plan, 17), slot(1));
        let unbroken = finish(slot.trainer(&plan, noise.samples()).unwrap());

        let mut checkpoint = slot.trainer(&plan, noise.samples()).unwrap().checkpoint().unwrap();
        for step in 0..plan.steps {
            let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
            trainer.restore(&checkpoint).unwrap();
            assert_eq!(trainer.step(), step);
            // Scoring must leave no trace either, whether or not it gets to its end.
            trainer.score(noise.samples(), &mut || Continue(())).unwrap();
            let stopped = trainer.score(noise.samples(), &mut || Break(()));
            assert!(matches!(stopped, Err(Error::Stopped)));
            trainer.advance().unwrap();
            checkpoint = trainer.checkpoint().unwrap();
        }
        assert!(checkpoint == unbroken);
    }
}

#[test]
fn the_seed_decides_the_training() {
    let (noise, mut slot) = (noise(&small_classifier(3), 17), slot(1));
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let plan = Plan { seed: Seed(seed), ..small_classifier(3) };
        finish(slot.trainer(&plan, noise.samples()).unwrap())
    });
    assert!(first == again && first != other);
}

#[test]
fn a_checkpoint_passes_between_kernels_unchanged() {
    let plan = small_classifier(4);
    let noise = noise(&plan, 17);
    let checkpoint = finish(slot(1).trainer(&plan, noise.samples()).unwrap());
    let mut portable = Slot::new(Portable::on_cpu());
    let mut trainer = portable.trainer(&plan, noise.samples()).unwrap();
    trainer.restore(&checkpoint).unwrap();
    assert!(trainer.is_done() && trainer.checkpoint().unwrap() == checkpoint);
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused_and_changes_nothing() {
    let plan = small_classifier(4);
    let (noise, mut slot) = (noise(&plan, 17), slot(1));
    let wider = Network::classifier(square(1, 8), 5, &[block(&[(3, 6)], 0.001)]).unwrap();
    let strangers = [
        small_classifier(5),
        Plan { solver: sgd(0.01), ..plan.clone() },
        Plan { network: wider, ..plan.clone() },
    ];
    let mut misfits =
        strangers.map(|plan| finish(slot.trainer(&plan, noise.samples()).unwrap())).to_vec();

    let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
    let before = trainer.checkpoint().unwrap();
    misfits.extend([Vec::new(), before[..before.len() - 1].to_vec(), trainer.weights().unwrap()]);
    for misfit in misfits {
        assert!(matches!(trainer.restore(&misfit), Err(Error::Checkpoint(_))));
        assert!(trainer.checkpoint().unwrap() == before);
    }
}

#[test]
fn a_score_counts_each_image_once() {
    // With all else zero, the outputs are the last biases: a chance of ½ for class 2, and ⅙ for others.
    let plan = Plan { batch: 3, ..small_classifier(1) };
    let (noise, mut slot) = (noise(&plan, 3100), slot(1));
    let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
    let constant = edited(&trainer.checkpoint().unwrap(), |name, _, values| {
        values.fill(0.0);
        if name == "7.bias" {
            values[2] = 3.0_f32.ln();
        }
    });
    trainer.restore(&constant).unwrap();

    // The second count needs more than one stretch.
    for count in [7, 3100] {
        let samples = Samples { rows: &noise.samples().rows[..count], ..noise.samples() };
        let twos = (0..count as u32).filter(|&pick| samples.label(pick) == 2).count();
        let share = twos as f64 / count as f64;
        let mut batches = 0;
        let mut count_batch = || {
            batches += 1;
            Continue(())
        };
        let score = trainer.score(samples, &mut count_batch).unwrap();
        assert_eq!((score.accuracy(), batches), (Some(share), count.div_ceil(3)));
        assert!((score.loss - share * 2.0_f64.ln() - (1.0 - share) * 6.0_f64.ln()).abs() < 1e-6);
    }
}

#[test]
fn an_auto_encoder_learns_without_labels() {
    let network = Network::auto_encoder(square(1, 8), &block(&[(3, 8)], 0.0)).unwrap();
    let solver = Solver::Adam { rate: 0.01, schedule: Schedule::Cosine };
    let plan = Plan::new(network, solver, 16, 200, Seed(1));
    let greys = Vec::from_iter((0..=255).flat_map(|grey| [grey; 64]));
    let images = Images { shape: square(1, 8), pixels: &greys, labels: &[] };
    let (rows, mut slot) = (Vec::from_iter(0..256), slot(1));
    let samples = Samples::new(images, &rows);
    let mut trainer = slot.trainer(&plan, samples).unwrap();
    while !trainer.is_done() {
        trainer.advance().unwrap();
    }
    let score = trainer.score(samples, &mut || Continue(())).unwrap();
    // Plain greys pass through pooling unharmed. The best constant would miss them by 64/12.
    assert!(score.loss < 0.05 * 64.0 / 12.0 && score.accuracy().is_none(), "{score:?}");
}

#[test]
fn first_weights_fill_their_range() {
    let (input, mut slot) = (square(1, 16), slot(1));
    let lenet = Network::lenet(input, 10, 0.5).unwrap();
    let classifier = Network::classifier(input, 10, &[block(&[(3, 20), (4, 30)], 0.0)]).unwrap();
    let squared_bounds = [
        (&lenet, "2", 3.0 / 180.0),
        (&lenet, "4", 3.0 / 450.0),
        (&classifier, "3", 6.0 / (16.0 * (20.0 + 30.0))),
        (&classifier, "7", 6.0 / (30.0 * 64.0 + 512.0_f32)),
    ];
    for (network, layer, squared_bound) in squared_bounds {
        let plan = Plan { network: network.clone(), ..small_classifier(1) };
        let noise = noise(&plan, 1);
        let weights = slot.trainer(&plan, noise.samples()).unwrap().weights().unwrap();
        let weights: HashMap<_, _> = arrays(&weights).unwrap().into_iter().collect();
        for sign in [1.0, -1.0] {
            let shares =
                weights[&format!("{layer}.weight")].iter().map(|w| sign * w / squared_bound.sqrt());
            assert!((0.99..1.0001).contains(&shares.fold(0.0, f32::max)), "layer {layer}");
        }
        assert!(weights[&format!("{layer}.bias")].iter().all(|&bias| bias == 0.0));
    }
}

#[test]
fn divergence_is_reported_at_the_same_step_however_stretches_fall() {
    let network = Network::lenet(square(1, 16), 10, 0.0).unwrap();
    let plan = Plan::new(network, sgd(1e4), 4, 500, Seed(1));
    let (noise, mut slot) = (noise(&plan, 17), slot(1));
    let mut failure = |steps| {
        let mut trainer = slot.trainer(&Plan { steps, ..plan.clone() }, noise.samples()).unwrap();
        (0..steps).try_for_each(|_| trainer.advance()).err()
    };
    let Some(Error::Diverged { step }) = failure(plan.steps) else { panic!("it did not diverge") };
    assert!(failure(step).is_none());
    assert!(matches!(failure(step + 1), Some(Error::Diverged { step: again }) if again == step));
}

#[test]
fn a_nan_weight_is_not_hidden_by_relu_or_pooling() {
    let plan = small_classifier(2);
    let (noise, mut slot) = (noise(&plan, 17), slot(1));
    let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
    let poisoned = edited(&trainer.checkpoint().unwrap(), |name, _, values| {
        if name == "0.weight" {
            values[4] = f32::NAN;
        }
    });
    trainer.restore(&poisoned).unwrap();
    assert!(matches!(
        trainer.score(noise.samples(), &mut || Continue(())),
        Err(Error::Diverged { step: 0 })
    ));
    assert!(matches!(trainer.advance(), Err(Error::Diverged { step: 0 })));
}

#[test]
fn images_that_do_not_fit_the_plan_are_refused() {
    let plan = small_classifier(1);
    let (noise, mut slot) = (noise(&plan, 3), slot(1));
    let good @ Samples { images, .. } = noise.samples();
    let misfits = [
        (Samples { rows: &[], ..good }, "there are none"),
        (Samples { rows: &[3], ..good }, "image 3 is beyond the 3"),
        (Samples { images: Images { labels: &[0, 4, 0], ..images }, ..good }, "no label below 4"),
        (Samples { images: Images { shape: square(1, 4), ..images }, ..good }, "reads 8×8×1"),
    ];
    for (samples, reason) in misfits {
        assert!(slot.trainer(&plan, samples).err().unwrap().to_string().contains(reason));
        let score = slot.trainer(&plan, good).unwrap().score(samples, &mut || Continue(()));
        assert!(score.unwrap_err().to_string().contains(reason));
    }
    assert!(slot.trainer(&Plan { batch: 0, ..plan }, good).is_err());
}
