//! What reading a set needs from the machine: folders, a place to download from, and a watcher.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::Error;

/// Where a set is read, and who watches.
pub struct Surroundings<'a> {
    /// Holds each named set, in a folder of its name.
    pub named_sets: PathBuf,
    /// Holds decoded images, and parts on their way to the store. It may be emptied at any time.
    pub cache: PathBuf,
    /// Where a named set that is missing comes from.
    pub downloads: Downloads,
    /// Hears of the long steps.
    pub progress: &'a dyn Progress,
}

/// Where missing sets are fetched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Downloads {
    /// At their makers' addresses.
    Makers,
    /// At `<this address>/<set>/<file>`.
    Mirror(String),
    /// Nowhere.
    Off,
}

/// Follows one long step after another. `()` ignores them.
pub trait Progress: Sync {
    /// A step starts, with `total` units to do if that is known.
    fn start(&self, _step: &str, _total: Option<u64>, _unit: Unit) {}

    /// So many more units are done.
    fn advance(&self, _units: u64) {}
}

impl Progress for () {}

/// What a step counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes.
    Bytes,
    /// Images.
    Images,
}

impl Surroundings<'_> {
    /// The cache's folder, made if need be. A user's images are for that user's eyes.
    pub(crate) fn cache_folder(&self) -> Result<&Path, Error> {
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.cache);
        made.map(|()| self.cache.as_path()).map_err(|cause| self.cache_fault(cause))
    }

    /// A file with no name, which is gone once it is closed, however the process ends.
    pub(crate) fn scratch_file(&self) -> Result<File, Error> {
        tempfile::tempfile_in(self.cache_folder()?).map_err(|cause| self.cache_fault(cause))
    }

    pub(crate) fn cache_fault(&self, cause: io::Error) -> Error {
        Error::Unwritable { folder: self.cache.clone(), cause }
    }
}

/// Tells `progress` of the bytes that are read through it.
pub(crate) struct Watched<'a, R>(pub R, pub &'a dyn Progress);

impl<R: io::Read> io::Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| self.1.advance(bytes as u64))
    }
}

/// Copies to the end of `from`. Unlike [`io::copy`], it tells whose fault an error is: the outer
/// one is the writer's, and the inner one the reader's.
pub(crate) fn copy(mut from: impl io::Read, mut to: impl io::Write) -> io::Result<io::Result<u64>> {
    let (mut buffer, mut copied) = (vec![0; 1 << 16], 0);
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(Ok(copied)),
            Ok(bytes) => {
                to.write_all(&buffer[..bytes])?;
                copied += bytes as u64;
            }
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Ok(Err(cause)),
        }
    }
}
