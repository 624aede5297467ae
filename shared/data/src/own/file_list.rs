//! A table that lists image files, with their labels and groups.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use swarmtune_shared::text::counted;
use unicode_normalization::UnicodeNormalization;

use super::Batch;
use super::find::{Finder, folded_path};
use super::table::Table;
use super::words::Role;
use crate::Error;
use crate::error::listed;
use crate::picture::{Files, list_images};

pub fn read(finder: &mut Finder<'_>, table: Table, role: Role) -> Result<Batch, Error> {
    let unused = table.other_columns().map(|(_, name)| name).filter(|name| !name.is_empty());
    let unused: Vec<_> = unused.collect();
    if table.columns.label.is_none() && !unused.is_empty() {
        let cause = "no column is called `label`; name the one with the classes in `data.label`:";
        return Err(Error::unusable(&table.path, format_args!("{cause}{}", listed(unused))));
    }
    finder.note_unused(&table.path, "column", &unused);

    let mut folder = Folder { path: table.path.parent().unwrap_or(Path::new("")), by_stem: None };
    let (mut listed_files, mut lost) = (Vec::new(), Vec::new());
    table.each_row(|row| {
        let name = table.columns.file.map_or(Ok(""), |column| row.text(column))?;
        if !finder.excludes(Path::new(""), Path::new(name)) {
            match folder.resolve(name) {
                Ok(file) => listed_files.push((file, table.tag(row, role)?)),
                Err(cause) => lost.push(format!("line {}: {name:?} {cause}", row.line)),
            }
        }
        Ok(())
    })?;
    if !lost.is_empty() || listed_files.is_empty() {
        let (count, lost) = (counted(lost.len(), "file"), listed(lost));
        let cause = format!("{count} cannot be found. Paths start from this file's folder:{lost}");
        return Err(Error::unusable(&table.path, cause));
    }
    // Sorting the sheet must not change the splits.
    listed_files.sort_by_cached_key(|(file, _)| folded_path(&file.to_string_lossy()));
    let (paths, tags) = listed_files.into_iter().unzip();
    Ok(Batch { pictures: Box::new(Files::new(table.path, paths)?), tags })
}

/// The folder that a table lies in.
struct Folder<'a> {
    path: &'a Path,
    /// Its images by their names without an ending, once a path has led nowhere.
    by_stem: Option<HashMap<PathBuf, Vec<PathBuf>>>,
}

impl Folder<'_> {
    /// The file at `name`, or else the one image below this folder whose path ends so. Lists that
    /// come with public sets leave out the folder or the ending, and Windows ignores letter case.
    fn resolve(&mut self, name: &str) -> Result<PathBuf, String> {
        let typed = name.replace('\\', "/");
        // An accent has two encodings, and macOS names files in the other.
        let spellings = [typed.clone(), typed.nfc().collect(), typed.nfd().collect()];
        if let Some(file) =
            spellings.map(|it| self.path.join(it)).into_iter().find(|it| it.is_file())
        {
            return Ok(file);
        }
        let stem = |path: &Path| PathBuf::from(path.file_stem().unwrap_or_default());
        let folded = |file: &Path| folded_path(&file.to_string_lossy());
        let by_stem = self.by_stem.get_or_insert_with(|| {
            let mut by_stem = HashMap::<_, Vec<_>>::new();
            let listing = list_images(&self.path.join("."));
            for file in listing.unwrap_or_default().images {
                by_stem.entry(stem(&folded(&file))).or_default().push(file);
            }
            by_stem
        });
        let wanted = folded_path(name);
        let ends_so = |file: &&PathBuf| {
            folded(file).ends_with(&wanted) || folded(file).with_extension("").ends_with(&wanted)
        };
        let mut stems = vec![stem(&wanted), wanted.file_name().unwrap_or_default().into()];
        stems.dedup();
        let mut found = stems.iter().filter_map(|stem| by_stem.get(stem)).flatten().filter(ends_so);
        match (found.next(), found.next()) {
            (Some(file), None) => Ok(file.components().collect()),
            (Some(one), Some(other)) => {
                Err(format!("may be {} or {}", one.display(), other.display()))
            }
            _ => Err("is not there".into()),
        }
    }
}
