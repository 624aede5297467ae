//! A network on a device, and the order of its kernels in one step.

use swarmtune_shared::network::{Layer, Loss};
use swarmtune_shared::plan::Plan;

use crate::error::Result;
use crate::kernels::{Kernels, Mode};
use crate::node::{Array, Node, Setting};

/// All the buffers of one network.
pub struct Model<K: Kernels> {
    nodes: Vec<Node<K>>,
    /// The input, then each node's output.
    maps: Vec<K::Maps>,
    loss: Loss,
}

impl<K: Kernels> Model<K> {
    /// Allocates the plan's network and draws its first weights.
    pub fn new(kernels: &mut K, plan: &Plan) -> Result<Model<K>> {
        let Plan { ref network, solver, batch, seed, .. } = *plan;
        let mut nodes: Vec<Node<K>> = Vec::new();
        let mut maps = vec![kernels.maps(batch, network.input())?];
        for (index, stage) in network.stages().enumerate() {
            if let (Layer::Relu, Some(last)) = (stage.layer, nodes.last_mut()) {
                last.relu = true;
            } else {
                nodes.push(Node::new(kernels, Setting { batch, solver, seed }, index, stage)?);
                maps.push(kernels.maps(batch, stage.output)?);
            }
        }
        Ok(Model { nodes, maps, loss: network.loss() })
    }

    /// Judges the batch at the feed's cursor and, in training, learns from it.
    pub fn step(
        &mut self,
        kernels: &mut K,
        feed: &mut K::Feed,
        samples: &K::Samples<'_>,
        mode: Mode,
    ) -> Result<()> {
        kernels.begin_step(feed, samples, &mut self.maps[0])?;
        for (at, node) in self.nodes.iter_mut().enumerate() {
            let [x, y] = pair(&mut self.maps, at, at + 1);
            node.forward(kernels, feed, mode, x, y)?;
        }

        let count = self.nodes.len();
        let [input, output] = pair(&mut self.maps, 0, count);
        let store = self.nodes[count - 1].gradient_store();
        match self.loss {
            Loss::CrossEntropy => kernels.cross_entropy(feed, output, store)?,
            Loss::Reconstruction => kernels.squared_error(feed, input, output, store)?,
        }

        if mode == Mode::Training {
            for at in (0..count).rev() {
                let store = at.checked_sub(1).map(|below| self.nodes[below].gradient_store());
                let [x, dy] = pair(&mut self.maps, at, at + 1);
                self.nodes[at].backward(kernels, feed, dy, x, store)?;
            }
        }
        kernels.end_step(feed)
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
