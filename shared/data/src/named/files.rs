//! Finds a set's files under the names that people keep them by, and unpacks them.

use std::borrow::Cow;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::formats::{Flaw, unpacked};

/// Several times the largest file that is read whole, so that a stray file cannot fill the memory.
const MOST_BYTES: u64 = 256 << 20;

/// One of a set's files, as it is on disk.
pub struct DataFile {
    pub path: PathBuf,
    pub content: Cow<'static, [u8]>,
    /// Where a fresh copy is published.
    pub url: &'static str,
}

impl DataFile {
    /// Reads the file that its makers call `name`, if it is in `folder` or one of `subfolders`.
    pub fn find(
        folder: &Path,
        subfolders: &[&str],
        name: &str,
        url: &'static str,
    ) -> Result<Option<DataFile>, Error> {
        let Some(path) = locate(folder, subfolders, name)? else { return Ok(None) };
        let content = fs::File::open(&path).and_then(read_capped);
        let content = content.map_err(Error::unreadable(&path))?.into();
        Ok(Some(DataFile { path, content, url }))
    }

    /// Gives the unpacked content to `reader`, and names this file in any complaint.
    pub fn parse<T>(self, reader: impl FnOnce(&[u8]) -> Result<T, Flaw>) -> Result<T, Error> {
        unpack(&self.content).and_then(|content| reader(&content)).map_err(|flaw| {
            Error::Malformed { file: self.path, cause: flaw.to_string(), url: self.url.into() }
        })
    }
}

/// Where the file that its makers call `name` is, if it is in `folder` or one of `subfolders`.
pub fn locate(folder: &Path, subfolders: &[&str], name: &str) -> Result<Option<PathBuf>, Error> {
    for subfolder in [""].iter().chain(subfolders) {
        for spelling in spellings(name) {
            let path = folder.join(subfolder).join(spelling);
            match fs::metadata(&path) {
                // Some archives unpack each file into a folder of the same name.
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Ok(Some(path)),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::Unreadable { file: path, cause }),
            }
        }
    }
    Ok(None)
}

/// The makers' name first, then the same unpacked or packed, and with `-idx` as `.idx`.
fn spellings(name: &str) -> Vec<String> {
    let bare = name.trim_end_matches(".gz").trim_end_matches(".bz2");
    let mut names = vec![name.to_owned()];
    for stem in [bare, &bare.replace("-idx", ".idx")] {
        for ending in ["", ".gz", ".bz2"] {
            let spelling = format!("{stem}{ending}");
            if !names.contains(&spelling) {
                names.push(spelling);
            }
        }
    }
    names
}

/// Stops one byte past the limit, which [`unpack`] then refuses.
fn read_capped(from: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    from.take(MOST_BYTES + 1).read_to_end(&mut content)?;
    Ok(content)
}

fn unpack(content: &[u8]) -> Result<Vec<u8>, Flaw> {
    match unpacked(content).and_then(read_capped) {
        Err(cause) => {
            Err(Flaw::new(format!("the compressed file is cut off or damaged ({cause})")))
        }
        Ok(content) if content.is_empty() => Err(Flaw::new("the file is empty")),
        Ok(content) if content.len() as u64 > MOST_BYTES => {
            Err(Flaw::new("the file is far larger than any in this set"))
        }
        Ok(content) => Ok(content),
    }
}
