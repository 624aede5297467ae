//! Runs the CUDA kernels on the host, against the reference.

mod host;
mod products;

use std::ops::ControlFlow::Continue;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use safetensors::SafeTensors;
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Block, ConvSpec, Layer, Network, PoolSpec, Window};
use swarmtune_shared::plan::{Plan, Precision, Schedule, Solver};
use swarmtune_shared::random::Seed;

use self::host::Host;
use super::geometry::Geometry;
use super::launches::{self, Fold};
use super::machine::Machine;
use super::maps::{Element, Pack};
use super::memory::Buffer;
use super::product::Convolution;
use super::sums::Table;
use super::{Cuda, start};
use crate::check::cases::{self, Case, Kind, LayerCase, Limits};
use crate::check::trace::{self, Noise};
use crate::check::{self, Depth, disagreement};
use crate::kernels::portable::Portable;
use crate::kernels::{ConvShape, Kernels, Mode, Store};
use crate::node::{Node, Setting};
use crate::samples::Pick;
use crate::trainer::Train;
use crate::training::Training;
use crate::{Device, Error, Samples};

const ADAM: Solver = Solver::Adam { rate: 0.001, schedule: Schedule::Constant };
const IMAGE: Shape = Shape { channels: 3, height: 7, width: 6 };

/// Ends the test if there is no C++ compiler.
macro_rules! host {
    () => {
        match Host::new() {
            Some(host) => host,
            None => return,
        }
    };
}

/// Convolutions of any size, stride and padding.
pub fn random_convolutions(count: u64) -> impl Iterator<Item = Convolution> {
    (0..count).map(|seed| {
        let limits = Limits { batch: 9, side: 12, maps: 100 };
        let Case::Layer(LayerCase {
            layer: Layer::Conv { window, .. },
            input,
            output,
            setting,
            ..
        }) = cases::random(Kind::Conv, limits, Seed(seed))
        else {
            unreachable!("this kind of case is a convolution")
        };
        let shape = ConvShape { input, output, window, transposed: false };
        let element = [Element::F32, Element::Bf16][seed as usize % 2];
        Geometry::new(setting.batch, shape, element).unwrap().convolution
    })
}

/// A plan for each family of networks.
fn plans() -> [Plan; 2] {
    let conv = [(2, 9), (3, 4)].map(|(kernel, maps)| ConvSpec::square(kernel, maps, 0.001));
    let block = Block { conv: conv.into(), pool: vec![PoolSpec::square(2)] };
    [Network::auto_encoder(IMAGE, &block), Network::classifier(IMAGE, 3, &[block])]
        .map(|network| Plan::new(network.unwrap(), ADAM, 4, 6, Seed(2)))
}

#[test]
fn every_kernel_agrees_with_the_reference_on_random_shapes() {
    let mut kernels = Cuda::new(host!());
    for (seeds, limits) in [
        (0..60, Limits { batch: 5, side: 7, maps: 10 }),
        (60..66, Limits { batch: 3, side: 4, maps: 100 }),
        // Enough pixels for sums of several folds.
        (66..70, Limits { batch: 40, side: 24, maps: 3 }),
    ] {
        for case in
            seeds.flat_map(|seed| Kind::ALL.map(|kind| cases::random(kind, limits, Seed(seed))))
        {
            for (case, fuses) in
                [(case.clone(), false), (case.clone(), true), (case.in_bf16(), true)]
            {
                kernels.machine.fuses = fuses;
                assert_eq!(check::failures(&mut kernels, &case), [""; 0]);
            }
        }
    }
}

#[test]
fn what_one_layer_leaves_in_the_scratch_memory_does_not_reach_another() {
    let mut kernels = Cuda::new(host!());
    // While this is held, the layers below share it as those of one network do.
    let scratch = Arc::default();
    kernels.scratch = Arc::downgrade(&scratch);
    for seed in (0..20).map(Seed) {
        for kind in [Kind::Conv, Kind::ConvTranspose, Kind::Dense] {
            let case = cases::random(kind, Limits { batch: 3, side: 7, maps: 10 }, seed);
            assert_eq!(check::failures(&mut kernels, &case), [""; 0]);
        }
    }
}

