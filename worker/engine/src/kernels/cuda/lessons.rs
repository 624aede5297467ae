//! Collects the gradients of a step, so that one launch moves many arrays of weights.
//!
//! Invariant: nothing writes to a gradient between its layer's backward pass and the step's end.

use super::feed::Feed;
use super::launches::{Learn, UPDATES, Update};
use super::machine::Machine;
use super::memory::Buffer;
use super::param::Param;
use super::sums::Table;
use crate::error::Result;
use crate::solver::{BETA1, BETA2, EPSILON, Rule};

/// The arrays that are yet to move in this step.
#[derive(Default)]
pub struct Lessons(Vec<(Param, Table)>);

impl Lessons {
    /// The rows of `gradient`, each as long as `param`, add up to its gradient.
    pub fn add(&mut self, param: &Param, gradient: Table) {
        self.0.push((param.clone(), gradient));
    }

    /// Moves them all by their rules. A weight that stops being finite makes the step's loss NaN.
    pub fn learn(mut self, machine: &mut impl Machine, feed: &mut Feed) -> Result<()> {
        for lessons in self.0.chunks_mut(UPDATES) {
            let items = lessons.iter().map(|(param, _)| param.layout.extent.packs()).sum();
            let mut updates = lessons.iter_mut().map(update);
            let kernel = Learn {
                updates: std::array::from_fn(|_| updates.next().unwrap_or_default()),
                now: feed.now.read(),
                verdicts: feed.verdicts.write(),
                batch: feed.batch,
                mean_share: (1.0 - BETA1) as f32,
                square_share: (1.0 - BETA2) as f32,
                epsilon: EPSILON as f32,
            };
            machine.launch(items, kernel)?;
        }
        Ok(())
    }
}

fn update((param, gradient): &mut (Param, Table)) -> Update<'_> {
    let (decay, momentum, boost) = match param.rule.expect("an array with a gradient has a rule") {
        Rule::Adam { decay } => (decay, 0.0, 0.0),
        Rule::Sgd { decay, momentum, boost } => (decay, momentum, boost),
    };
    Update {
        gradient: gradient.read(),
        value: param.value.write(),
        moments: param.moments.each_mut().map(Buffer::write),
        rounded: param.rounded.write(),
        decay,
        momentum,
        boost,
    }
}
