//! Which evaluations stand for a search that is too large to plot.
//!
//! Invariant: the choice takes no notice of any particle's fitness, and follows the same particles
//! through the generations, so a swarm can be seen to move.

/// The first few particles, in some of the generations of some of the runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sample {
    pub runs: Vec<usize>,
    pub generations: Vec<usize>,
    pub particles: usize,
}

impl Sample {
    /// At most `budget` evaluations out of so many runs, generations and particles. The runs start
    /// with `first_run`.
    pub fn new(all: [usize; 3], first_run: usize, budget: usize) -> Sample {
        /// For each run that is kept, about so many generations and particles are.
        const PROPORTIONS: [f64; 3] = [1.0, 10.0, 6.0];

        let mut kept = all;
        while kept.iter().product::<usize>() > budget.max(1) {
            let excess = |axis: &usize| kept[*axis] as f64 / PROPORTIONS[*axis];
            let axes = (0..3).filter(|&axis| kept[axis] > 1);
            let axis = axes.max_by(|a, b| excess(a).total_cmp(&excess(b))).expect("one is over 1");
            kept[axis] -= 1;
        }
        let others = (0..all[0]).filter(|&run| run != first_run);
        let mut runs = Vec::from_iter([first_run].into_iter().chain(others).take(kept[0]));
        runs.sort_unstable();
        Sample { runs, generations: evenly(all[1], kept[1]).collect(), particles: kept[2] }
    }
}

/// At most `most` of the numbers below `count`, from the first to the last in steps as equal as
/// can be.
pub(super) fn evenly(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let taken = count.min(most);
    (0..taken).map(move |index| (index * (count - 1)).checked_div(taken - 1).unwrap_or(count - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_within_the_budget_is_taken_whole() {
        let whole = Sample { runs: vec![0, 1], generations: vec![0, 1, 2], particles: 4 };
        assert_eq!(Sample::new([2, 3, 4], 1, 24), whole);
    }

    #[test]
    fn a_sample_of_any_shape_keeps_to_its_budget_and_has_the_last_generation() {
        for all in [[10, 200, 50], [1, 1, 100_000], [1, 100_000, 1], [1000, 10, 10]] {
            let Sample { runs, generations, particles } = Sample::new(all, all[0] - 1, 4000);
            let size = runs.len() * generations.len() * particles;
            assert!((3000..=4000).contains(&size), "{size} of {all:?}");
            assert_eq!(
                [runs.last(), generations.last()],
                [Some(&(all[0] - 1)), Some(&(all[1] - 1))]
            );
        }
        assert_eq!(Vec::from_iter(evenly(9, 3)), [0, 4, 8]);
    }
}
