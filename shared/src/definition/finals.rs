//! Which final trainings a run has, given its images.

use super::{Definition, Purpose};
use crate::spec::Mistake;

/// The most pixels that augmentation may shift an image by.
const MAX_SHIFT: usize = 100;

impl Definition {
    /// Fills in and checks the parts of `[final]` that depend on the images.
    pub(super) fn fit_final_to_images(&mut self) -> Result<(), Mistake> {
        let Some((images, splits)) = self.images.as_ref().zip(self.splits(0)) else {
            return Ok(());
        };
        let last = &mut self.spec.final_training;
        if let Some(augment) = &mut last.augment {
            let side = images.shape.height.min(images.shape.width);
            let most = (side / 2).min(MAX_SHIFT);
            let shift = *augment.shift.get_or_insert((side / 12).max(1).min(most));
            if shift > most {
                let complaint =
                    format!("is {shift}, but {} images allow at most {most}", images.shape);
                return Err(Mistake::new("final.augment.shift", complaint));
            }
        }
        let available = if last.include_validation { splits.drawn } else { splits.train }.count;
        let classes = images.classes.len();
        let complaint = match last.labels {
            Some(labels) if labels < classes.max(2) => {
                format!("is {labels}, which is too few for {classes} classes")
            }
            Some(labels) if labels > available => {
                format!("is {labels}, but there are only {available} training images")
            }
            _ => return Ok(()),
        };
        Err(Mistake::new("final.labels", complaint))
    }

    /// How often a classifier is trained and tested: never, without labels.
    pub fn repeats(&self) -> usize {
        let has_labels = self.images().is_some_and(|images| !images.classes.is_empty());
        if has_labels { self.spec.final_training.repeats } else { 0 }
    }

    /// The epochs of [`Purpose::AutoEncoder`], or 0 where there is no such training.
    pub fn encoder_epochs(&self) -> u64 {
        let last = &self.spec.final_training;
        let Some(fcae) = self.spec.fcae.as_ref().filter(|_| last.repeats > 0) else { return 0 };
        last.encoder_epochs.unwrap_or(match (self.repeats(), &fcae.architecture) {
            // The auto-encoder is then all that the search leaves.
            (0, _) => last.epochs.unwrap_or_default(),
            (_, Some(_)) => 0,
            (_, None) => fcae.epochs,
        })
    }

    /// The final trainings of one run, each with its candidate's place: 0 for the run's best, and
    /// then the baselines.
    pub fn finals(&self) -> Vec<(usize, Purpose)> {
        let (last, mut finals) = (&self.spec.final_training, Vec::new());
        for place in 0..=last.baselines.len() {
            if self.encoder_epochs() > 0 && (place == 0 || last.pretrain) {
                finals.push((place, Purpose::AutoEncoder));
            }
            finals.extend((0..self.repeats()).map(|repeat| (place, Purpose::Final { repeat })));
        }
        finals
    }
}
