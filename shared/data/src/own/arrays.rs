//! Pairs images with their labels among named arrays: those of an `.npz`, or a file each.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use super::find::{FileKind, Finder};
use super::rows::{Array, Rows};
use super::words::{Role, words};
use super::{Batch, Tag};
use crate::formats::{Flaw, idx, npy, unpacked};
use crate::picture::Pictures;
use crate::{Error, Surroundings};

/// Far more than images, labels and groups for every split.
const MOST_ARRAYS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Images,
    Labels,
    Groups,
}

struct Named {
    file: PathBuf,
    /// Its key in an `.npz`, or else its file's name.
    name: String,
    role: Option<Role>,
    array: Result<Array, Flaw>,
}

/// Reads one file, and the labels that lie beside a file of images under the matching name.
pub fn read_file(
    finder: &mut Finder<'_>,
    file: &Path,
    kind: FileKind,
) -> Result<Vec<Batch>, Error> {
    let mut arrays = open(file, kind, finder.surroundings)?;
    if kind != FileKind::Npz {
        let beside = arrays[0].name.replace("images", "labels").replace("idx3", "idx1");
        let beside = file.with_file_name(beside);
        if beside != file && beside.is_file() {
            arrays.extend(open(&beside, kind, finder.surroundings)?);
        }
        // With no other split beside it, a file called `test` is all that there is to train on.
        arrays.iter_mut().for_each(|array| array.role = None);
    }
    pair(finder, file, arrays)
}

pub fn read_files(
    finder: &mut Finder<'_>,
    folder: &Path,
    files: &[(&Path, FileKind)],
) -> Result<Vec<Batch>, Error> {
    check_count(folder, files.len())?;
    let mut arrays = Vec::new();
    for &(file, kind) in files {
        let of_file = Role::mentioned_in(&file.file_name().unwrap_or_default().to_string_lossy());
        let opened = open(file, kind, finder.surroundings)?.into_iter();
        arrays.extend(opened.map(|array| Named { role: array.role.or(of_file), ..array }));
    }
    pair(finder, folder, arrays)
}

fn check_count(place: &Path, arrays: usize) -> Result<(), Error> {
    if arrays > MOST_ARRAYS {
        let cause =
            format!("it has {arrays} arrays; stack the images into one, and their labels too");
        return Err(Error::unusable(place, cause));
    }
    Ok(())
}

fn open(path: &Path, kind: FileKind, surroundings: &Surroundings<'_>) -> Result<Vec<Named>, Error> {
    let named = |name: &str, mut from: &mut dyn Read| {
        let header = if kind == FileKind::Idx { idx::read_header } else { npy::read_header };
        let array = match header(&mut from) {
            Ok(layout) => Array::spool(layout, from, surroundings)?,
            Err(flaw) => Err(flaw),
        };
        Ok(Named { file: path.into(), name: name.into(), role: Role::mentioned_in(name), array })
    };
    let file = BufReader::new(File::open(path).map_err(Error::unreadable(path))?);
    if kind != FileKind::Npz {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        return Ok(vec![named(&name, &mut unpacked(file).map_err(Error::unreadable(path))?)?]);
    }
    let damaged = |cause| Error::unusable(path, format_args!("it is cut off or damaged ({cause})"));
    let mut archive = zip::ZipArchive::new(file).map_err(damaged)?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(damaged)?;
        let name = member.name().map_err(damaged)?.into_owned();
        let Some(name) = name.strip_suffix(".npy") else {
            let cause = "it is a zip file, but no .npz; unpack it, or save a spreadsheet as CSV";
            return Err(Error::unusable(path, cause));
        };
        check_count(path, index + 1)?;
        arrays.push(named(name, &mut member)?);
    }
    Ok(arrays)
}

