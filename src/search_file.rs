//! Reads a spec and its images from disk.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use swarmtune_shared::definition::Definition;
use swarmtune_shared::images::Blob;
use swarmtune_shared::spec::{MAX_SPEC_BYTES, Source};

use crate::failure::mistake;

/// A search that has been checked, and is ready to submit.
pub struct SearchFile {
    pub definition: Definition,
    /// The contents of its blobs.
    pub contents: Vec<(Blob, Bytes)>,
}

impl SearchFile {
    pub async fn read(path: &Path, overrides: &[String]) -> anyhow::Result<SearchFile> {
        let (path, overrides) = (path.to_owned(), overrides.to_owned());
        tokio::task::spawn_blocking(move || read(&path, &overrides)).await?
    }

    pub fn name(&self) -> &str {
        &self.definition.spec().name
    }
}

fn read(path: &Path, overrides: &[String]) -> anyhow::Result<SearchFile> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SPEC_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| {
            mistake(format_args!("cannot read the spec {}: {cause}", path.display()))
        })?;
    let source = Source::new(&path.display().to_string(), &bytes, overrides).map_err(mistake)?;
    let spec = source.parse().map_err(mistake)?;
    let set = spec.data.as_ref().map(|data| swarmtune_data::load(data.name, &data_folder()));
    let (images, blobs) =
        set.transpose().map_err(mistake)?.map(|set| (set.info, set.blobs)).unzip();
    let definition =
        Definition::new(spec, images).map_err(|fault| mistake(source.trace(&fault)))?;
    let contents =
        blobs.into_iter().flatten().map(|(blob, content)| (blob, content.into())).collect();
    Ok(SearchFile { definition, contents })
}

/// Where this user's downloads and copies are kept.
pub fn cache_folder() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("swarmtune")
}

/// Where the named image sets are looked up.
pub fn data_folder() -> PathBuf {
    let given = std::env::var_os("SWARMTUNE_DATA_DIR").filter(|folder| !folder.is_empty());
    given.map_or_else(|| cache_folder().join("data"), PathBuf::from)
}
