//! Which images a trial trains on, and which it is scored on.

use serde::{Deserialize, Serialize};

use crate::images::Part;
use crate::random::Seed;

/// How a seed orders a part's images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Draw {
    /// Every stretch has the classes in proportion.
    #[default]
    Proportional,
    /// The classes take turns. A run draws at most this many of each, and is tested on the rest.
    PerClass(usize),
    /// The part starts with the validation images, which stay ahead of the others.
    ValidationFirst {
        /// How many they are.
        images: usize,
        /// Whether the user set them apart. If not, a search that does not validate trains on them.
        is_given: bool,
    },
}

impl Draw {
    pub(crate) fn is_proportional(&self) -> bool {
        *self == Draw::Proportional
    }
}

/// A stretch of one part's images, taken in an order that a seed fixes.
///
/// Stretches of one order that do not overlap share no image, which is what keeps training,
/// validation and test images apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// Where the images are.
    pub part: Part,
    /// The seed of the order, or none for the order in which they are stored.
    pub order: Option<Seed>,
    /// The first place taken.
    pub start: usize,
    /// How many are taken.
    pub count: usize,
    /// How the seed orders them.
    #[serde(default, skip_serializing_if = "Draw::is_proportional")]
    pub draw: Draw,
}

impl Split {
    /// All of `part`.
    pub fn whole(part: Part) -> Split {
        Split { part, order: None, start: 0, count: part.images, draw: Draw::Proportional }
    }

    /// At most `count` of these images, with the classes in proportion. A smaller count takes a
    /// subset of a larger one's.
    #[must_use]
    pub fn first(self, count: usize) -> Split {
        // Taken from all of a part, they must not just be the validation images at its head.
        let is_of_all = count < self.count && self.count == self.part.images;
        let is_headed = matches!(self.draw, Draw::ValidationFirst { .. });
        let draw = if is_of_all && is_headed { Draw::Proportional } else { self.draw };
        Split { count: count.min(self.count), draw, ..self }
    }

    /// The rows taken, given the label of every image in the part, if they have labels.
    pub fn rows(&self, labels: &[u16]) -> Vec<u32> {
        let count = if labels.is_empty() { self.part.images } else { labels.len() };
        let mut rows: Vec<u32> = (0..count as u32).collect();
        if let Some(seed) = self.order {
            let ahead = match self.draw {
                Draw::ValidationFirst { images, .. } => images.min(count),
                _ => 0,
            };
            let (mut random, (first, others)) = (seed.stream(), rows.split_at_mut(ahead));
            for rows in [first, others] {
                random.shuffle(rows);
                let class = |&row: &u32| labels.get(row as usize).copied().unwrap_or(0);
                match self.draw {
                    Draw::PerClass(_) => sort_by_place(rows, |row| (class(row), 1), |at, _, _| at),
                    _ => spread_classes(rows, |row| (class(row), 1)),
                }
            }
        }
        rows.into_iter().skip(self.start).take(self.count).collect()
    }
}

/// Spaces each class evenly along `items`, so that every stretch has the classes in proportion.
/// `weigh` gives an item's class, and how many images it stands for.
pub fn spread_classes<T: Copy>(items: &mut [T], weigh: impl Fn(&T) -> (u16, u64)) {
    // The middle of this item's share of its class, in 31-bit fixed point.
    sort_by_place(items, weigh, |before, own, all| ((2 * before + own) << 30) / all);
}

/// Sorts by `place`, which hears how many images of an item's class come before it, are in it, and
/// there are in all.
fn sort_by_place<T: Copy>(
    items: &mut [T],
    weigh: impl Fn(&T) -> (u16, u64),
    place: impl Fn(u64, u64, u64) -> u64,
) {
    let classes = items.iter().map(|item| usize::from(weigh(item).0) + 1).max().unwrap_or(0);
    let (mut sizes, mut seen) = (vec![0u64; classes], vec![0u64; classes]);
    items.iter().map(&weigh).for_each(|(class, images)| sizes[usize::from(class)] += images);
    let mut placed = Vec::with_capacity(items.len());
    for &item in &*items {
        let (class, images) = weigh(&item);
        let class = usize::from(class);
        placed.push((place(seen[class], images, sizes[class]), item));
        seen[class] += images;
    }
    placed.sort_by_key(|&(place, _)| place);
    items.iter_mut().zip(placed).for_each(|(slot, (_, item))| *slot = item);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::images::Blob;

    fn drawn(draw: Draw, labels: &[u16], seed: u64, start: usize, count: usize) -> Vec<u32> {
        let part = Part { blob: Blob::of(b""), images: labels.len() };
        Split { part, order: Some(Seed(seed)), start, count, draw }.rows(labels)
    }

    fn rows(labels: &[u16], seed: u64, start: usize, count: usize) -> Vec<u32> {
        drawn(Draw::Proportional, labels, seed, start, count)
    }

    #[test]
    fn classes_that_take_turns_give_as_many_images_each() {
        let labels = [vec![0; 800], vec![1; 31], vec![2; 100]].concat();
        let taken = drawn(Draw::PerClass(30), &labels, 1, 0, 90);
        let of_class = |class| taken.iter().filter(|&&row| labels[row as usize] == class).count();
        assert_eq!([0, 1, 2].map(of_class), [30; 3]);
        assert_ne!(taken, drawn(Draw::PerClass(30), &labels, 2, 0, 90));
    }

    #[test]
    fn a_few_of_all_images_have_every_class_even_if_the_validation_images_lack_one() {
        let labels = [vec![0; 30], vec![1; 10]].concat();
        let part = Part { blob: Blob::of(b""), images: 40 };
        let draw = Draw::ValidationFirst { images: 20, is_given: true };
        let few = Split { order: Some(Seed(1)), draw, ..Split::whole(part) }.first(8).rows(&labels);
        assert_eq!(few.iter().filter(|&&row| labels[row as usize] == 1).count(), 2);
    }

    #[test]
    fn a_stretch_has_the_classes_in_proportion_even_from_sorted_data() {
        let labels = [vec![0; 600], vec![1; 300], vec![2; 100]].concat();
        let taken = rows(&labels, 1, 0, 100);
        let of_class = |class| taken.iter().filter(|&&row| labels[row as usize] == class).count();
        assert_eq!([0, 1, 2].map(of_class), [60, 30, 10]);
        assert_ne!(taken, rows(&labels, 2, 0, 100));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn neighbouring_stretches_hold_every_image_once(
            labels in prop::collection::vec(0u16..12, 1..200),
            seed: u64,
            cut: prop::sample::Index,
        ) {
            let cut = cut.index(labels.len());
            let mut all = [rows(&labels, seed, 0, cut), rows(&labels, seed, cut, usize::MAX)].concat();
            all.sort_unstable();
            prop_assert_eq!(all, (0..labels.len() as u32).collect::<Vec<_>>());
        }

        #[test]
        fn validation_images_that_are_set_apart_stay_ahead(
            labels in prop::collection::vec(0u16..12, 1..200),
            seed: u64,
            cut: prop::sample::Index,
        ) {
            let images = cut.index(labels.len());
            let draw = Draw::ValidationFirst { images, is_given: true };
            let mut ahead = drawn(draw, &labels, seed, 0, images);
            ahead.sort_unstable();
            prop_assert_eq!(ahead, (0..images as u32).collect::<Vec<_>>());
        }
    }
}
