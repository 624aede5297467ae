//! Keeps what was learnt from files for as long as they stay unchanged.
//!
//! Invariant: an entry is named by all that it was made from, and appears whole or not at all. So
//! processes can share the folder, and anyone can empty it.

use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::{Error, Surroundings};

const UNUSED_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
/// A draft that has not been written to for this long is a dead process's.
const ABANDONED_FOR: Duration = Duration::from_secs(3600);
const DRAFT: &str = "partial-";

pub struct Entry<'a> {
    surroundings: &'a Surroundings<'a>,
    path: PathBuf,
}

impl<'a> Entry<'a> {
    /// The entry for what `recipe` makes of the files with this `stamp`.
    pub fn new(surroundings: &'a Surroundings<'a>, stamp: blake3::Hash, recipe: &str) -> Entry<'a> {
        // Another release may decode otherwise.
        let recipe = format!("{} {recipe}", env!("CARGO_PKG_VERSION"));
        let name = blake3::keyed_hash(stamp.as_bytes(), recipe.as_bytes());
        Entry { surroundings, path: surroundings.cache.join(name.to_string()) }
    }

    pub fn open(&self) -> Option<File> {
        let file = File::open(&self.path).ok()?;
        file.set_modified(SystemTime::now()).ok();
        Some(file)
    }

    /// Starts the entry, after making room.
    pub fn draft(&self) -> Result<NamedTempFile, Error> {
        let folder = self.surroundings.cache_folder()?;
        for other in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_draft = other.file_name().to_string_lossy().starts_with(DRAFT);
            let age = other.metadata().and_then(|file| file.modified()).map(|at| at.elapsed().ok());
            if age.ok().flatten() > Some(if is_draft { ABANDONED_FOR } else { UNUSED_FOR }) {
                fs::remove_file(other.path()).ok();
            }
        }
        NamedTempFile::with_prefix_in(DRAFT, folder).map_err(|e| self.surroundings.cache_fault(e))
    }

    pub fn publish(&self, draft: NamedTempFile) -> Result<(), Error> {
        draft.as_file().sync_all().map_err(|cause| self.surroundings.cache_fault(cause))?;
        // If the folder was emptied meanwhile, the next reader only has to decode again.
        draft.persist(&self.path).ok();
        Ok(())
    }

    pub fn read_json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_reader(BufReader::new(self.open()?)).ok()
    }

    pub fn write_json(&self, value: &impl Serialize) -> Result<(), Error> {
        let (mut draft, json) =
            (self.draft()?, serde_json::to_vec(value).expect("it is plain data"));
        draft.write_all(&json).map_err(|cause| self.surroundings.cache_fault(cause))?;
        self.publish(draft)
    }
}
