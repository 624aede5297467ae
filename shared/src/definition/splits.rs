//! Which images have which role in a run.

use serde::Serialize;

use super::Definition;
use crate::images::Blob;
use crate::split::Split;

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
        let parts = self.images.iter().flat_map(|images| [Some(images.train), images.test]);
        parts.flatten().map(|part| part.blob).collect()
    }

    /// How many images have each role.
    pub fn split_sizes(&self) -> Option<SplitSizes> {
        let (data, images) = (self.spec.data.as_ref()?, self.images.as_ref()?);
        let (train, validation) = (data.train? as usize, data.validation? as usize);
        let test = images.test.map_or(images.train.images - train - validation, |part| part.images);
        Some(SplitSizes { train, validation, test })
    }

    /// The images of `run`, unless the objective has none.
    pub fn splits(&self, run: usize) -> Option<Splits> {
        let (images, sizes) = self.images().zip(self.split_sizes())?;
        let order = Some(self.run_seed(run).derive("split", 0));
        let stretch = |start, count| Split { part: images.train, order, start, count };
        let drawn = sizes.train + sizes.validation;
        Some(Splits {
            train: stretch(0, sizes.train),
            validation: stretch(sizes.train, sizes.validation),
            drawn: stretch(0, drawn),
            test: images.test.map_or(stretch(drawn, sizes.test), Split::whole),
            unlabelled: None,
        })
    }
}
