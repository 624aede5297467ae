//! The images of a training, and the order in which it meets them.

use swarmtune_shared::images::Images;
use swarmtune_shared::network::{Loss, Network};
use swarmtune_shared::random::Seed;

use crate::error::{Error, Result};

/// Some of a set's images.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    /// The set. An auto-encoder does not need its labels.
    pub images: Images<'a>,
    /// Which images to use.
    pub rows: &'a [u32],
}

impl<'a> Samples<'a> {
    /// The pixels of the `pick`th sample.
    pub(crate) fn pixels(&self, pick: u32) -> &'a [u8] {
        let values = self.images.shape.values();
        &self.images.pixels[self.rows[pick as usize] as usize * values..][..values]
    }

    /// The label of the `pick`th sample, or 0 if it has none.
    pub(crate) fn label(&self, pick: u32) -> u16 {
        self.images.labels.get(self.rows[pick as usize] as usize).copied().unwrap_or(0)
    }

    /// Ensures that kernels can trust every row and label.
    pub(crate) fn check(&self, network: &Network) -> Result<()> {
        let refuse = |reason| Err(Error::Samples(reason));
        let Images { shape, pixels, labels } = self.images;
        if shape != network.input() {
            return refuse(format!("they are {shape}, but the network reads {}", network.input()));
        }
        if self.rows.is_empty() {
            return refuse("there are none".into());
        }
        let (count, classes) = (pixels.len() / shape.values(), network.output().channels);
        for row in self.rows.iter().map(|&row| row as usize) {
            if row >= count {
                return refuse(format!("image {row} is beyond the {count} in the set"));
            }
            let known = labels.get(row).is_some_and(|&label| usize::from(label) < classes);
            if network.loss() == Loss::CrossEntropy && !known {
                return refuse(format!("image {row} has no label below {classes}"));
            }
        }
        Ok(())
    }
}

/// One shuffle of the samples after another. Any place in it follows from the seed alone, so a
/// checkpoint holds no generator.
pub(crate) struct Order {
    seed: Seed,
    /// The epoch that `shuffled` is for.
    epoch: Option<u64>,
    shuffled: Vec<u32>,
}

impl Order {
    pub fn new(seed: Seed, samples: usize) -> Order {
        Order { seed, epoch: None, shuffled: vec![0; samples] }
    }

    /// The sample that is met after `place` others.
    pub fn pick(&mut self, place: u64) -> u32 {
        let samples = self.shuffled.len() as u64;
        let epoch = place / samples;
        if self.epoch != Some(epoch) {
            self.shuffled.iter_mut().zip(0..).for_each(|(slot, pick)| *slot = pick);
            self.seed.derive("epoch", epoch).stream().shuffle(&mut self.shuffled);
            self.epoch = Some(epoch);
        }
        self.shuffled[(place % samples) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_epoch_is_another_shuffle_of_all_samples() {
        let mut order = Order::new(Seed(1), 20);
        let mut epochs =
            [0, 20].map(|start| Vec::from_iter((0..20).map(|i| order.pick(start + i))));
        assert_ne!(epochs[0], epochs[1]);
        assert_eq!(Order::new(Seed(1), 20).pick(27), epochs[1][7]);
        for epoch in &mut epochs {
            epoch.sort_unstable();
            assert_eq!(*epoch, Vec::from_iter(0..20));
        }
    }
}