#[test]
fn whole_networks_pass_the_checks_however_tf32_rounds() {
    /// The 13 bits of an `f32` that TF32 lacks.
    const LOST: u32 = (1 << 13) - 1;
    let cut: fn(f32) -> f32 = |number| f32::from_bits(number.to_bits() & !LOST);
    let nearest = |number: f32| f32::from_bits((number.to_bits() + LOST / 2) & !LOST);
    let [training, _] = plans().map(Case::Training);
    let unrounded = trace::of(&mut Cuda::new(host!()), &training).unwrap();
    for rounding in [cut, nearest] {
        let mut host = host!();
        host.rounding = rounding;
        let mut kernels = Cuda::new(host);
        for depth in [Depth::StartUp, Depth::Thorough] {
            assert_eq!(check::run(&mut kernels, depth).failures, [""; 0]);
        }
        // The checks leave TF32 on for the trials that follow.
        assert!(trace::of(&mut kernels, &training).unwrap() != unrounded);
    }
}

/// If an item read what another writes, the order of the threads would show.
#[test]
fn no_bit_depends_on_the_number_or_order_of_threads() {
    let host = host!();
    let trainings = plans().map(Case::Training);
    for case in cases::all(Depth::StartUp).iter().chain(&trainings) {
        let [forwards, backwards] = [vec![0], (0..97).rev().collect()].map(|threads| {
            let mut host = host.clone();
            host.threads = threads;
            trace::of(&mut Cuda::new(host), case).unwrap()
        });
        assert!(forwards == backwards, "{case}");
    }
}

#[test]
fn rust_and_cpp_agree_on_the_size_of_each_kernels_arguments() {
    let host = host!();
    for &(name, bytes) in launches::ALL {
        assert_eq!(host.size_of(name), bytes, "{name}");
    }
}

#[test]
fn a_kernel_is_stopped_at_the_end_of_a_span() {
    let mut host = host!();
    let [from, mut to] = [8, 2].map(|packs| Buffer::zeros::<Pack>(&mut host, packs).unwrap());
    let from = Table::of_f32(from);
    assert!(host.launch(2, Fold { from: from.read(), to: to.write() }).is_ok());
    assert!(host.launch(3, Fold { from: from.read(), to: to.write() }).is_err());
}

#[test]
fn steps_neither_allocate_nor_copy_and_a_trial_frees_all_its_memory() {
    let host = host!();
    for plan in plans() {
        let noise = Noise::new(IMAGE, 3, 10, plan.seed);
        let [one_step, five_steps] = [1, 5].map(|steps| {
            let mut kernels = Cuda::new(host.clone());
            let mut training = Training::new(&mut kernels, &plan, noise.samples()).unwrap();
            training.run(steps).unwrap();
            assert!(host.allocated.load(Relaxed) > 0);
            drop(training);
            assert_eq!(host.allocated.load(Relaxed), 0);
            kernels.machine.transfers
        });
        assert_eq!(one_step, five_steps);
    }
}

/// Padding is not stored, so this also shows that it stays zero.
#[test]
fn a_restored_training_goes_on_bit_for_bit() {
    let mut kernels = Cuda::new(host!());
    for plan in plans() {
        let noise = Noise::new(IMAGE, 3, 10, plan.seed);
        let mut unbroken = Training::new(&mut kernels, &plan, noise.samples()).unwrap();
        unbroken.run(3).unwrap();
        let checkpoint = unbroken.checkpoint().unwrap();
        let expected = (unbroken.run(3).unwrap(), unbroken.checkpoint().unwrap());
        drop(unbroken);

        let mut restored = Training::new(&mut kernels, &plan, noise.samples()).unwrap();
        restored.restore(&checkpoint).unwrap();
        assert!((restored.run(3).unwrap(), restored.checkpoint().unwrap()) == expected);
    }
}

/// The output of `layer` and a ReLU, for one image of one map with one row.
fn forward(kernels: &mut Cuda<Host>, layer: Layer, values: &[f32], outputs: usize) -> Vec<f32> {
    let [input, output] =
        [values.len(), outputs].map(|width| Shape { channels: 1, height: 1, width });
    let setting = Setting { batch: 1, solver: ADAM, seed: Seed(0), precision: Precision::F32 };
    let case = LayerCase { layer, input, output, setting, relu: true, store: Store::Plain };
    let mut node = Node::new(kernels, setting, 0, case.stage()).unwrap();
    node.relu = true;
    let [mut x, mut y] = [input, output].map(|shape| kernels.maps(1, shape).unwrap());
    kernels.write_maps(&mut x, values).unwrap();
    let feed = kernels.feed(1, 1).unwrap();
    node.forward(kernels, &feed, Mode::Training, &x, &mut y).unwrap();
    kernels.read_maps(&y).unwrap()
}

