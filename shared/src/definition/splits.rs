//! Which images have which role in a run.

use serde::Serialize;

use super::Definition;
use crate::images::Blob;
use crate::split::{Draw, Split};

/// How many images have each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SplitSizes {
    /// Trained on.
    pub train: usize,
    /// Held out during the search.
    pub validation: usize,
    /// Read by final training alone.
    pub test: usize,
}

/// The images of one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Splits {
    /// Trained on.
    pub train: Split,
    /// Held out during the search.
    pub validation: Split,
    /// Those two together.
    pub drawn: Split,
    /// Read by final training alone.
    pub test: Split,
    /// Further images, which only auto-encoders read.
    pub unlabelled: Option<Split>,
}

impl Definition {
    /// The blobs that must be stored before the search is.
    pub fn blobs(&self) -> Vec<Blob> {
        let parts = self.images.iter().flat_map(|set| [Some(set.train), set.test, set.unlabelled]);
        parts.flatten().map(|part| part.blob).collect()
    }

    /// How many images have each role.
    pub fn split_sizes(&self) -> Option<SplitSizes> {
        let (data, images) = (self.spec.data.as_ref()?, self.images.as_ref()?);
        let (train, validation) = (data.train? as usize, data.validation? as usize);
        let test = match images.test {
            Some(part) => part.images,
            None if data.path.is_some() => 0,
            None => images.train.images - train - validation,
        };
        Some(SplitSizes { train, validation, test })
    }

    /// The images of `run`, unless the objective has none.
    pub fn splits(&self, run: usize) -> Option<Splits> {
        let (images, sizes) = self.images().zip(self.split_sizes())?;
        let order = Some(self.run_seed(run).derive("split", 0));
        let drawn = sizes.train + sizes.validation;
        // Where the training images start, and where the validation images do.
        let (draw, train, validation) = match images.draw {
            Draw::ValidationFirst { is_given: false, .. } if sizes.validation == 0 => {
                (Draw::Proportional, 0, sizes.train)
            }
            draw @ Draw::ValidationFirst { images, .. } => {
                (draw, images, images - sizes.validation)
            }
            draw => (draw, 0, sizes.train),
        };
        let stretch = |start, count| Split { part: images.train, order, start, count, draw };
        Some(Splits {
            train: stretch(train, sizes.train),
            validation: stretch(validation, sizes.validation),
            drawn: stretch(train.min(validation), drawn),
            test: images.test.map_or(stretch(drawn, sizes.test), Split::whole),
            unlabelled: images.unlabelled.map(Split::whole),
        })
    }
}
