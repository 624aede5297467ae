//! Writes a NumPy array a row at a time, without knowing how many rows will come.

use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use swarmtune_shared::images::Shape;
use tempfile::NamedTempFile;

use super::ModelError;
use super::folder::draft_of;

/// The start of version 1.0 of the format.
const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
/// Room for any shape, which leaves the numbers aligned to 64 bytes as the format asks.
const HEADER_BYTES: usize = 192;

/// An `.npy` file of `[image][channel][row][column]` in f32. It takes its name only when finished.
pub struct NpyWriter {
    draft: BufWriter<NamedTempFile>,
    path: PathBuf,
    shape: Shape,
    rows: usize,
}

impl NpyWriter {
    /// Starts a file for rows of `shape`.
    pub fn create(path: &Path, shape: Shape) -> Result<NpyWriter, ModelError> {
        let mut draft = BufWriter::new(draft_of(path).map_err(ModelError::unwritable(path))?);
        draft.write_all(&header(0, shape)).map_err(ModelError::unwritable(path))?;
        Ok(NpyWriter { draft, path: path.into(), shape, rows: 0 })
    }

    /// Adds one image's values.
    pub fn push(&mut self, row: &[f32]) -> Result<(), ModelError> {
        self.rows += 1;
        let bytes = Vec::from_iter(row.iter().flat_map(|value| value.to_le_bytes()));
        self.draft.write_all(&bytes).map_err(ModelError::unwritable(&self.path))
    }

    /// Notes how many rows came, and puts the file in its place.
    pub fn finish(self) -> Result<(), ModelError> {
        let NpyWriter { draft, path, shape, rows } = self;
        let finish = || -> io::Result<()> {
            let mut draft = draft.into_inner()?;
            draft.rewind()?;
            draft.write_all(&header(rows, shape))?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(&path).map(drop)?)
        };
        finish().map_err(ModelError::unwritable(&path))
    }
}

fn header(rows: usize, Shape { channels, height, width }: Shape) -> Vec<u8> {
    const TEXT_BYTES: usize = HEADER_BYTES - MAGIC.len() - size_of::<u16>();
    let shape = (rows, channels, height, width);
    let text = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape:?}}}");
    let padded = format!("{text:<0$}\n", TEXT_BYTES - 1);
    [MAGIC, &(TEXT_BYTES as u16).to_le_bytes(), padded.as_bytes()].concat()
}
