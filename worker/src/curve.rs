//! Records a learning curve.
//!
//! Invariant: where its points lie follows from the task, and it is part of a checkpoint. So an
//! interrupted training records the same curve.

use serde::{Deserialize, Serialize};
use swarmtune_engine::Score;
use swarmtune_shared::details::CurvePoint;
use swarmtune_shared::network::Loss;
use swarmtune_shared::task::Training;

/// The points of a curve, if it has that many steps.
const POINTS: u64 = 100;
/// How many of them may be tested: the most that costs a tenth of the training, or else the first.
const TESTS: [u64; 6] = [5, 10, 20, 25, 50, 100];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Curve {
    pub points: Vec<CurvePoint>,
    steps: u64,
    /// How many points there will be.
    length: u64,
    /// Every so many points are tested.
    test_every: Option<u64>,
    /// The summed losses of the steps since the last point.
    sum: f64,
}

impl Curve {
    pub fn new(Training { plan, score, record, .. }: &Training) -> Curve {
        let length = if *record { POINTS.min(plan.steps) } else { 1 };
        // Training on an image takes as long as testing three.
        let affordable = 0.3 * plan.steps as f64 * plan.batch as f64 / score.count as f64;
        let tests =
            TESTS.into_iter().rfind(|&tests| tests as f64 <= affordable).unwrap_or(TESTS[0]);
        let test_every =
            (plan.network.loss() == Loss::CrossEntropy).then(|| length.div_ceil(tests));
        Curve { points: Vec::new(), steps: plan.steps, length, test_every, sum: 0.0 }
    }

    /// The step at which the next point lies.
    pub fn next_step(&self) -> u64 {
        let share = u128::from(self.steps) * (self.points.len() as u128 + 1);
        (share / u128::from(self.length)) as u64
    }

    /// Takes the losses of the steps up to `step`, and says whether a test is due there. The last
    /// point is left to the score that ends the training.
    pub fn add(&mut self, losses: &[f64], step: u64) -> bool {
        losses.iter().for_each(|loss| self.sum += loss);
        if step < self.next_step() {
            return false;
        }
        let steps = step - self.points.last().map_or(0, |last| last.step);
        let loss = std::mem::take(&mut self.sum) / steps as f64;
        self.points.push(CurvePoint { step, loss, test_error: None });
        step < self.steps
            && self.test_every.is_some_and(|every| (self.points.len() as u64).is_multiple_of(every))
    }

    /// Gives the last point its test error.
    pub fn note_test(&mut self, score: &Score) {
        if let Some(point) = self.points.last_mut() {
            point.test_error = score.accuracy().map(|accuracy| 1.0 - accuracy);
        }
    }
}
