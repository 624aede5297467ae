//! Runs a case on one set of kernels, and keeps everything that it computed.

use safetensors::SafeTensors;
use swarmtune_shared::images::{Images, Shape};
use swarmtune_shared::network::Loss;
use swarmtune_shared::plan::Plan;
use swarmtune_shared::random::{Random, Seed};

use super::cases::{Case, LayerCase, LossCase};
use crate::error::Result;
use crate::kernels::{Kernels, Mode, Part, Verdict};
use crate::node::Node;
use crate::samples::Pick;
use crate::solver::Cue;
use crate::trainer::Train;
use crate::training::Training;
use crate::{Samples, snapshot};

/// A name and its numbers.
pub type Array = (String, Vec<f32>);

const CUE: Cue = Cue { rate: 0.125, correction: 1.5, key: 0x5eed };

/// What `kernels` compute for `case`.
pub fn of<K: Kernels>(kernels: &mut K, case: &Case) -> Result<Vec<Array>> {
    kernels.set_precision(case.precision());
    match case {
        Case::Layer(case) => layer(kernels, case),
        Case::Loss(case) => loss(kernels, case),
        Case::Training(plan) => training(kernels, plan),
    }
}

/// Random images and labels.
pub struct Noise {
    shape: Shape,
    pixels: Vec<u8>,
    labels: Vec<u16>,
    rows: Vec<u32>,
}

impl Noise {
    pub fn new(shape: Shape, classes: usize, count: usize, seed: Seed) -> Noise {
        let mut random = seed.derive("noise", 0).stream();
        Noise {
            shape,
            pixels: (0..count * shape.values()).map(|_| random.below(256) as u8).collect(),
            labels: (0..count).map(|_| random.below(classes) as u16).collect(),
            // Backwards, so that a pick cannot pass for a row.
            rows: (0..count as u32).rev().collect(),
        }
    }

    pub fn samples(&self) -> Samples<'_> {
        let images = Images { shape: self.shape, pixels: &self.pixels, labels: &self.labels };
        Samples::new(images, &self.rows)
    }
}

/// Eighths from −1 to 1. They are exact in TF32, and they put ties in pooling windows and exact
/// zeros before a ReLU.
fn eighths(random: &mut Random, count: usize) -> Vec<f32> {
    (0..count).map(|_| random.below(17) as f32 / 8.0 - 1.0).collect()
}

fn layer<K: Kernels>(kernels: &mut K, case: &LayerCase) -> Result<Vec<Array>> {
    let (batch, random) = (case.setting.batch, &mut case.setting.seed.stream());
    let mut node = Node::new(kernels, case.setting, 0, case.stage())?;
    node.relu = case.relu;
    for array in node.arrays() {
        for (name, part) in array.parts() {
            let mut values = eighths(random, array.dimensions.iter().product());
            if part == Part::Moment(1) || name.ends_with("running_var") {
                // Variances are positive, and large ones keep Adam's step well conditioned.
                values.iter_mut().for_each(|value| *value += 4.0);
            }
            kernels.write(array.param, part, &values)?;
        }
    }
    let mut feed = kernels.feed(batch, 1)?;
    kernels.begin_stretch(&mut feed, &[CUE], &vec![Pick::default(); batch])?;
    let (mut x, mut y) = (kernels.maps(batch, case.input)?, kernels.maps(batch, case.output)?);
    kernels.write_maps(&mut x, &eighths(random, batch * case.input.values()))?;

    let mut trace = Vec::new();
    for (mode, name) in [(Mode::Inference, "the inferred output"), (Mode::Training, "the output")] {
        node.forward(kernels, &feed, mode, &x, &mut y)?;
        trace.push((name.to_owned(), kernels.read_maps(&y)?));
    }
    kernels.write_maps(&mut y, &eighths(random, batch * case.output.values()))?;
    node.backward(kernels, &feed, &y, &mut x, Some(case.store))?;
    kernels.end_step(&mut feed)?;
    trace.push(("the input's gradient".to_owned(), kernels.read_maps(&x)?));
    for array in node.arrays() {
        for (name, part) in array.parts() {
            trace.push((format!("`{name}`"), kernels.read(array.param, part)?));
        }
    }
    Ok(trace)
}

fn loss<K: Kernels>(kernels: &mut K, case: &LossCase) -> Result<Vec<Array>> {
    const STEPS: usize = 2;
    let LossCase { loss, shape, batch, store, seed, .. } = *case;
    let (noise, random) = (Noise::new(shape, shape.channels, batch, seed), &mut seed.stream());
    let mut samples = kernels.samples(noise.samples(), STEPS * batch)?;
    let mut picks = Vec::from_iter((0..STEPS * batch).map(|_| Pick {
        sample: random.below(batch) as u32,
        offset: [(); 2].map(|()| random.below(5) as i32 - 2),
        flip: random.below(2) == 1,
    }));
    let mut feed = kernels.feed(batch, STEPS)?;
    let (mut input, mut output) = (kernels.maps(batch, shape)?, kernels.maps(batch, shape)?);

    let mut trace = Vec::new();
    kernels.stage(&mut samples, &mut picks)?;
    kernels.begin_stretch(&mut feed, &[CUE; STEPS], &picks)?;
    for step in 0..STEPS {
        kernels.begin_step(&mut feed, &samples, &mut input)?;
        kernels.write_maps(&mut output, &eighths(random, batch * shape.values()))?;
        match loss {
            Loss::CrossEntropy => kernels.cross_entropy(&mut feed, &mut output, store)?,
            Loss::Reconstruction => kernels.squared_error(&mut feed, &input, &mut output, store)?,
        }
        kernels.end_step(&mut feed)?;
        trace.push((format!("batch {step}"), kernels.read_maps(&input)?));
        trace.push((format!("gradient {step}"), kernels.read_maps(&output)?));
    }
    let verdicts = kernels.end_stretch(&mut feed)?;
    let guesses = verdicts.iter().map(|verdict| verdict.guess as f32).collect();
    trace.extend([losses(&verdicts), ("the guess".to_owned(), guesses)]);
    Ok(trace)
}

fn training<K: Kernels>(kernels: &mut K, plan: &Plan) -> Result<Vec<Array>> {
    let (input, classes) = (plan.network.input(), plan.network.output().channels);
    let noise = Noise::new(input, classes, plan.batch + 2, plan.seed);
    let mut training = Training::new(kernels, plan, noise.samples())?;
    // Two stretches, so that a recorded step meets a second load of its feed.
    let mut verdicts = training.run(plan.steps as usize - 1)?;
    verdicts.extend(training.run(1)?);
    let score = training.score(noise.samples(), &mut || std::ops::ControlFlow::Continue(()))?;
    let mut trace = arrays(&training.weights()?)?;
    trace.extend([losses(&verdicts), ("the score".to_owned(), vec![score.loss as f32])]);
    Ok(trace)
}

fn losses(verdicts: &[Verdict]) -> Array {
    ("the loss".to_owned(), verdicts.iter().map(|verdict| verdict.loss).collect())
}

/// The arrays of a safetensors file, in order of name.
pub fn arrays(file: &[u8]) -> Result<Vec<Array>> {
    let tensors = SafeTensors::deserialize(file)?.tensors().into_iter();
    let mut arrays = Vec::from_iter(tensors.map(|(name, t)| (name, snapshot::floats(t.data()))));
    arrays.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(arrays)
}
