//! Reads a named set from its makers' files, and encodes its parts.

mod archive;
mod caltech;
pub mod catalogue;
mod download;
mod files;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use swarmtune_shared::images::{Blob, Images, Part, SetInfo, SetName};

use self::catalogue::{ESL_URL, Entry, Source};
use self::files::DataFile;
use crate::formats::{Flaw, Labelled, cifar, idx, semeion, stl, usps};
use crate::part::{self, Outline};
use crate::set::Contents;
use crate::{Error, ImageSet, Request, Surroundings};

/// The folder that should hold a set.
pub struct Folder<'a> {
    pub name: SetName,
    pub entry: Entry,
    pub path: PathBuf,
    pub surroundings: &'a Surroundings<'a>,
}

impl<'a> Folder<'a> {
    pub fn of(name: SetName, surroundings: &'a Surroundings<'a>) -> Folder<'a> {
        let path = surroundings.named_sets.join(name.to_string());
        Folder { name, entry: Entry::of(name), path, surroundings }
    }

    /// Reads the set, after filling the folder if a file is missing from it.
    pub fn load(&self, request: Request<'_>) -> Result<ImageSet, Error> {
        match self.read_set(request) {
            Err(Error::Missing { .. }) => self.fill_and(|| self.read_set(request)),
            read => read,
        }
    }

    fn read_set(&self, request: Request<'_>) -> Result<ImageSet, Error> {
        let Entry { shape, classes, ref train, ref test, ref unlabelled, .. } = self.entry;
        if let Source::Caltech { folder, count } = *train {
            return self.read_caltech(folder, count, request.data.size);
        }
        let mut contents = Contents::default();
        let mut encode = |source| self.encode(source, &mut contents);
        let train = encode(train)?;
        let test = test.as_ref().map(&mut encode).transpose()?;
        let unlabelled = unlabelled.as_ref().filter(|_| request.wants_unlabelled);
        let unlabelled = unlabelled.map(encode).transpose()?;
        let classes = classes.iter().map(|&class| class.to_owned()).collect();
        Ok(contents.into_set(SetInfo { unlabelled, ..SetInfo::new(shape, classes, train, test) }))
    }

    fn encode(&self, source: &Source, contents: &mut Contents) -> Result<Part, Error> {
        let Labelled { pixels, labels } = &match *source {
            Source::BuiltIn { images, labels, count } => {
                let file = |content: &'static [u8]| DataFile {
                    path: self.path.clone(),
                    content: content.into(),
                    url: self.entry.url,
                };
                self.read_idx(file(images), file(labels), count)?
            }
            Source::Idx { images, labels, count } => {
                self.read_idx(self.file(images)?, self.file(labels)?, count)?
            }
            Source::Usps { esl, libsvm, count } => match self.find(esl, ESL_URL)? {
                Some(file) => read_whole(file, usps::read_esl, count)?,
                None => read_whole(self.file(libsvm)?, usps::read_libsvm, count)?,
            },
            Source::Semeion { file, count } => read_whole(self.file(file)?, semeion::read, count)?,
            Source::Cifar { batches, count } => {
                let mut all = Labelled::default();
                for batch in batches {
                    let batch = read_whole(self.file(batch)?, cifar::read, count)?;
                    all.pixels.extend(batch.pixels);
                    all.labels.extend(batch.labels);
                }
                all
            }
            Source::Stl { images, labels, count } => {
                return self.encode_stl(images, labels, count, contents);
            }
            Source::Caltech { .. } => unreachable!("a folder of pictures is a whole set"),
        };
        let Entry { shape, classes, .. } = self.entry;
        let content = part::encode(Images { shape, pixels, labels }, classes.len());
        Ok(contents.add((Part { blob: Blob::of(&content), images: labels.len() }, content.into())))
    }

    /// Goes an image at a time, since one file has 2.76 GB.
    fn encode_stl(
        &self,
        images: &str,
        labels: Option<&str>,
        published: usize,
        contents: &mut Contents,
    ) -> Result<Part, Error> {
        let path = files::locate(&self.path, self.entry.subfolders, images)?;
        let path = path.ok_or_else(|| self.missing(images))?;
        let unreadable = Error::unreadable(&path);
        let mut file = File::open(&path).map_err(&unreadable)?;
        let count = stl::count_images(file.metadata().map_err(&unreadable)?.len());
        let count = count.map_err(|flaw| self.malformed(path.clone(), flaw))?;
        let (labels, classes) = match labels {
            Some(name) => {
                let classes = self.entry.classes.len();
                let labels =
                    self.file(name)?.parse(|content| stl::read_labels(content, classes))?;
                check_count(count, labels.len(), "images")
                    .map_err(|flaw| self.malformed(path.clone(), flaw))?;
                (labels, classes)
            }
            None => (Vec::new(), 0),
        };
        contents.notes.extend(unlike_published(&path, count, published));
        let mut columns = [0; stl::IMAGE_BYTES];
        let outline = Outline { shape: self.entry.shape, images: count, labels: &labels, classes };
        let written = outline.write(self.surroundings, |_, rows| {
            file.read_exact(&mut columns).map(|()| stl::turn(&columns, rows)).map_err(&unreadable)
        });
        Ok(contents.add(written?))
    }

    fn read_idx(
        &self,
        images: DataFile,
        labels: DataFile,
        count: usize,
    ) -> Result<Labelled, Error> {
        let Entry { shape, classes, .. } = self.entry;
        let pixels = images.parse(|content| {
            let pixels = idx::read_images(content, shape)?;
            check_count(pixels.len() / shape.values(), count, "images").map(|()| pixels)
        })?;
        let labels = labels.parse(|content| {
            let labels = idx::read_labels(content, classes.len())?;
            check_count(labels.len(), count, "labels").map(|()| labels)
        })?;
        Ok(Labelled { pixels, labels })
    }

    fn file(&self, name: &str) -> Result<DataFile, Error> {
        self.find(name, self.entry.url)?.ok_or_else(|| self.missing(name))
    }

    fn find(&self, name: &str, url: &'static str) -> Result<Option<DataFile>, Error> {
        DataFile::find(&self.path, self.entry.subfolders, name, url)
    }

    fn missing(&self, name: &str) -> Error {
        Error::Missing { folder: self.path.clone(), file: name.into(), fix: self.how_to_fill() }
    }

    fn malformed(&self, file: PathBuf, cause: impl ToString) -> Error {
        Error::Malformed { file, cause: cause.to_string(), url: self.entry.url.into() }
    }
}

/// Reads a file that holds both images and labels.
fn read_whole(
    file: DataFile,
    reader: fn(&[u8]) -> Result<Labelled, Flaw>,
    count: usize,
) -> Result<Labelled, Error> {
    file.parse(|content| {
        let images = reader(content)?;
        check_count(images.labels.len(), count, "images").map(|()| images)
    })
}

/// Notices what no reader can: a file that is cut between two images, or is another part's.
fn check_count(found: usize, expected: usize, what: &str) -> Result<(), Flaw> {
    if found == expected {
        return Ok(());
    }
    let hint = if found < expected { "is cut off or is another file" } else { "is another file" };
    Err(Flaw::new(format!("it holds {found} {what} instead of {expected}, so it {hint}")))
}

/// A note on a set so large that people work with a piece of it, if this is such a piece.
fn unlike_published(path: &Path, found: usize, published: usize) -> Option<String> {
    (found != published).then(|| {
        format!(
            "{} holds {found} images where its makers publish {published}, so results are not \
             comparable with published ones",
            path.display()
        )
    })
}
