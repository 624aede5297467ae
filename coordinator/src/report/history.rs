//! The best fitness by generation, with its spread over the runs.

use serde::Serialize;
use swarmtune_shared::spec::Goal;

use super::sample::evenly;

/// More generations than this are more than a plot has pixels for.
const MOST_POINTS: usize = 500;

/// How the runs stood after one generation, each by the best that it had found until then.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Spread {
    pub generation: usize,
    /// The runs that have come this far, and have a fitness.
    pub runs: usize,
    pub best: f64,
    pub median: f64,
    pub worst: f64,
}

/// `lowest[run][generation]` is the lowest stored fitness of that generation, if it has any. The
/// result is in the user's sign.
pub(crate) fn history(lowest: &[Vec<Option<f64>>], goal: Goal) -> Vec<Spread> {
    let so_far = |run: &Vec<Option<f64>>| {
        let keep_lowest = |best: &mut Option<f64>, fitness: &Option<f64>| {
            *best = best.iter().chain(fitness).copied().reduce(f64::min);
            Some(*best)
        };
        Vec::from_iter(run.iter().scan(None, keep_lowest))
    };
    let runs = Vec::from_iter(lowest.iter().map(so_far));
    let spread = |generation: usize| {
        let mut bests = Vec::from_iter(runs.iter().filter_map(|run| *run.get(generation)?));
        bests.sort_by(f64::total_cmp);
        let (best, worst, runs) = (*bests.first()?, *bests.last()?, bests.len());
        let median = bests[(runs - 1) / 2].midpoint(bests[runs / 2]);
        let [best, median, worst] = [best, median, worst].map(|fitness| goal.turn(fitness));
        Some(Spread { generation, runs, best, median, worst })
    };
    evenly(runs.iter().map(Vec::len).max().unwrap_or(0), MOST_POINTS).filter_map(spread).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_counts_with_its_best_so_far_for_as_far_as_it_has_come() {
        let lowest = [
            vec![Some(8.0), Some(9.0), Some(1.0)],
            vec![None, Some(4.0), None],
            vec![Some(6.0), Some(5.0)],
        ];
        let figures = |goal| {
            let points = history(&lowest, goal).into_iter();
            Vec::from_iter(points.map(|p| (p.generation, p.runs, [p.best, p.median, p.worst])))
        };
        assert_eq!(
            figures(Goal::Minimize),
            [(0, 2, [6.0, 7.0, 8.0]), (1, 3, [4.0, 5.0, 8.0]), (2, 2, [1.0, 2.5, 4.0])]
        );
        assert_eq!(figures(Goal::Maximize)[2].2, [-1.0, -2.5, -4.0]);
    }

    #[test]
    fn a_result_in_a_generation_that_is_left_out_still_counts() {
        let mut run = vec![Some(2.0); 10 * MOST_POINTS];
        run[1] = Some(1.0);
        let points = history(&[run], Goal::Minimize);
        assert!(points.len() <= MOST_POINTS && points[1].generation > 1);
        assert_eq!([points[0].best, points[1].best], [2.0, 1.0]);
    }
}
