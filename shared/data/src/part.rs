//! The stored form of one part of a set: a safetensors file that can be mapped into memory.

use std::fs::File;
use std::io::{self, Write};
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};
use swarmtune_shared::images::{Blob, Images, Part, Shape};

use crate::{Error, Surroundings, Unit};

/// The bytes of the header's length, and the multiple that the header is padded to.
const WORD: usize = 8;

/// All of a part but its pixels.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub shape: Shape,
    pub images: usize,
    /// One for each image, each below `classes`; or none, and then no classes.
    pub labels: &'a [u16],
    pub classes: usize,
}

impl Outline<'_> {
    /// The bytes that come before the pixels.
    ///
    /// The header is spelt out here, because its bytes are part of a hash that names stored
    /// results, and a library is free to reorder them in its next release.
    fn preamble(self) -> Vec<u8> {
        let Outline { shape: Shape { channels, height, width }, images, labels, classes } = self;
        let (count, middle) = (labels.len(), size_of_val(labels));
        let end = middle + images * self.shape.values();
        let mut header = [
            format!(r#"{{"__metadata__":{{"classes":"{classes}"}},"#),
            format!(r#""labels":{{"dtype":"U16","shape":[{count}],"data_offsets":[0,{middle}]}},"#),
            format!(r#""pixels":{{"dtype":"U8","shape":[{images},{channels},{height},{width}],"#),
            format!(r#""data_offsets":[{middle},{end}]}}}}"#),
        ]
        .concat()
        .into_bytes();
        header.resize(header.len().next_multiple_of(WORD), b' ');

        let mut content = Vec::from((header.len() as u64).to_le_bytes());
        content.extend(header);
        content.extend(labels.iter().flat_map(|label| label.to_le_bytes()));
        content
    }

    /// Encodes the part into a scratch file, and maps that, so that it is never whole in memory.
    /// `pixels` fills in one image after another.
    pub fn write(
        self,
        surroundings: &Surroundings<'_>,
        mut pixels: impl FnMut(usize, &mut [u8]) -> Result<(), Error>,
    ) -> Result<(Part, Content), Error> {
        /// Large enough for the hash to run at its full speed.
        const BATCH_BYTES: usize = 1 << 20;
        let fault = |cause| surroundings.cache_fault(cause);
        let (mut file, mut hasher) = (surroundings.scratch_file()?, blake3::Hasher::new());
        let mut put = |bytes: &[u8]| {
            hasher.update(bytes);
            file.write_all(bytes).map_err(fault)
        };
        put(&self.preamble())?;
        surroundings.progress.start("packing", Some(self.images as u64), Unit::Images);
        let (values, mut batch) = (self.shape.values(), Vec::new());
        let at_once = BATCH_BYTES.div_ceil(values);
        for first in (0..self.images).step_by(at_once) {
            let count = at_once.min(self.images - first);
            batch.resize(count * values, 0);
            batch.chunks_mut(values).zip(first..).try_for_each(|(image, at)| pixels(at, image))?;
            put(&batch)?;
            surroundings.progress.advance(count as u64);
        }
        let blob = Blob { hash: hasher.finalize(), bytes: hasher.count() };
        let bytes = Bytes::from_owner(map(&file).map_err(fault)?);
        Ok((Part { blob, images: self.images }, Content { bytes, file: Some(file.into()) }))
    }
}

/// The bytes of a part: in memory, or mapped from a scratch file. Clones share them.
#[derive(Clone)]
pub struct Content {
    bytes: Bytes,
    file: Option<Arc<File>>,
}

impl Content {
    /// Some of the bytes. Unlike those that are read through the map, they do not stay resident.
    pub fn read(&self, range: Range<usize>) -> io::Result<Bytes> {
        let Some(file) = &self.file else { return Ok(self.bytes.slice(range)) };
        let mut bytes = vec![0; range.len()];
        file.read_exact_at(&mut bytes, range.start as u64).map(|()| bytes.into())
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Content {
        Content { bytes: bytes.into(), file: None }
    }
}

impl Deref for Content {
    type Target = Bytes;

    fn deref(&self) -> &Bytes {
        &self.bytes
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Content) -> bool {
        self.bytes == other.bytes
    }
}

/// Encodes `images`, whose labels are below `classes`, in memory.
pub fn encode(Images { shape, pixels, labels }: Images<'_>, classes: usize) -> Vec<u8> {
    [&Outline { shape, images: labels.len(), labels, classes }.preamble(), pixels].concat()
}

/// Maps a stored part, or a scratch file that is complete.
pub fn map(file: &File) -> io::Result<Mmap> {
    #[allow(unsafe_code)]
    // SAFETY: a stored part is named by its content, so nothing writes to it once it is there. A
    // scratch file has no name, so no other process can.
    unsafe {
        Mmap::map(file)
    }
}

/// One stored part of an image set, checked and ready to train on.
///
/// The checks cover its structure and labels. Only its hash can vouch for the pixels.
pub struct PartFile {
    content: Box<dyn AsRef<[u8]> + Send + Sync>,
    shape: Shape,
    pixels: Range<usize>,
    labels: Vec<u16>,
}

impl PartFile {
    /// Maps the file into memory, so that all who open it share one copy of the pixels.
    ///
    /// While it is open, the file may be deleted or renamed over, but not written to.
    pub fn open(path: impl AsRef<Path>) -> Result<PartFile, Error> {
        let path = path.as_ref();
        let map = File::open(path).and_then(|file| map(&file)).map_err(Error::unreadable(path))?;
        PartFile::check(Box::new(map))
            .map_err(|cause| Error::DamagedFile { file: path.into(), cause })
    }

    /// Takes a part that is already in memory, or mapped.
    pub fn from_bytes(
        content: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<PartFile, Error> {
        PartFile::check(Box::new(content)).map_err(|cause| Error::DamagedBytes { cause })
    }

    /// The images and their labels.
    pub fn images(&self) -> Images<'_> {
        let pixels = &(*self.content).as_ref()[self.pixels.clone()];
        Images { shape: self.shape, pixels, labels: &self.labels }
    }

    fn check(content: Box<dyn AsRef<[u8]> + Send + Sync>) -> Result<PartFile, String> {
        let bytes = (*content).as_ref();
        // This also proves that each tensor fits its shape, and that together they fill the file.
        let (header_bytes, header) =
            SafeTensors::read_metadata(bytes).map_err(|cause| cause.to_string())?;
        let tensor = |name, dtype| {
            let info = header.info(name).filter(|info| info.dtype == dtype);
            let info = info.ok_or_else(|| format!("no `{name}` of type {dtype}"))?;
            let (start, (from, to)) = (WORD + header_bytes, info.data_offsets);
            Ok::<_, String>((info.shape.as_slice(), start + from..start + to))
        };
        let (extents, pixels) = tensor("pixels", Dtype::U8)?;
        let (label_extents, labels) = tensor("labels", Dtype::U16)?;
        let classes = header.metadata().as_ref().and_then(|notes| notes.get("classes"));
        let classes: usize =
            classes.and_then(|count| count.parse().ok()).ok_or("no count of classes")?;
        let has_labels = |count| label_extents == [if classes == 0 { 0 } else { count }];
        let shape = match *extents {
            [count, channels, height, width] if has_labels(count) && !pixels.is_empty() => {
                Shape { channels, height, width }
            }
            _ => return Err(format!("pixels of shape {extents:?}, labels of {label_extents:?}")),
        };
        let labels = bytes[labels].as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
        let labels: Vec<_> = labels.collect();
        if let Some(label) = labels.iter().find(|&&label| usize::from(label) >= classes) {
            return Err(format!("label {label} among {classes} classes"));
        }
        Ok(PartFile { content, shape, pixels, labels })
    }
}

impl std::fmt::Debug for PartFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PartFile({} images of {})", self.pixels.len() / self.shape.values(), self.shape)
    }
}
