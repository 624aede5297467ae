//! Unpacks the archives that sets are published in.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use crate::formats::unpacked;
use crate::surroundings::Watched;
use crate::{Progress, Unit};

/// The archive with the pictures, inside Caltech-101's zip file.
const IN_ZIP: &str = "caltech-101/101_ObjectCategories.tar.gz";

pub fn is_one(path: &Path) -> bool {
    let name = path.to_string_lossy();
    name.ends_with(".tar.gz") || name.ends_with(".zip")
}

pub fn unpack(archive: &Path, into: &Path, progress: &dyn Progress) -> io::Result<()> {
    let file = File::open(archive)?;
    progress.start("unpacking", Some(file.metadata()?.len()), Unit::Bytes);
    if archive.extension().is_some_and(|ending| ending == "zip") {
        return untar(Watched(zip::ZipArchive::new(file)?.by_name(IN_ZIP)?, progress), into);
    }
    untar(Watched(file, progress), into)
}

fn untar(packed: impl Read, into: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(unpacked(BufReader::new(packed))?);
    archive.unpack(into)?;
    // Gzip's own checksum comes after the last file.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

/// Moves in whatever `to` lacks, each file or folder in one step, and replaces nothing.
pub fn move_missing(from: &Path, to: &Path) -> io::Result<()> {
    if !to.exists() {
        // Otherwise a power cut could keep a new name and lose its content.
        for entry in walkdir::WalkDir::new(from) {
            File::open(entry?.path())?.sync_all()?;
        }
        return fs::rename(from, to);
    }
    if from.is_dir() {
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            move_missing(&from.join(&name), &to.join(name))?;
        }
    }
    Ok(())
}
