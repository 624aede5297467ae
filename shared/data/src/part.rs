//! The stored form of one part of a set: a safetensors file that can be mapped into memory.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};
use swarmtune_shared::images::{Images, Shape};

use crate::Error;

/// The bytes of the header's length, and the multiple that the header is padded to.
const WORD: usize = 8;

/// Encodes `images`, whose labels are below `classes`.
///
/// The header is spelt out here, because its bytes are part of a hash that names stored results,
/// and a library is free to reorder them in its next release.
pub fn encode(images: Images<'_>, classes: usize) -> Vec<u8> {
    let Images { shape: Shape { channels, height, width }, pixels, labels } = images;
    let (count, middle) = (labels.len(), size_of_val(labels));
    let end = middle + pixels.len();
    let mut header = [
        format!(r#"{{"__metadata__":{{"classes":"{classes}"}},"#),
        format!(r#""labels":{{"dtype":"U16","shape":[{count}],"data_offsets":[0,{middle}]}},"#),
        format!(r#""pixels":{{"dtype":"U8","shape":[{count},{channels},{height},{width}],"#),
        format!(r#""data_offsets":[{middle},{end}]}}}}"#),
    ]
    .concat()
    .into_bytes();
    header.resize(header.len().next_multiple_of(WORD), b' ');

    let mut content = Vec::with_capacity(WORD + header.len() + end);
    content.extend((header.len() as u64).to_le_bytes());
    content.extend(header);
    content.extend(labels.iter().flat_map(|label| label.to_le_bytes()));
    content.extend_from_slice(pixels);
    content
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
        let unreadable = |cause| Error::Unreadable { file: path.into(), cause };
        let file = File::open(path).map_err(unreadable)?;
        #[allow(unsafe_code)]
        // SAFETY: a stored part is named by its content, so nothing writes to it once it is there.
        let map = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
        PartFile::check(Box::new(map))
            .map_err(|cause| Error::DamagedFile { file: path.into(), cause })
    }

    /// Takes a part that is already in memory.
    pub fn from_bytes(content: Vec<u8>) -> Result<PartFile, Error> {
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
        let shape = match *extents {
            [count, channels, height, width] if label_extents == [count] && !pixels.is_empty() => {
                Shape { channels, height, width }
            }
            _ => return Err(format!("pixels of shape {extents:?}, labels of {label_extents:?}")),
        };

        let classes = header.metadata().as_ref().and_then(|notes| notes.get("classes"));
        let classes: usize =
            classes.and_then(|count| count.parse().ok()).ok_or("no count of classes")?;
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
        write!(f, "PartFile({} images of {})", self.labels.len(), self.shape)
    }
}
