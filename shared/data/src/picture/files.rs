//! Pictures that are a file each.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use swarmtune_shared::images::Preprocessing;

use super::cache::Entry;
use super::{Extent, Pictures, Raster, Survey, decode};
use crate::formats::Flaw;
use crate::{Error, Surroundings, Unit};

pub struct Files {
    home: PathBuf,
    paths: Vec<PathBuf>,
    stamp: blake3::Hash,
}

impl Files {
    pub fn new(home: PathBuf, paths: Vec<PathBuf>) -> Result<Files, Error> {
        let mut stamp = blake3::Hasher::new();
        for path in &paths {
            let file = fs::metadata(path).map_err(Error::unreadable(path))?;
            // No program can set the time of the last change, as it can that of the last write.
            let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
            stamp.update([file.ino(), file.len()].map(u64::to_le_bytes).as_flattened());
            stamp.update(times.map(i64::to_le_bytes).as_flattened());
        }
        Ok(Files { home, paths, stamp: stamp.finalize() })
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }
}

impl Pictures for Files {
    fn home(&self) -> &Path {
        &self.home
    }

    fn count(&self) -> usize {
        self.paths.len()
    }

    fn origin(&self, index: usize) -> String {
        self.paths[index].display().to_string()
    }

    /// Passes over the files that cannot be read, since decoding then names them all at once.
    fn survey(&self, surroundings: &Surroundings<'_>) -> Result<Survey, Error> {
        let entry = Entry::new(surroundings, self.stamp, "survey");
        if let Some(survey) = entry.read_json() {
            return Ok(survey);
        }
        let (progress, has_colour) = (surroundings.progress, AtomicBool::new(false));
        progress.start("looking at", Some(self.count() as u64), Unit::Images);
        let look = |path: &PathBuf| {
            progress.advance(1);
            look_at(path, &has_colour).ok()
        };
        let survey = self.paths.par_iter().filter_map(look).reduce(Survey::default, Survey::join);
        let survey = Survey { channels: if has_colour.into_inner() { 3 } else { 1 }, ..survey };
        if survey.sizes.len() == self.count() {
            entry.write_json(&survey)?;
        }
        Ok(survey)
    }

    fn raster(&self, index: usize, preprocessing: &Preprocessing) -> Result<Raster, Flaw> {
        decode::open(&self.paths[index])?.raster(preprocessing)
    }

    fn stamp(&self) -> Option<blake3::Hash> {
        Some(self.stamp)
    }
}

/// Reads no more than the header, unless the pixels can tell something new. Many a grey picture is
/// saved with three equal planes.
fn look_at(path: &Path, has_colour: &AtomicBool) -> Result<Survey, Flaw> {
    let opened = decode::open(path)?;
    let mut survey = Survey { sizes: vec![opened.size()], ..Survey::default() };
    let (is_deep, mut is_coloured) = (opened.is_deep(), false);
    if is_deep || opened.has_colour_planes() && !has_colour.load(Relaxed) {
        opened.visit_pixels(|colours| {
            is_coloured |= colours.iter().any(|&colour| colour != colours[0]);
            if is_deep {
                Extent::include(&mut survey.extent, colours);
            }
        })?;
        has_colour.fetch_or(is_coloured, Relaxed);
    }
    Ok(survey)
}
