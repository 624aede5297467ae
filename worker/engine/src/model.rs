//! A network on a device, and the order of its kernels in one step.

use std::ops::Range;

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Layer, Loss, Stage};
use swarmtune_shared::plan::Plan;

use crate::Samples;
use crate::error::Result;
use crate::kernels::{Kernels, Mode, Part};
use crate::node::{Array, Node, Setting};
use crate::samples::Pick;
use crate::solver::Cue;

/// All the buffers of one network.
pub struct Model<K: Kernels> {
    nodes: Vec<Node<K>>,
    /// The input, then each node's output.
    maps: Vec<K::Maps>,
    /// How many of the first nodes keep their weights.
    frozen: usize,
    loss: Loss,
}

impl<K: Kernels> Model<K> {
    /// Allocates the plan's network, which will train on `samples`, and draws its first weights.
    pub fn new(kernels: &mut K, plan: &Plan, samples: Samples) -> Result<Model<K>> {
        let Plan { ref network, solver, batch, seed, precision, .. } = *plan;
        let setting = Setting { batch, solver, seed, precision };
        let stages = Vec::from_iter(network.stages());
        let mut model = Model::frozen(kernels, setting, network.input(), &stages)?;
        if *stages[0].layer == Layer::Centre {
            let mean = model.nodes[0].arrays().remove(0).param;
            kernels.write(mean, Part::Value, &samples.mean())?;
        }
        model.frozen = model.nodes.partition_point(|node| node.index < network.frozen());
        model.loss = network.loss();
        Ok(model)
    }

    /// Allocates layers that are all frozen, which is enough to [infer](Model::infer).
    pub fn frozen(
        kernels: &mut K,
        setting: Setting,
        input: Shape,
        stages: &[Stage],
    ) -> Result<Model<K>> {
        kernels.set_precision(setting.precision);
        let mut nodes = Vec::<Node<K>>::new();
        let mut maps = vec![kernels.maps(setting.batch, input)?];
        for (index, &stage) in stages.iter().enumerate() {
            if let (Layer::Relu, Some(last)) = (stage.layer, nodes.last_mut()) {
                last.relu = true;
                continue;
            }
            nodes.push(Node::new(kernels, setting, index, stage)?);
            maps.push(kernels.maps(setting.batch, stage.output)?);
        }
        Ok(Model { frozen: nodes.len(), nodes, maps, loss: Loss::Reconstruction })
    }

    /// Judges the batch at the feed's cursor and, in training, learns from it.
    pub fn step(
        &mut self,
        kernels: &mut K,
        feed: &mut K::Feed,
        samples: &K::Samples<'_>,
        mode: Mode,
    ) -> Result<()> {
        self.fetch(kernels, feed, samples)?;
        self.run_frozen(kernels, feed)?;
        self.finish_step(kernels, feed, mode)
    }

    /// The first part of a step: takes in the batch at the feed's cursor.
    pub fn fetch(
        &mut self,
        kernels: &mut K,
        feed: &mut K::Feed,
        samples: &K::Samples<'_>,
    ) -> Result<()> {
        kernels.begin_step(feed, samples, &mut self.maps[0])
    }

    /// The second part: computes the batch's [features](Model::features).
    pub fn run_frozen(&mut self, kernels: &mut K, feed: &K::Feed) -> Result<()> {
        self.forward(kernels, feed, Mode::Inference, 0..self.frozen)
    }

    /// The last part: all that follows from the features.
    pub fn finish_step(&mut self, kernels: &mut K, feed: &mut K::Feed, mode: Mode) -> Result<()> {
        let count = self.nodes.len();
        self.forward(kernels, feed, mode, self.frozen..count)?;
        let [features, output] = pair(&mut self.maps, self.frozen, count);
        let store = self.nodes[count - 1].gradient_store();
        match self.loss {
            Loss::CrossEntropy => kernels.cross_entropy(feed, output, store)?,
            Loss::Reconstruction => kernels.squared_error(feed, features, output, store)?,
        }

        if mode == Mode::Training {
            let first = (self.frozen..count).find(|&at| self.nodes[at].learns()).unwrap_or(count);
            for at in (first..count).rev() {
                let store = (at > first).then(|| self.nodes[at - 1].gradient_store());
                let [x, dy] = pair(&mut self.maps, at, at + 1);
                self.nodes[at].backward(kernels, feed, dy, x, store)?;
            }
        }
        kernels.end_step(feed)
    }

    /// The last layer's output for each of `samples`, and then for what fills their last batch.
    pub fn infer(
        &mut self,
        kernels: &mut K,
        feed: &mut K::Feed,
        batch: usize,
        samples: Samples,
    ) -> Result<Vec<f32>> {
        let (mut resident, mut outputs) = (kernels.samples(samples, batch)?, Vec::new());
        for first in (0..samples.count()).step_by(batch) {
            let mut picks = Pick::in_order(first, batch, samples.count());
            kernels.stage(&mut resident, &mut picks)?;
            kernels.begin_stretch(feed, &[Cue::default()], &picks)?;
            self.fetch(kernels, feed, &resident)?;
            self.forward(kernels, feed, Mode::Inference, 0..self.nodes.len())?;
            outputs.extend(kernels.read_maps(&self.maps[self.nodes.len()])?);
        }
        Ok(outputs)
    }

    /// What the frozen layers make of the batch: the batch itself, if there are none.
    pub fn features(&mut self) -> &mut K::Maps {
        &mut self.maps[self.frozen]
    }

    fn forward(
        &mut self,
        kernels: &mut K,
        feed: &K::Feed,
        mode: Mode,
        nodes: Range<usize>,
    ) -> Result<()> {
        for at in nodes {
            let [x, y] = pair(&mut self.maps, at, at + 1);
            self.nodes[at].forward(kernels, feed, mode, x, y)?;
        }
        Ok(())
    }

    /// Every layer's weights and statistics.
    pub fn arrays(&mut self) -> Vec<Array<'_, K>> {
        self.nodes.iter_mut().flat_map(Node::arrays).collect()
    }
}

fn pair<T>(items: &mut [T], first: usize, later: usize) -> [&mut T; 2] {
    let (head, tail) = items.split_at_mut(later);
    [&mut head[first], &mut tail[0]]
}
