//! Reads a named set from its makers' files, and encodes its parts.

use std::path::{Path, PathBuf};

use swarmtune_shared::images::{Blob, Images, Part, SetInfo, SetName};

use crate::catalogue::{Entry, LIBSVM_URL, Source};
use crate::files::DataFile;
use crate::formats::{Flaw, Labelled, cifar, idx, semeion, usps};
use crate::{Error, part};

/// An image set, ready to be stored.
#[derive(Clone, PartialEq)]
pub struct ImageSet {
    /// Its shape, classes and parts.
    pub info: SetInfo,
    /// The content of each part that `info` names, training first. [`PartFile`](crate::PartFile)
    /// reads it.
    pub blobs: Vec<(Blob, Vec<u8>)>,
}

/// Leaves out the megabytes of pixels.
impl std::fmt::Debug for ImageSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ImageSet").field("info", &self.info).finish_non_exhaustive()
    }
}

/// Reads the set from `root/<name>/`. `mnist-sample` is built in, and needs no files.
pub fn load(name: SetName, root: &Path) -> Result<ImageSet, Error> {
    Folder { entry: Entry::of(name), path: root.join(name.to_string()) }.load()
}

/// The folder that should hold a set.
pub struct Folder {
    pub entry: Entry,
    pub path: PathBuf,
}

impl Folder {
    pub fn load(&self) -> Result<ImageSet, Error> {
        let Entry { shape, classes, ref train, ref test, .. } = self.entry;
        let mut blobs = Vec::new();
        let mut encode = |source| {
            let Labelled { pixels, labels } = &self.read(source)?;
            let content = part::encode(Images { shape, pixels, labels }, classes.len());
            let blob = Blob::of(&content);
            blobs.push((blob, content));
            Ok(Part { blob, images: labels.len() })
        };
        let train = encode(train)?;
        let test = test.as_ref().map(encode).transpose()?;
        let classes = classes.iter().map(|&class| class.to_owned()).collect();
        Ok(ImageSet { info: SetInfo { shape, classes, train, test }, blobs })
    }

    fn read(&self, source: &Source) -> Result<Labelled, Error> {
        match *source {
            Source::BuiltIn { images, labels, count } => {
                let file = |content: &'static [u8]| DataFile {
                    path: self.path.clone(),
                    content: content.into(),
                    url: self.entry.url,
                };
                self.read_idx(file(images), file(labels), count)
            }
            Source::Idx { images, labels, count } => {
                self.read_idx(self.file(images)?, self.file(labels)?, count)
            }
            Source::Usps { esl, libsvm, count } => {
                if let Some(file) = self.find(esl, self.entry.url)? {
                    return read_whole(file, usps::read_esl, count);
                }
                let file = self.find(libsvm, LIBSVM_URL)?.ok_or_else(|| self.missing(esl))?;
                read_whole(file, usps::read_libsvm, count)
            }
            Source::Semeion { file, count } => read_whole(self.file(file)?, semeion::read, count),
            Source::Cifar { batches, count } => {
                let mut all = Labelled::default();
                for batch in batches {
                    let batch = read_whole(self.file(batch)?, cifar::read, count)?;
                    all.pixels.extend(batch.pixels);
                    all.labels.extend(batch.labels);
                }
                Ok(all)
            }
        }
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
        Error::Missing {
            folder: self.path.clone(),
            file: name.into(),
            fix: self.entry.how_to_get(),
        }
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
