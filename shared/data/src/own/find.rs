//! Tells what kind of set a path holds, and hands it to that kind's reader.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use swarmtune_shared::spec::Data;
use swarmtune_shared::text::counted;

use super::table::Table;
use super::words::{Role, folded};
use super::{Batch, Tag, arrays, file_list, folder, pixel_table};
use crate::error::listed;
use crate::formats::unpacked;
use crate::picture::{Files, Listing, list_images_except};
use crate::{Error, Surroundings};

const KINDS: &str =
    "`data.path` takes a folder of images, an .npz, .npy or IDX file, or a CSV file";

/// Looks for images as a spec says, and keeps what its user should hear.
pub struct Finder<'a> {
    pub data: &'a Data,
    pub surroundings: &'a Surroundings<'a>,
    pub notes: Vec<String>,
    /// The entries of `exclude`, and those of them that have matched.
    exclusions: Vec<PathBuf>,
    matched: HashSet<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Npz,
    Npy,
    Idx,
    Table,
}

impl<'a> Finder<'a> {
    pub fn new(data: &'a Data, surroundings: &'a Surroundings<'a>) -> Finder<'a> {
        let exclusions = data.exclude.iter().map(|entry| folded_path(entry)).collect();
        Finder { data, surroundings, notes: Vec::new(), exclusions, matched: HashSet::new() }
    }

    pub fn find(&mut self, path: &Path) -> Result<Vec<Batch>, Error> {
        self.find_with(path, |images| folder::tags(path, images))
    }

    /// Like [`Finder::find`], but sub-folders and labels mean nothing.
    pub fn find_unlabelled(&mut self, path: &Path) -> Result<Vec<Batch>, Error> {
        let mut batches = self.find_with(path, |images| Ok(vec![Tag::default(); images.len()]))?;
        for tag in batches.iter_mut().flat_map(|batch| &mut batch.tags) {
            (tag.label, tag.role) = (None, Role::Unlabelled);
        }
        Ok(batches)
    }

    pub fn into_notes(mut self) -> Vec<String> {
        let idle =
            self.data.exclude.iter().enumerate().filter(|(at, _)| !self.matched.contains(at));
        let idle = listed(idle.map(|(_, entry)| entry));
        if !idle.is_empty() {
            self.notes.push(format!("nothing is called as these in `data.exclude`:{idle}"));
        }
        self.notes
    }

    /// Whether `exclude` names this file or folder, or one above it and below `root`.
    pub fn excludes(&mut self, root: &Path, path: &Path) -> bool {
        if self.exclusions.is_empty() {
            return false;
        }
        let depth = path.strip_prefix(root).unwrap_or(path).components().count();
        let path = folded_path(&path.to_string_lossy());
        let names = |entry| path.ancestors().take(depth).any(|above| above.ends_with(entry));
        let found =
            self.exclusions.iter().position(|entry| entry.iter().count() > 0 && names(entry));
        self.matched.extend(found);
        found.is_some()
    }

    /// Tells the user what was passed over, if anything.
    pub fn note_unused(&mut self, place: &Path, noun: &str, unused: &[impl std::fmt::Display]) {
        if !unused.is_empty() {
            let (place, count) = (place.display(), counted(unused.len(), noun));
            self.notes.push(format!("{place}: {count} not used:{}", listed(unused)));
        }
    }

    fn find_with(
        &mut self,
        path: &Path,
        tags: impl Fn(&[PathBuf]) -> Result<Vec<Tag>, Error>,
    ) -> Result<Vec<Batch>, Error> {
        if !fs::metadata(path).map_err(Error::unreadable(path))?.is_dir() {
            return self.read_file(path);
        }
        let Listing { images, others } = list_images_except(path, |it| self.excludes(path, it))?;
        if images.is_empty() {
            return self.read_files(path, others);
        }
        self.note_unused(path, "other file", &Vec::from_iter(others.iter().map(|it| it.display())));
        let tags = tags(&images)?;
        let list = others.iter().find(|file| kind_by_name(file) == Some(FileKind::Table));
        if let Some(list) = list.filter(|_| tags.iter().all(|tag| tag.label.is_none())) {
            self.notes.push(format!("if {} holds labels, make it `data.path`", list.display()));
        }
        Ok(vec![Batch { pictures: Box::new(Files::new(path.into(), images)?), tags }])
    }

    fn read_file(&mut self, file: &Path) -> Result<Vec<Batch>, Error> {
        match kind_by_content(file)? {
            FileKind::Table => Ok(vec![self.read_table(file, Role::Train)?]),
            kind => arrays::read_file(self, file, kind),
        }
    }

    /// Reads a folder that has arrays or tables in place of image files.
    fn read_files(&mut self, folder: &Path, files: Vec<PathBuf>) -> Result<Vec<Batch>, Error> {
        let name =
            |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let role = |file: &Path| Role::mentioned_in(&name(file));
        // Some tools keep each file both packed and unpacked.
        let is_twin = |file: &Path| {
            file.extension().is_some_and(|ending| ending == "gz")
                && file.with_extension("").is_file()
        };
        let known = files.iter().filter(|file| !is_twin(file));
        let mut known: Vec<_> = known.filter_map(|it| Some((&**it, kind_by_name(it)?))).collect();
        if known.iter().any(|&(_, kind)| kind != FileKind::Table) {
            known.retain(|&(_, kind)| kind != FileKind::Table);
        } else if known.iter().any(|(file, _)| role(file).is_some()) {
            known.retain(|(file, _)| role(file).is_some());
        }
        let used: HashSet<_> = known.iter().map(|&(file, _)| file).collect();
        let unused = files.iter().filter(|file| !is_twin(file) && !used.contains(file.as_path()));
        self.note_unused(folder, "other file", &Vec::from_iter(unused.map(|it| it.display())));

        match known[..] {
            [] => Err(Error::unusable(folder, format_args!("it holds no images. {KINDS}"))),
            [(file, _)] => self.read_file(file),
            [(first, FileKind::Table), ..] if role(first).is_none() => {
                let tables = listed(used.iter().map(|file| name(file)));
                Err(Error::unusable(folder, format!("make one of these `data.path`:{tables}")))
            }
            [(_, FileKind::Table), ..] => {
                let read = |(file, _)| self.read_table(file, role(file).unwrap_or_default());
                known.into_iter().map(read).collect()
            }
            _ => arrays::read_files(self, folder, &known),
        }
    }

    fn read_table(&mut self, file: &Path, role: Role) -> Result<Batch, Error> {
        let table = Table::open(file, self.data.label.as_deref())?;
        match table.columns.file {
            Some(_) => file_list::read(self, table, role),
            None => pixel_table::read(self, table, role),
        }
    }
}

/// A path as any system writes it, in any letter case.
pub fn folded_path(path: &str) -> PathBuf {
    folded(path).split(['/', '\\']).filter(|name| !["", "."].contains(name)).collect()
}

fn kind_by_name(file: &Path) -> Option<FileKind> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".bz2");
    match name.rsplit(['.', '-']).next()? {
        "npz" => Some(FileKind::Npz),
        "npy" => Some(FileKind::Npy),
        "idx" | "ubyte" => Some(FileKind::Idx),
        "csv" | "tsv" => Some(FileKind::Table),
        _ => None,
    }
}

fn kind_by_content(file: &Path) -> Result<FileKind, Error> {
    // The readers open it again, which a pipe would not survive.
    if !file.is_file() {
        return Err(Error::unusable(file, format_args!("it is no ordinary file. {KINDS}")));
    }
    let mut start = Vec::new();
    let opened = File::open(file).map(BufReader::new).and_then(unpacked);
    opened.and_then(|it| it.take(16).read_to_end(&mut start)).map_err(Error::unreadable(file))?;
    match start[..] {
        [] => Err(Error::unusable(file, "the file is empty")),
        [b'P', b'K', 3 | 5, ..] => Ok(FileKind::Npz),
        [0x93, b'N', ..] => Ok(FileKind::Npy),
        [0, 0, ..] => Ok(FileKind::Idx),
        _ if kind_by_name(file).is_none() && image::guess_format(&start).is_ok() => {
            Err(Error::unusable(file, format_args!("it is a single image. {KINDS}")))
        }
        _ => Ok(FileKind::Table),
    }
}
