//! Keeps what a network's frozen layers make of each training image, from its first epoch on.
//!
//! Invariant: an image's features do not depend on the rest of its batch, so keeping them changes
//! no bit of a result.

use swarmtune_shared::plan::Plan;

use crate::error::Result;
use crate::kernels::Kernels;
use crate::model::Model;
use crate::samples::Pick;

pub struct Features {
    /// For each sample, its features once they have been computed.
    known: Vec<Option<Box<[f32]>>>,
}

impl Features {
    /// Room for the features of `samples` images, unless they are better computed in every step.
    pub fn new<K: Kernels>(plan: &Plan, samples: usize) -> Option<Features> {
        (K::IS_HOST && plan.kept_features(samples) > 0)
            .then(|| Features { known: vec![None; samples] })
    }

    /// Stands in for [`Model::run_frozen`] on the batch of `picks`.
    pub fn supply<K: Kernels>(
        &mut self,
        kernels: &mut K,
        model: &mut Model<K>,
        feed: &K::Feed,
        picks: &[Pick],
    ) -> Result<()> {
        let known = picks.iter().map(|pick| self.known[pick.sample as usize].as_deref());
        if let Some(all) = known.collect::<Option<Vec<_>>>() {
            return kernels.write_maps(model.features(), &all.concat());
        }
        model.run_frozen(kernels, feed)?;
        let computed = kernels.read_maps(model.features())?;
        for (pick, values) in picks.iter().zip(computed.chunks(computed.len() / picks.len())) {
            self.known[pick.sample as usize] = Some(values.into());
        }
        Ok(())
    }
}
