//! `Plan::memory` covers what a trial takes on the CPU. This is a program of its own because it
//! reads the whole process's peak.
#![cfg(target_os = "linux")]

use std::fs;

use swarmtune_engine::{Device, Samples, open};
use swarmtune_shared::images::{Images, Shape};
use swarmtune_shared::network::{Block, ConvSpec, Network, PoolSpec};
use swarmtune_shared::plan::{Plan, Precision, Schedule, Solver};
use swarmtune_shared::random::Seed;

fn bytes(key: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    1024 * line.trim().trim_end_matches(" kB").parse::<u64>().unwrap()
}

#[test]
fn trials_stay_within_their_estimates() {
    let shape = Shape { channels: 1, height: 28, width: 28 };
    let block = |conv: &[(usize, usize)]| Block {
        conv: conv.iter().map(|&(kernel, maps)| ConvSpec::square(kernel, maps, 0.0)).collect(),
        pool: vec![PoolSpec::square(2)],
    };
    // The peak never falls, so they are in order of size. In turn the fixed part, the workspace,
    // the weights and the maps matter most.
    let trials = [
        (Network::lenet(shape, 10, 0.5), 64),
        (Network::auto_encoder(shape, &block(&[(5, 100), (5, 100)])), 1),
        (Network::classifier(shape, 10, &[block(&[(3, 64)])]), 16),
        (Network::auto_encoder(shape, &block(&[(2, 100), (3, 100), (2, 100)])), 130),
    ];
    let images = Images { shape, pixels: &[128; 28 * 28], labels: &[0] };
    let mut slot = open(Device::Cpu, 1, 16).unwrap().slots.remove(0);
    let before = bytes("VmRSS:");
    for (network, batch) in trials {
        let solver = Solver::Adam { rate: 0.001, schedule: Schedule::Constant };
        let plan = Plan::new(network.unwrap(), solver, batch, 1, Seed(0));
        for precision in [Precision::F32, Precision::Bf16] {
            let plan = Plan { precision, ..plan.clone() };
            let mut trainer = slot.trainer(&plan, Samples::new(images, &[0])).unwrap();
            trainer.advance().unwrap();
            trainer.checkpoint().unwrap();
        }
        let (used, estimate) = (bytes("VmHWM:") - before, plan.memory());
        assert!(used <= estimate, "{used} bytes for an estimate of {estimate}");
    }
}
