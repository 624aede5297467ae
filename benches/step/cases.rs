//! The networks that are timed.

use serde::{Deserialize, Serialize};
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Block, ConvSpec, Network, PoolSpec};
use swarmtune_shared::plan::{Plan, Schedule, Solver};
use swarmtune_shared::random::Seed;

use crate::Result;

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    family: String,
    /// Each convolution as `KERNELxMAPS`, with `/` between blocks.
    blocks: String,
    side: usize,
    channels: usize,
    pub batch: usize,
}

/// The dropout paper's four settings, the quickstart's range, and the FCAE paper's architectures.
pub fn named() -> Vec<Case> {
    vec![
        Case::new("lenet", "", 16, 1, 2),
        Case::new("lenet", "", 16, 1, 32),
        Case::new("lenet", "", 28, 1, 64),
        Case::new("cifar-quick", "", 32, 3, 100),
        Case::new("auto-encoder", "3x20", 28, 1, 64),
        Case::new("auto-encoder", "3x32,3x32", 28, 1, 64),
        Case::new("auto-encoder", "4x11,5x27,2x19", 28, 1, 64),
        Case::new("auto-encoder", "2x100,2x82,2x100,2x100", 28, 1, 128),
        Case::new("auto-encoder", "2x24,3x57,5x63,5x35,3x76", 32, 3, 128),
        Case::new("classifier", "3x20", 28, 1, 64),
        Case::new("classifier", "3x32,3x32", 28, 1, 64),
        Case::new("classifier", "2x24,3x57,5x63,5x35,3x76/4x36", 32, 3, 128),
    ]
}

/// Twenty candidates from the FCAE paper's ranges, on the images of MNIST and CIFAR-10 in turn.
pub fn drawn(family: &str, seed: Seed) -> Vec<Case> {
    let mut random = seed.stream();
    let mut within = |least: usize, most: usize| least + random.below(most - least + 1);
    let candidate = |(side, channels)| {
        let layers = (0..within(1, 5)).map(|_| format!("{}x{}", within(2, 5), within(20, 100)));
        Case::new(family, &Vec::from_iter(layers).join(","), side, channels, 128)
    };
    [(28, 1), (32, 3)].repeat(10).into_iter().map(candidate).collect()
}

impl Case {
    pub fn new(family: &str, blocks: &str, side: usize, channels: usize, batch: usize) -> Case {
        Case { family: family.into(), blocks: blocks.into(), side, channels, batch }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.family, self.blocks).trim().replace('x', "×").replace(',', ", ")
    }

    pub fn input(&self) -> Shape {
        Shape { channels: self.channels, height: self.side, width: self.side }
    }

    pub fn plan(&self) -> Result<Plan> {
        let conv = |text: &str| -> Result<ConvSpec> {
            let (kernel, maps) = text.split_once('x').ok_or("a convolution is KERNELxMAPS")?;
            Ok(ConvSpec::square(kernel.parse()?, maps.parse()?, 0.001))
        };
        let block = |text: &str| -> Result<Block> {
            let conv = text.split(',').map(conv).collect::<Result<_>>()?;
            Ok(Block { conv, pool: vec![PoolSpec::square(2)] })
        };
        let blocks = self.blocks.split_terminator('/').map(block).collect::<Result<Vec<_>>>()?;
        let (rate, schedule) = (0.001, Schedule::Constant);
        let adam = Solver::Adam { rate, schedule };
        let sgd = Solver::Sgd { rate, momentum: 0.9, weight_decay: 0.0005, schedule };
        let (network, solver) = match self.family.as_str() {
            "lenet" => (Network::lenet(self.input(), 10, 0.5)?, sgd),
            "cifar-quick" => (Network::cifar_quick(self.input(), 10, 0.5)?, sgd),
            "auto-encoder" => (Network::auto_encoder(self.input(), &blocks[0])?, adam),
            _ => (Network::classifier(self.input(), 10, &blocks)?, adam),
        };
        Ok(Plan::new(network, solver, self.batch, u64::MAX, Seed(0)))
    }
}
