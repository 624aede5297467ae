//! Decides how many trials a device asks for. Those that it cannot use are better left to others.

use swarmtune_shared::lease::DeviceInfo;
use swarmtune_shared::task::Task;

/// A GPU is full once the steps of its trials add up to so many operations.
const FULL_GPU: f64 = 6e10;
/// Even the largest trials leave gaps between their kernels, and so many at once fill those.
const FEWEST_ON_A_GPU: f64 = 4.0;

/// The share of `device` that `task` takes, by its memory or by its work.
pub(super) fn load(task: &Task, device: &DeviceInfo) -> f64 {
    let Some(training) = task.training() else { return 0.0 };
    let step = 3.0 * training.plan.network.flops() * training.plan.batch as f64;
    let work = if device.is_gpu() { (step / FULL_GPU).min(1.0 / FEWEST_ON_A_GPU) } else { 0.0 };
    work.max(task.memory() as f64 / device.memory as f64).min(1.0)
}

/// Takes the next trials to be like the last few.
pub(super) struct Appetite {
    expected: f64,
    /// How many trials that is the mean of.
    seen: f64,
}

impl Appetite {
    pub fn new(device: &DeviceInfo) -> Appetite {
        let expected = if device.is_gpu() { 1.0 / FEWEST_ON_A_GPU } else { 0.0 };
        Appetite { expected, seen: 0.0 }
    }

    pub fn note(&mut self, load: f64) {
        const REMEMBERED: f64 = 8.0;
        self.seen = REMEMBERED.min(self.seen + 1.0);
        self.expected += (load - self.expected) / self.seen;
    }

    /// How many more trials fit beside those with these `loads`.
    pub fn room(&self, slots: usize, loads: &[f64]) -> usize {
        let (free, left) = (slots - loads.len(), 1.0 - loads.iter().sum::<f64>());
        // The cast saturates.
        free.min((left / self.expected.max(f64::MIN_POSITIVE)) as usize)
            .max(loads.is_empty().into())
    }
}

#[cfg(test)]
mod tests {
    use swarmtune_shared::images::{Blob, Part, Shape};
    use swarmtune_shared::network::{Block, ConvSpec, Network, PoolSpec};
    use swarmtune_shared::plan::{Plan, Schedule, Solver};
    use swarmtune_shared::random::Seed;
    use swarmtune_shared::split::Split;
    use swarmtune_shared::task::Training;

    use super::*;

    const SLOTS: usize = 16;

    fn device(name: &str, memory: u64) -> DeviceInfo {
        DeviceInfo { name: name.into(), memory, ..Default::default() }
    }

    fn task(network: Network, batch: usize) -> Task {
        let solver = Solver::Adam { rate: 0.001, schedule: Schedule::Constant };
        let split = Split::whole(Part { blob: Blob::of(b"images"), images: 1000 });
        Task::Training(Box::new(Training {
            plan: Plan::new(network, solver, batch, 100, Seed(0)),
            fit: split,
            score: split,
            keep_model: false,
            unlabelled: None,
            start: None,
            record: false,
        }))
    }

    /// How many copies of `task` the device ends up with, if it gets all that it asks for.
    fn filled(device: &DeviceInfo, task: &Task) -> usize {
        let (mut appetite, mut loads) = (Appetite::new(device), vec![load(task, device)]);
        appetite.note(loads[0]);
        while let room @ 1.. = appetite.room(SLOTS, &loads) {
            loads.extend(vec![loads[0]; room]);
        }
        loads.len()
    }

    #[test]
    fn a_device_takes_as_many_trials_as_its_slots_work_and_memory_allow() {
        let image = Shape { channels: 3, height: 32, width: 32 };
        let conv = vec![ConvSpec::square(5, 100, 0.0); 3];
        let large = Network::auto_encoder(image, &Block { conv, pool: vec![PoolSpec::square(2)] });
        let large = task(large.unwrap(), 128);
        let small = task(Network::lenet(image, 10, 0.5).unwrap(), 32);
        // Its step takes 7.4 GFLOP.
        let middling = task(Network::cifar_quick(image, 10, 0.5).unwrap(), 100);

        let gpu = device("cuda:0", 80 << 30);
        assert_eq!([&small, &middling, &large].map(|task| filled(&gpu, task)), [SLOTS, 8, 4]);
        assert_eq!(filled(&device("cpu", 80 << 30), &large), SLOTS);
        for name in ["cpu", "cuda:0"] {
            assert_eq!(filled(&device(name, small.memory() * 7 / 2), &small), 3);
            assert_eq!(filled(&device(name, large.memory()), &large), 1);
        }
    }

    #[test]
    fn one_small_trial_among_large_ones_does_not_make_a_gpu_ask_for_many() {
        let mut appetite = Appetite::new(&device("cuda:0", 1));
        [0.25, 0.25, 0.25, 0.01].into_iter().for_each(|load| appetite.note(load));
        // The mean is 0.19, and 0.49 is left.
        assert_eq!(appetite.room(SLOTS, &[0.25, 0.25, 0.01]), 2);
    }

    #[test]
    fn an_idle_device_always_asks_and_a_new_gpu_asks_for_few() {
        let gpu = device("cuda:0", 1);
        let mut appetite = Appetite::new(&gpu);
        assert_eq!(appetite.room(SLOTS, &[]), 4);
        let network = Network::lenet(Shape { channels: 1, height: 16, width: 16 }, 10, 0.5);
        appetite.note(load(&task(network.unwrap(), 2), &gpu));
        assert_eq!(appetite.room(SLOTS, &[]), 1);
    }
}
