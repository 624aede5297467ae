//! Frozen layers, kept features, adopted filters, noise and augmentation.

use std::collections::HashMap;
use std::ops::ControlFlow::Continue;

use swarmtune_shared::network::{Block, Network};
use swarmtune_shared::plan::{Augmentation, Plan};

use super::trainer::{finish, noise, slot, small_classifier};
use super::{block, edited, square};
use crate::check::trace::arrays;
use crate::samples::Order;
use crate::{Error, Trainer};

/// The first block takes enough arithmetic for its features to be kept.
fn blocks() -> [Block; 2] {
    [block(&[(3, 12), (3, 12)], 0.001), block(&[(2, 5)], 0.001)]
}

fn plan(network: Result<Network, impl std::fmt::Debug>, steps: u64) -> Plan {
    Plan { network: network.unwrap(), ..small_classifier(steps) }
}

fn second_block(noise: f64, steps: u64) -> Plan {
    plan(Network::auto_encoder_on(square(1, 7), &blocks()[..1], &blocks()[1..], noise), steps)
}

fn weights(trainer: &mut Trainer) -> HashMap<String, Vec<f32>> {
    arrays(&trainer.weights().unwrap()).unwrap().into_iter().collect()
}

/// The weights of a trained auto-encoder of the first block.
fn first_block() -> Vec<u8> {
    let (plan, mut slot) = (plan(Network::auto_encoder(square(1, 7), &blocks()[0]), 1), slot(1));
    let noise = noise(&plan, 9);
    let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
    trainer.advance().unwrap();
    trainer.weights().unwrap()
}

#[test]
fn frozen_layers_keep_the_filters_that_they_adopt_while_the_others_learn() {
    let (plan, given, mut slot) = (second_block(0.0, 1), first_block(), slot(1));
    let noise = noise(&plan, 9);
    let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
    let before = weights(&mut trainer);
    trainer.adopt(&given).unwrap();
    trainer.advance().unwrap();
    let (after, given) =
        (weights(&mut trainer), HashMap::<_, _>::from_iter(arrays(&given).unwrap()));
    for name in ["0.weight", "0.bias", "2.weight", "2.bias"] {
        assert!(after[name] == given[name] && after[name] != before[name], "{name}");
    }
    assert_ne!(after["5.weight"], before["5.weight"]);
}

#[test]
fn a_classifier_adopts_every_convolution_and_refuses_another_encoders() {
    let (given, mut slot) = (first_block(), slot(1));
    let classifier = |blocks: &[Block]| plan(Network::classifier(square(1, 7), 3, blocks), 1);
    let noise = noise(&classifier(&blocks()), 9);
    let mut trainer = slot.trainer(&classifier(&blocks()[..1]), noise.samples()).unwrap();
    trainer.adopt(&given).unwrap();
    let (found, filters) =
        (weights(&mut trainer), HashMap::<_, _>::from_iter(arrays(&given).unwrap()));
    // Batch normalisation stands between the two, and starts afresh.
    assert!(found["0.weight"] == filters["0.weight"] && found["3.weight"] == filters["2.weight"]);
    assert_eq!(found["1.weight"], [1.0; 12]);
    drop(trainer);
    let mut other = slot.trainer(&classifier(&blocks()[1..]), noise.samples()).unwrap();
    assert!(matches!(other.adopt(&given), Err(Error::Checkpoint(_))));
}

#[test]
fn a_second_block_reconstructs_the_first_ones_clean_features() {
    // Every feature is 2 and every output 0.5, over 12 maps of 4×4, whatever the noise masks.
    let (plan, mut slot) = (second_block(0.5, 1), slot(1));
    let noise = noise(&plan, 9);
    let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
    let constant = edited(&trainer.checkpoint().unwrap(), |name, _, values| {
        values.fill(HashMap::from([("2.bias", 2.0), ("10.bias", 0.5)]).remove(name).unwrap_or(0.0));
    });
    trainer.restore(&constant).unwrap();
    let expected = 1.5 * 1.5 * 12.0 * 16.0;
    assert_eq!(trainer.outputs(noise.samples()).unwrap(), [0.5; 9 * 12 * 16]);
    assert_eq!(trainer.score(noise.samples(), &mut || Continue(())).unwrap().loss, expected);
    assert_eq!(trainer.advance_until(1).unwrap(), [expected]);
}

#[test]
fn kept_features_and_augmentation_survive_a_restore_bit_for_bit() {
    let augmentation = Some(Augmentation { shift: 2, flip: true });
    let (stack, augmented) = (second_block(0.2, 12), Plan { augmentation, ..small_classifier(12) });
    assert_eq!(stack.kept_features(17), 17 * 12 * 16 * 4);
    assert_eq!(Plan { steps: u64::MAX, ..stack.clone() }.kept_features(2_000_000), 0);
    for plan in [stack, augmented] {
        let (noise, mut slot) = (noise(&plan, 17), slot(1));
        let unbroken = finish(slot.trainer(&plan, noise.samples()).unwrap());
        // A trainer that lives for one step computes every feature afresh.
        let mut checkpoint = slot.trainer(&plan, noise.samples()).unwrap().checkpoint().unwrap();
        for _ in 0..plan.steps {
            let mut trainer = slot.trainer(&plan, noise.samples()).unwrap();
            trainer.restore(&checkpoint).unwrap();
            trainer.advance().unwrap();
            checkpoint = trainer.checkpoint().unwrap();
        }
        assert!(checkpoint == unbroken);
    }
}

#[test]
fn augmentation_draws_every_shift_and_flips_only_when_asked() {
    for flip in [false, true] {
        let plan =
            Plan { augmentation: Some(Augmentation { shift: 1, flip }), ..small_classifier(1) };
        let (mut order, mut plain) = (Order::new(plan.seed, 10), Order::new(plan.seed, 10));
        let mut seen = std::collections::BTreeSet::new();
        for step in 0..60 {
            let same = small_classifier(1);
            for (pick, plain) in order.batch(&plan, step).zip(plain.batch(&same, step)) {
                assert!(pick.sample == plain.sample && pick.offset.iter().all(|by| by.abs() <= 1));
                seen.insert((pick.offset, pick.flip));
            }
        }
        assert_eq!(seen.len(), if flip { 18 } else { 9 });
    }
}