#[test]
fn nan_passes_through_pooling_and_relu() {
    let input = Shape { channels: 1, height: 1, width: 6 };
    let layer = Layer::MaxPool { window: Window::same(input, 2, 2) };
    let values = [f32::NAN, 1.0, 1.0, f32::NAN, -2.0, -1.0];
    let found = forward(&mut Cuda::new(host!()), layer, &values, 3);
    assert!(found[0].is_nan() && found[1].is_nan() && found[2] == 0.0, "{found:?}");
}

#[test]
fn a_ruined_weight_behind_a_fused_relu_ends_the_training() {
    let ([plan, _], mut kernels) = (plans(), Cuda::new(host!()));
    let noise = Noise::new(IMAGE, 3, 10, plan.seed);
    let mut training = Training::new(&mut kernels, &plan, noise.samples()).unwrap();
    training.run(2).unwrap();
    let mut checkpoint = training.checkpoint().unwrap();
    let (header, tensors) = SafeTensors::read_metadata(&checkpoint).unwrap();
    // The header follows its own length, of 8 bytes.
    let first = 8 + header + tensors.info("0.weight").unwrap().data_offsets.0;
    checkpoint[first..first + 4].copy_from_slice(&f32::NAN.to_le_bytes());
    training.restore(&checkpoint).unwrap();
    assert!(matches!(training.run(2), Err(Error::Diverged { step: 2 })));
}

#[test]
fn batch_norm_keeps_a_small_variance_beside_a_large_mean() {
    // The mean is 10,000 and the variance 1, which is lost in an `f32` of 10,000².
    let values = [9_999.0, 10_001.0].repeat(50);
    let found = forward(&mut Cuda::new(host!()), Layer::BatchNorm, &values, 100);
    assert_eq!(disagreement(&found, &[0.0, 1.0].repeat(50), 1e-4), None);
}

#[test]
fn samples_that_take_several_uploads_arrive_in_order() {
    let shape = Shape { channels: 3, height: 64, width: 64 };
    let noise = Noise::new(shape, 1, 700, Seed(0));
    // A piece holds 342 of these images.
    let picks = [0, 341, 342, 683, 684, 699];
    let mut kernels = Cuda::new(host!());
    let samples = kernels.samples(noise.samples(), 6).unwrap();
    let (mut feed, mut input) = (kernels.feed(6, 1).unwrap(), kernels.maps(6, shape).unwrap());
    kernels.begin_stretch(&mut feed, &[Default::default()], &picks.map(Pick::plain)).unwrap();
    kernels.begin_step(&mut feed, &samples, &mut input).unwrap();
    let pixels = picks.iter().flat_map(|&pick| noise.samples().pixels(pick));
    let expected = Vec::from_iter(pixels.map(|&pixel| f32::from(pixel) / 255.0));
    assert!(kernels.read_maps(&input).unwrap() == expected);
}

#[test]
fn streamed_images_give_the_bits_of_resident_ones_in_less_memory() {
    const COUNT: usize = 20_000;
    let host = host!();
    let network = Network::lenet(Shape { channels: 1, height: 8, width: 8 }, 3, 0.3).unwrap();
    let plan = Plan::new(network, ADAM, 2, 6, Seed(1));
    let noise = Noise::new(plan.network.input(), 3, COUNT, plan.seed);
    let few = Samples { rows: &noise.samples().rows[..5], ..noise.samples() };
    let [resident, streamed] = [usize::MAX, 0].map(|most_resident| {
        let mut kernels = Cuda { most_resident, ..Cuda::new(host.clone()) };
        let mut training = Training::new(&mut kernels, &plan, noise.samples()).unwrap();
        let verdicts = [training.run(4).unwrap(), training.run(2).unwrap()];
        let score = training.score(few, &mut || Continue(())).unwrap();
        ((verdicts, score, training.checkpoint().unwrap()), host.allocated.load(Relaxed))
    });
    assert!(resident.0 == streamed.0);
    // A stretch has at most 1,024 steps, and an image takes 64 bytes and a label of 4.
    assert_eq!(resident.1 - streamed.1, (COUNT - 1024 * 2) * 68);
}

