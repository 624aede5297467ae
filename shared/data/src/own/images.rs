//! The decoded images of all batches, numbered through.

use rayon::prelude::*;
use swarmtune_shared::images::{Preprocessing, Shape};

use super::Batch;
use crate::picture::Decoded;
use crate::{Error, Surroundings, Unit};

pub struct Images<'a> {
    batches: &'a [Batch],
    decoded: Vec<Decoded>,
}

impl<'a> Images<'a> {
    pub fn decode(
        batches: &'a [Batch],
        shape: Shape,
        preprocessing: &Preprocessing,
        surroundings: &Surroundings<'_>,
    ) -> Result<Images<'a>, Error> {
        let decode =
            |batch: &Batch| Decoded::of(&*batch.pictures, shape, preprocessing, surroundings);
        Ok(Images { batches, decoded: batches.iter().map(decode).collect::<Result<_, _>>()? })
    }

    /// The batch of the `index`th image, and its place there.
    fn locate(&self, mut index: usize) -> (usize, usize) {
        let mut batch = 0;
        while index >= self.batches[batch].tags.len() {
            index -= self.batches[batch].tags.len();
            batch += 1;
        }
        (batch, index)
    }

    pub fn read(&self, index: usize, image: &mut [u8]) -> Result<(), Error> {
        let (batch, place) = self.locate(index);
        self.decoded[batch].read(place, image)
    }

    pub fn origin(&self, index: usize) -> String {
        let (batch, place) = self.locate(index);
        self.batches[batch].pictures.origin(place)
    }

    /// The hash of each image.
    pub fn looks(
        &self,
        shape: Shape,
        around: &Surroundings<'_>,
    ) -> Result<Vec<blake3::Hash>, Error> {
        let count = self.batches.iter().map(|batch| batch.tags.len()).sum::<usize>();
        around.progress.start("comparing", Some(count as u64), Unit::Images);
        let look = |image: &mut Vec<u8>, index| {
            around.progress.advance(1);
            self.read(index, image).map(|()| blake3::hash(image))
        };
        (0..count).into_par_iter().map_init(|| vec![0; shape.values()], look).collect()
    }
}
