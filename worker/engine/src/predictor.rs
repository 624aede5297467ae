//! Trained layers, run on new images.

use swarmtune_shared::images::{Images, Shape};
use swarmtune_shared::network::{Layer, Stage};
use swarmtune_shared::plan::{Precision, Schedule, Solver};
use swarmtune_shared::random::Seed;

use crate::error::{Error, Result};
use crate::kernels::{Kernels, Part};
use crate::model::Model;
use crate::node::Setting;
use crate::{Samples, snapshot};

/// Kernels give every array a solver. This one is never run, and keeps the fewest moments.
const IDLE: Solver =
    Solver::Sgd { rate: 0.0, momentum: 0.0, weight_decay: 0.0, schedule: Schedule::Constant };

type Infer = dyn FnMut(Samples) -> Result<Vec<f32>>;

/// Trained layers on a device, in inference mode.
pub struct Predictor {
    input: Shape,
    output: Shape,
    infer: Box<Infer>,
}

impl Predictor {
    pub(crate) fn new<K: Kernels>(
        mut kernels: K,
        input: Shape,
        layers: &[Layer],
        weights: &[u8],
        batch: usize,
    ) -> Result<Predictor> {
        let stages =
            Stage::chain(input, layers).map_err(|cause| Error::Model(cause.to_string()))?;
        let setting = Setting { batch, solver: IDLE, seed: Seed(0), precision: Precision::F32 };
        let mut model = Model::frozen(&mut kernels, setting, input, &stages)?;
        match snapshot::load(&mut kernels, &mut model, weights, |part| part == Part::Value) {
            Err(Error::Checkpoint(cause)) => return Err(Error::Model(cause)),
            loaded => loaded?,
        }
        let mut feed = kernels.feed(batch, 1)?;
        Ok(Predictor {
            input,
            output: stages.last().map_or(input, |stage| stage.output),
            infer: Box::new(move |samples| model.infer(&mut kernels, &mut feed, batch, samples)),
        })
    }

    /// The shape of what it makes of one image.
    pub fn output(&self) -> Shape {
        self.output
    }

    /// The last layer's output for each image. Both are `[image][channel][row][column]`.
    pub fn predict(&mut self, pixels: &[u8]) -> Result<Vec<f32>, Error> {
        let (shape, count) = (self.input, pixels.len() / self.input.values());
        if count * shape.values() != pixels.len() {
            return Err(Error::Samples(format!("they are not all {shape}")));
        } else if count == 0 {
            return Ok(Vec::new());
        }
        let rows = Vec::from_iter(0..count as u32);
        let mut outputs = (self.infer)(Samples::new(Images { shape, pixels, labels: &[] }, &rows))?;
        outputs.truncate(count * self.output.values());
        Ok(outputs)
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use swarmtune_shared::network::{Block, ConvSpec, Network, PoolSpec};
    use swarmtune_shared::plan::Plan;

    use super::*;
    use crate::check::trace::Noise;
    use crate::{Device, open};

    #[test]
    fn a_predictor_gives_the_bits_of_the_trainer_and_refuses_other_weights() {
        let input = Shape { channels: 3, height: 12, width: 9 };
        let block =
            Block { conv: vec![ConvSpec::square(3, 20, 0.0)], pool: vec![PoolSpec::square(2)] };
        let mut slots = open(Device::Cpu, 4, 1).unwrap().slots;
        for network in
            [Network::classifier(input, 4, &[block]), Network::cifar_quick(input, 4, 0.5)]
        {
            let (network, noise) = (network.unwrap(), Noise::new(input, 4, 17, Seed(1)));
            let layers = Vec::from_iter(network.stages().map(|stage| stage.layer.clone()));
            let solver = Solver::Adam { rate: 0.001, schedule: Schedule::Constant };
            let plan = Plan::new(network, solver, 7, 1, Seed(2));
            let (samples, batch) = (noise.samples(), NonZeroUsize::new(7).unwrap());
            let mut trainer = slots[0].trainer(&plan, samples).unwrap();
            trainer.advance().unwrap();
            let (expected, weights) =
                (trainer.outputs(samples).unwrap(), trainer.weights().unwrap());
            drop(trainer);

            let mut predictor = slots.remove(0).predictor(input, &layers, &weights, batch).unwrap();
            let pixels = Vec::from_iter((0..17).flat_map(|index| samples.pixels(index)).copied());
            assert_eq!(predictor.predict(&pixels).unwrap(), expected);
            // Neither an image's place in its batch nor its neighbours matter.
            assert_eq!(
                predictor.predict(&pixels[16 * input.values()..]).unwrap(),
                expected[16 * 4..]
            );
            assert!(matches!(predictor.predict(&pixels[1..]), Err(Error::Samples(_))));
            let fewer = slots.remove(0).predictor(input, &layers[..2], &weights, batch);
            assert!(matches!(fewer, Err(Error::Model(_))));
        }
    }
}
