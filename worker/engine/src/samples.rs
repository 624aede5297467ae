//! The images of a training, and the order in which it meets them.

use std::borrow::Cow;
use std::ptr;

use swarmtune_shared::images::{Images, Shape};
use swarmtune_shared::network::{Loss, Network};
use swarmtune_shared::plan::{Augmentation, Plan};
use swarmtune_shared::random::Seed;

use crate::error::{Error, Result};

/// Some of a set's images.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    /// The set. An auto-encoder does not need its labels.
    pub images: Images<'a>,
    /// Which images to use.
    pub rows: &'a [u32],
    /// Those that follow, from another set.
    pub more: Option<&'a Samples<'a>>,
}

impl<'a> Samples<'a> {
    /// The `rows` of one set.
    pub fn new(images: Images<'a>, rows: &'a [u32]) -> Samples<'a> {
        Samples { images, rows, more: None }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.rows.len() + self.more.map_or(0, Samples::count)
    }

    /// Whether `other` borrows the very same images and rows.
    pub(crate) fn is_same_as(&self, other: &Samples) -> bool {
        ptr::eq(self.images.pixels, other.images.pixels)
            && ptr::eq(self.images.labels, other.images.labels)
            && ptr::eq(self.rows, other.rows)
            && match (self.more, other.more) {
                (Some(more), Some(others)) => more.is_same_as(others),
                (more, others) => more.is_none() && others.is_none(),
            }
    }

    /// The set and the row of the `index`th sample.
    fn find(&self, index: u32) -> (Images<'a>, usize) {
        match (self.rows.get(index as usize), self.more) {
            (Some(&row), _) => (self.images, row as usize),
            (None, more) => more.expect("there are so many").find(index - self.rows.len() as u32),
        }
    }

    /// The pixels of the `index`th sample.
    pub fn pixels(&self, index: u32) -> &'a [u8] {
        let (Images { shape, pixels, .. }, row) = self.find(index);
        &pixels[row * shape.values()..][..shape.values()]
    }

    /// The label of the `index`th sample, or 0 if it has none.
    pub fn label(&self, index: u32) -> u16 {
        let (images, row) = self.find(index);
        images.labels.get(row).copied().unwrap_or(0)
    }

    /// The mean image, in pixels from 0 to 255.
    pub(crate) fn mean(&self) -> Vec<f32> {
        let mut sums = vec![0_u64; self.images.shape.values()];
        for index in 0..self.count() as u32 {
            sums.iter_mut()
                .zip(self.pixels(index))
                .for_each(|(sum, &pixel)| *sum += u64::from(pixel));
        }
        sums.into_iter().map(|sum| (sum as f64 / self.count() as f64) as f32).collect()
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
        self.more.map_or(Ok(()), |more| more.check(network))
    }
}

/// One image of a batch: a sample, and how it is changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pick {
    /// Its place among the samples.
    pub sample: u32,
    /// What is added to a pixel's row and column to find its source. The image's edge stands for
    /// all that is beyond it.
    pub offset: [i32; 2],
    /// Whether the source is mirrored left to right first.
    pub flip: bool,
}

impl Pick {
    /// The sample as it is.
    pub fn plain(sample: u32) -> Pick {
        Pick { sample, ..Pick::default() }
    }

    /// `length` picks from the `first` of `count` samples on. Copies of the last fill a last batch.
    pub fn in_order(first: usize, length: usize, count: usize) -> Vec<Pick> {
        (first..first + length).map(|index| Pick::plain(index.min(count - 1) as u32)).collect()
    }

    /// The pixels that the network is given.
    pub fn pixels<'a>(self, samples: &Samples<'a>) -> Cow<'a, [u8]> {
        let (original, Shape { height, width, .. }) =
            (samples.pixels(self.sample), samples.images.shape);
        if self == Pick::plain(self.sample) {
            return original.into();
        }
        let source =
            |at: usize, by: i32, side: usize| at.saturating_add_signed(by as isize).min(side - 1);
        let columns = (0..width).map(|column| source(column, self.offset[1], width));
        let columns = Vec::from_iter(columns.map(|at| if self.flip { width - 1 - at } else { at }));
        let mut changed = Vec::with_capacity(original.len());
        for plane in original.chunks_exact(height * width) {
            for row in 0..height {
                let line = &plane[source(row, self.offset[0], height) * width..][..width];
                changed.extend(columns.iter().map(|&column| line[column]));
            }
        }
        changed.into()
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

    /// The images of one of `plan`'s steps.
    pub fn batch(&mut self, plan: &Plan, step: u64) -> impl Iterator<Item = Pick> {
        let mut changes =
            plan.augmentation.map(|how| (how, self.seed.derive("augment", step).stream()));
        (step * plan.batch as u64..).take(plan.batch).map(move |place| {
            let sample = self.pick(place);
            let Some((Augmentation { shift, flip }, random)) = &mut changes else {
                return Pick::plain(sample);
            };
            let offset = [(); 2]
                .map(|()| random.below(2 * usize::from(*shift) + 1) as i32 - i32::from(*shift));
            Pick { sample, offset, flip: *flip && random.below(2) == 1 }
        })
    }

    /// The sample that is met after `place` others.
    fn pick(&mut self, place: u64) -> u32 {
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
    fn a_pick_moves_and_mirrors_each_plane_and_repeats_its_edge() {
        let shape = Shape { channels: 2, height: 2, width: 3 };
        let images =
            Images { shape, pixels: &[1, 2, 3, 4, 5, 6, 11, 12, 13, 14, 15, 16], labels: &[] };
        let seen = |offset, flip| {
            Pick { sample: 0, offset, flip }.pixels(&Samples::new(images, &[0])).to_vec()
        };
        assert_eq!(seen([0, -1], false), [1, 1, 2, 4, 4, 5, 11, 11, 12, 14, 14, 15]);
        assert_eq!(seen([1, 1], true), [5, 4, 4, 5, 4, 4, 15, 14, 14, 15, 14, 14]);
    }

    #[test]
    fn samples_of_two_sets_follow_each_other() {
        let shape = Shape { channels: 1, height: 1, width: 1 };
        let more = Samples::new(Images { shape, pixels: &[7, 90], labels: &[] }, &[1]);
        let first =
            Samples::new(Images { shape, pixels: &[10, 0, 20], labels: &[1, 2, 3] }, &[2, 0]);
        let both = Samples { more: Some(&more), ..first };
        assert_eq!(
            [0, 1, 2].map(|i| (both.pixels(i)[0], both.label(i))),
            [(20, 3), (10, 1), (90, 0)]
        );
        assert_eq!((both.count(), both.mean()), (3, vec![40.0]));
    }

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