#[test]
fn a_trial_takes_no_more_memory_than_its_plan_says_and_leaves_none() {
    let host = host!();
    let (mut kernels, mut random) = (Cuda::new(host.clone()), Seed(0).stream());
    for round in 0..300 {
        let mut up_to = |most| 1 + random.below(most);
        let image = Shape { channels: up_to(5), height: 15 + up_to(40), width: 15 + up_to(40) };
        let conv = (0..up_to(5)).map(|_| ConvSpec::square(up_to(6), up_to(1 + round / 2), 0.0));
        let block = Block { conv: conv.collect(), pool: vec![PoolSpec::square(2)] };
        let network = match round % 30 {
            0 => Network::classifier(image, 10, &[block]),
            1 => Network::lenet(image, 10, 0.5),
            2 => Network::cifar_quick(image, 10, 0.5),
            _ => Network::auto_encoder(image, &block),
        };
        let precision = [Precision::F32, Precision::Bf16][up_to(2) - 1];
        let plan = Plan { precision, ..Plan::new(network.unwrap(), ADAM, up_to(200), 1, Seed(0)) };
        let noise = Noise::new(image, 10, 1, plan.seed);
        let training = Training::new(&mut kernels, &plan, noise.samples()).unwrap();
        assert!(host.allocated.load(Relaxed) as u64 <= plan.memory(), "{plan:?}");
        drop(training);
        assert_eq!(host.allocated.load(Relaxed), 0);
    }
}

#[test]
fn the_start_up_check_notices_a_recording_that_stays_faulty_and_a_slot_that_differs() {
    let host = host!();
    let failures = |change: fn(&mut Host, &mut Host)| {
        let (mut first, mut second) = (host.clone(), host.clone());
        change(&mut first, &mut second);
        check::repeats::failures(&mut Cuda::new(first), &mut Cuda::new(second)).join("\n")
    };
    assert_eq!(failures(|_, _| ()), "");
    assert_eq!(failures(|first, _| first.spoilt = 2), "");
    assert!(failures(|first, _| first.spoilt = 3).contains("the recording is spoilt"));
    let forgetful = failures(|first, _| first.recall = |work| work[..work.len() - 1].to_vec());
    assert!(forgetful.contains("recorded steps give other bits"), "{forgetful}");
    let coarse = failures(|_, second| second.rounding = |n| f32::from_bits(n.to_bits() & !1));
    assert!(coarse.contains("two slots give other bits"), "{coarse}");
}

#[test]
fn a_batch_beyond_32_bit_indices_is_refused_before_it_is_allocated() {
    let mut kernels = Cuda::new(host!());
    // One channel is padded to 8, so this is 2³¹ values.
    let error = kernels.maps(1 << 8, Shape { channels: 1, height: 1 << 10, width: 1 << 10 }).err();
    assert!(error.unwrap().to_string().contains("use a smaller batch"));
    assert_eq!(kernels.machine.transfers, 0);
}

/// By cuDNN's documented formula.
#[test]
fn a_convolution_has_the_places_of_its_layer() {
    for convolution in random_convolutions(500) {
        let Convolution { filter, covered, places, stride, before, after } = convolution;
        let rows = 1 + (covered.height + before[0] + after[0] - filter.height) / stride[0];
        let columns = 1 + (covered.width + before[1] + after[1] - filter.width) / stride[1];
        assert_eq!((rows, columns), (places.height, places.width), "{convolution:?}");
    }
}

#[test]
fn the_portable_kernels_stand_in_with_a_warning_only_if_the_tuned_ones_fail() {
    let host = host!();
    let sound = || Ok(Cuda::new(host.clone()));
    let wrong = || {
        let mut host = host.clone();
        host.rounding = f32::round;
        Ok(Cuda::new(host))
    };
    let broken = || Err::<Portable, _>(Error::Device("no cuDNN".into()));
    let (portable, gpu) = (|| Ok(Portable::on_cpu()), Device::Cuda(1));

    let (slots, warnings) = start::slots(gpu, 3, sound, broken).unwrap();
    assert_eq!((slots.len(), warnings), (3, vec![]));

    let (slots, warnings) = start::slots(gpu, 2, wrong, portable).unwrap();
    assert_eq!(slots.len(), 2);
    assert!(warnings[0].starts_with("cuda:1 trains on the portable kernels"), "{warnings:?}");
    assert!(warnings[0].contains("convolution"), "{warnings:?}");

    let (_, warnings) = start::slots(gpu, 1, broken, portable).unwrap();
    assert!(warnings[0].ends_with("no cuDNN"), "{warnings:?}");

    let message = start::slots(gpu, 1, wrong, broken).err().unwrap().to_string();
    assert!(message.contains("convolution") && message.contains("portable kernels: "), "{message}");
}
