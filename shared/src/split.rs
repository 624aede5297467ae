//! Which images a trial trains on, and which it is scored on.

use serde::{Deserialize, Serialize};

use crate::images::Part;
use crate::random::Seed;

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
}

impl Split {
    /// All of `part`.
    pub fn whole(part: Part) -> Split {
        Split { part, order: None, start: 0, count: part.images }
    }

    /// At most `count` of these images, with the classes in proportion. A smaller count takes a
    /// subset of a larger one's.
    #[must_use]
    pub fn first(self, count: usize) -> Split {
        Split { count: count.min(self.count), ..self }
    }

    /// The rows taken, given the label of every image in the part.
    pub fn rows(&self, labels: &[u16]) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..labels.len() as u32).collect();
        if let Some(seed) = self.order {
            seed.stream().shuffle(&mut rows);
            spread_classes(&mut rows, labels);
        }
        rows.into_iter().skip(self.start).take(self.count).collect()
    }
}

/// Spaces each class evenly along `rows`, so that every stretch has the classes in proportion.
fn spread_classes(rows: &mut [u32], labels: &[u16]) {
    let classes = labels.iter().max().map_or(0, |&label| usize::from(label) + 1);
    let (mut sizes, mut seen) = (vec![0u64; classes], vec![0u64; classes]);
    labels.iter().for_each(|&label| sizes[usize::from(label)] += 1);
    let mut places = vec![0; labels.len()];
    for &row in &*rows {
        let class = usize::from(labels[row as usize]);
        // The middle of this image's share of its class, in 31-bit fixed point.
        places[row as usize] = ((2 * seen[class] + 1) << 30) / sizes[class];
        seen[class] += 1;
    }
    rows.sort_by_key(|&row| places[row as usize]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::images::Blob;

    fn rows(labels: &[u16], seed: u64, start: usize, count: usize) -> Vec<u32> {
        let part = Part { blob: Blob::of(b""), images: labels.len() };
        Split { part, order: Some(Seed(seed)), start, count }.rows(labels)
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
    }
}
