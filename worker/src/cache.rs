//! Images on the worker's disk, named by their hash.
//!
//! Invariant: a file is trained on only after this process has checked it against its hash, and a
//! result counts only if the file has not changed since. Files appear whole or not at all, so
//! workers can share the folder, and anyone can empty it at any time.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use swarmtune_proto::{CallError, Client};
use swarmtune_shared::images::Blob;
use tempfile::NamedTempFile;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::link::Link;

const PARTIAL: &str = "partial-";
/// A download that has not been written to for this long is a dead worker's.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

/// Why a blob cannot be had.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("cannot keep images in {}: {cause}; make room there, or pass --cache-dir", folder.display())]
    Disk { folder: PathBuf, cause: io::Error },
    #[error("the coordinator's copy of blob {0} does not match its hash")]
    Damaged(blake3::Hash),
}

/// A file that matched its hash.
#[derive(Clone, Debug)]
pub(crate) struct Checked {
    pub path: PathBuf,
    stamp: Stamp,
}

/// Changes when a file is written to, cut or replaced.
type Stamp = (u64, u64, Option<SystemTime>);

fn stamp(metadata: &fs::Metadata) -> Stamp {
    (metadata.ino(), metadata.len(), metadata.modified().ok())
}

impl Checked {
    /// Whether the path still leads to the file that was checked.
    pub fn is_current(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|now| stamp(&now) == self.stamp)
    }

    /// Whether the very file that was checked has changed. One that was only deleted or replaced
    /// stays whole for a trial that has it open.
    pub fn is_spoilt(&self) -> bool {
        fs::metadata(&self.path)
            .is_ok_and(|now| now.ino() == self.stamp.0 && stamp(&now) != self.stamp)
    }
}

pub(crate) struct Cache {
    folder: PathBuf,
    /// The lock is held through a download, so that slots which want one blob fetch it once.
    checked: Mutex<HashMap<Blob, Checked>>,
    /// The size of the last blob that the disk would not take, or 0.
    refused: AtomicU64,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Cache {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let age =
                entry.metadata().and_then(|m| m.modified()).ok().and_then(|at| at.elapsed().ok());
            if entry.file_name().to_string_lossy().starts_with(PARTIAL) && age > Some(ABANDONED) {
                fs::remove_file(entry.path()).ok();
            }
        }
        Cache { folder, checked: Mutex::default(), refused: AtomicU64::new(0) }
    }

    /// Whether the disk would now take the blob that it last refused. A device that came back
    /// without this would take trials from others, only to return them.
    pub fn check_room(&self) -> Result<(), FetchError> {
        let bytes @ 1.. = self.refused.load(Ordering::Relaxed) else { return Ok(()) };
        let reserve = |file: NamedTempFile| match fallocate(file, FallocateFlags::empty(), 0, bytes)
        {
            Ok(()) | Err(Errno::OPNOTSUPP) => Ok(()),
            Err(errno) => Err(errno.into()),
        };
        self.new_file().and_then(reserve).map_err(|cause| self.refusal(bytes, cause))?;
        self.refused.store(0, Ordering::Relaxed);
        Ok(())
    }

    fn new_file(&self) -> io::Result<NamedTempFile> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        NamedTempFile::with_prefix_in(PARTIAL, &self.folder)
    }

    fn refusal(&self, bytes: u64, cause: io::Error) -> FetchError {
        self.refused.store(bytes, Ordering::Relaxed);
        FetchError::Disk { folder: self.folder.clone(), cause }
    }

    /// The file of `blob`, fetched if it is missing or damaged.
    pub async fn file(&self, blob: Blob, link: &Link) -> Result<Checked, FetchError> {
        let mut known = self.checked.lock().await;
        if let Some(checked) = known.get(&blob).filter(|checked| checked.is_current()) {
            return Ok(checked.clone());
        }
        let path = self.folder.join(blob.hash.to_string());
        let checked = match check(path.clone(), blob).await {
            Some(checked) => checked,
            None => {
                if fs::remove_file(&path).is_ok() {
                    tracing::warn!("{} is damaged; fetching it again", path.display());
                }
                let downloaded = link.call(|client| self.download(client, blob, &path)).await?;
                downloaded.map_err(|cause| self.refusal(blob.bytes, cause))?;
                check(path, blob).await.ok_or(FetchError::Damaged(blob.hash))?
            }
        };
        known.insert(blob, checked.clone());
        Ok(checked)
    }

    /// The outer error is the link's, which tries again, and the inner one the disk's.
    async fn download(
        &self,
        client: Client,
        blob: Blob,
        path: &Path,
    ) -> Result<io::Result<()>, CallError> {
        let mut file = match self.new_file() {
            Ok(file) => file,
            Err(error) => return Ok(Err(error)),
        };
        let mut chunks = std::pin::pin!(client.download(blob));
        while let Some(chunk) = chunks.try_next().await? {
            if let Err(error) = file.as_file_mut().write_all(&chunk) {
                return Ok(Err(error));
            }
        }
        Ok(file.persist(path).map(drop).map_err(|failure| failure.error))
    }
}

async fn check(path: PathBuf, blob: Blob) -> Option<Checked> {
    let checking = spawn_blocking(move || {
        let file = File::open(&path).ok()?;
        let stamp = stamp(&file.metadata().ok()?);
        let hash = blake3::Hasher::new().update_reader(&file).ok()?.finalize();
        (hash == blob.hash).then_some(Checked { path, stamp })
    });
    checking.await.ok().flatten()
}

/// The contents of a checkpoint, or nothing if it is gone or damaged: the trial then starts afresh.
pub(crate) async fn checkpoint(blob: Blob, link: &Link) -> Result<Vec<u8>, CallError> {
    let download =
        |client: Client| async move { client.download(blob).map_ok(Vec::from).try_concat().await };
    match link.call(download).await {
        Ok(content) if Blob::of(&content) == blob => Ok(content),
        Ok(_) | Err(CallError::NotFound(_)) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