fn pair(finder: &mut Finder<'_>, place: &Path, arrays: Vec<Named>) -> Result<Vec<Batch>, Error> {
    let all = Vec::from_iter(arrays.iter().map(|array| array.name.as_str())).join(", ");
    let unclear = |cause: String| {
        let names =
            "name them as in `x_train`, `y_train`, `x_test`, `y_test`, or `images`, `labels`";
        Error::unusable(place, format_args!("{cause}. Its arrays are {all}; {names}"))
    };
    let (mut sorted, mut unused) = (BTreeMap::<_, Named>::new(), Vec::new());
    let (by_name, by_shape): (Vec<_>, Vec<_>) =
        arrays.into_iter().partition(|array| content_by_name(&array.name).is_some());
    let slot = |array: &Named, content| (array.role.unwrap_or_default(), content);
    let taken: Vec<_> =
        by_name.iter().filter_map(|it| Some(slot(it, content_by_name(&it.name)?))).collect();
    let only_one = by_name.len() + by_shape.len() == 1;
    for array in by_name.into_iter().chain(by_shape) {
        let guess = if only_one { Some(Content::Images) } else { content_by_shape(&array) };
        let guess = guess.filter(|&content| !taken.contains(&slot(&array, content)));
        let Some(content) = content_by_name(&array.name).or(guess) else {
            unused.push(array.name);
            continue;
        };
        let name = array.name.clone();
        if let Some(other) = sorted.insert(slot(&array, content), array) {
            return Err(unclear(format!("`{}` and `{name}` seem to have one purpose", other.name)));
        }
    }
    finder.note_unused(place, "array", &unused);

    let mut batches = Vec::new();
    while let Some(((role, content), images)) = sorted.pop_first() {
        if content != Content::Images {
            return Err(unclear(format!("no images go with `{}`", images.name)));
        }
        let pictures = images.into_rows(finder.data.shape.as_deref())?;
        let mut column = |content| match sorted.remove(&(role, content)) {
            Some(array) => array.into_texts(pictures.count()),
            None => Ok(vec![None; pictures.count()]),
        };
        let cells = column(Content::Labels)?.into_iter().zip(column(Content::Groups)?);
        let tag = |(label, group): (Option<_>, _)| Tag {
            label: label.filter(|_| role != Role::Unlabelled),
            group,
            role,
        };
        batches.push(Batch { tags: cells.map(tag).collect(), pictures: Box::new(pictures) });
    }
    if batches.is_empty() { Err(unclear("no array holds images".into())) } else { Ok(batches) }
}

fn content_by_name(name: &str) -> Option<Content> {
    let words = words(name);
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    if has(&["names", "paths", "ids", "mean", "std"]) {
        None
    } else if has(&["group", "groups"]) {
        Some(Content::Groups)
    } else if has(&["y", "label", "labels", "target", "targets"]) {
        Some(Content::Labels)
    } else {
        has(&["x", "image", "images", "img", "imgs", "data", "pixels"]).then_some(Content::Images)
    }
}

/// Images are known by their shape. Anything could be a list, so only one that NumPy named passes
/// for labels.
fn content_by_shape(named: &Named) -> Option<Content> {
    match named.array.as_ref().map(|array| array.layout.extents.len()) {
        Ok(3..) => Some(Content::Images),
        _ => named.name.starts_with("arr_").then_some(Content::Labels),
    }
}

impl Named {
    /// The array's name as a prefix, unless the file's name says it all.
    fn key(&self) -> String {
        if self.file.ends_with(&self.name) { String::new() } else { format!(":{}", self.name) }
    }

    fn refusal(&self) -> impl Fn(Flaw) -> Error + use<> {
        let place = PathBuf::from(format!("{}{}", self.file.display(), self.key()));
        move |flaw| Error::unusable(&place, flaw)
    }

    fn into_rows(self, reshape: Option<&[usize]>) -> Result<Rows, Error> {
        let (refusal, place) = (self.refusal(), format!("{}{}", self.file.display(), self.key()));
        let origin = move |index| format!("{place}[{index}]");
        self.array.and_then(|array| Rows::new(array, reshape, &self.file, origin)).map_err(refusal)
    }

    fn into_texts(self, images: usize) -> Result<Vec<Option<String>>, Error> {
        let refusal = self.refusal();
        self.array.and_then(|array| texts(&array, images)).map_err(refusal)
    }
}

/// The label or the group of each image: a whole number, a text, or the place of a one-hot row's 1.
fn texts(array: &Array, images: usize) -> Result<Vec<Option<String>>, Flaw> {
    let (layout, strides) = (&array.layout, array.layout.strides());
    let plain = |index: usize| match layout.is_text() {
        true => Ok(Some(layout.text(&array.content, index)).filter(|text| !text.trim().is_empty())),
        false => match array.numbers(index, &[0])[0] {
            // Adding zero turns -0 into 0.
            number if number.fract() == 0.0 => Ok(Some((number + 0.0).to_string())),
            number => Err(Flaw::new(format!("entry {index} is {number}, and no whole number"))),
        },
    };
    let one_hot = |row: usize| {
        let offsets = Vec::from_iter((0..layout.extents[1]).map(|class| class * strides[1]));
        let flags = array.numbers(row * strides[0], &offsets).into_iter().enumerate();
        let mut marked = flags.filter(|&(_, flag)| flag != 0.0);
        match (marked.next(), marked.next()) {
            (Some((class, 1.0)), None) => Ok(Some(class.to_string())),
            _ => Err(Flaw::new(format!("row {row} is not one-hot, and an image has one class"))),
        }
    };
    match layout.extents[..] {
        [count] | [count, 1] | [1, count] if count == images => (0..images).map(plain).collect(),
        [count, _] if count == images && !layout.is_text() => (0..images).map(one_hot).collect(),
        ref extents => Err(Flaw::new(format!(
            "its shape is {extents:?}, and there should be one entry for each of {images} images"
        ))),
    }
}
