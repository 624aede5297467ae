//! Decodes pictures on every core, into a file, so that memory does not grow with the set.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rayon::prelude::*;
use swarmtune_shared::definition::MAX_DATA_BYTES;
use swarmtune_shared::images::{Preprocessing, Shape};
use swarmtune_shared::text::counted;

use super::Pictures;
use super::cache::Entry;
use crate::error::listed;
use crate::{Error, Surroundings, Unit};

/// Images of one shape, in the order of their pictures.
pub struct Decoded {
    file: File,
    folder: PathBuf,
}

impl Decoded {
    /// Decodes `pictures`, unless the cache has them.
    pub fn of(
        pictures: &dyn Pictures,
        shape: Shape,
        preprocessing: &Preprocessing,
        surroundings: &Surroundings<'_>,
    ) -> Result<Decoded, Error> {
        let bytes = pictures.count() as u64 * shape.values() as u64;
        if bytes > MAX_DATA_BYTES {
            let (count, limit) = (pictures.count(), MAX_DATA_BYTES >> 30);
            let cause =
                format!("{count} images of {shape} are over {limit} GiB; lower `data.size`");
            return Err(Error::unusable(pictures.home(), cause));
        }
        let fill = |file: &File| decode(pictures, shape, preprocessing, file, surroundings);
        let recipe = serde_json::json!([shape, preprocessing]).to_string();
        let file = match pictures.stamp().map(|stamp| Entry::new(surroundings, stamp, &recipe)) {
            Some(entry) => match entry.open() {
                Some(file) if file.metadata().is_ok_and(|file| file.len() == bytes) => file,
                _ => {
                    let draft = entry.draft()?;
                    fill(draft.as_file())?;
                    let file = draft.as_file().try_clone();
                    entry.publish(draft)?;
                    file.map_err(|cause| surroundings.cache_fault(cause))?
                }
            },
            None => surroundings.scratch_file().and_then(|file| fill(&file).map(|()| file))?,
        };
        Ok(Decoded { file, folder: surroundings.cache.clone() })
    }

    /// Fills `image` with the `index`th.
    pub fn read(&self, index: usize, image: &mut [u8]) -> Result<(), Error> {
        let read = self.file.read_exact_at(image, index as u64 * image.len() as u64);
        read.map_err(Error::unreadable(&self.folder))
    }
}

fn decode(
    pictures: &dyn Pictures,
    shape: Shape,
    preprocessing: &Preprocessing,
    to: &File,
    surroundings: &Surroundings<'_>,
) -> Result<(), Error> {
    surroundings.progress.start("decoding", Some(pictures.count() as u64), Unit::Images);
    let complaint = |index: usize| {
        surroundings.progress.advance(1);
        match pictures.raster(index, preprocessing).and_then(|raster| raster.fit(shape)) {
            Ok(image) => to.write_all_at(&image, index as u64 * image.len() as u64).err().map(Err),
            Err(flaw) => Some(Ok(format!("{}: {flaw}", pictures.origin(index)))),
        }
    };
    let complaints: Result<Vec<_>, _> =
        (0..pictures.count()).into_par_iter().filter_map(complaint).collect();
    let complaints = complaints.map_err(|cause| surroundings.cache_fault(cause))?;
    if complaints.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "{} cannot be read. Mend or remove each, or list its file in `data.exclude`:{}",
        counted(complaints.len(), "image"),
        listed(complaints)
    );
    Err(Error::unusable(pictures.home(), cause))
}
