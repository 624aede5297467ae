//! Fills a named set's folder with its makers' files.
//!
//! Invariant: a file appears in the folder whole and checked, or not at all. One process at a time
//! fills a folder, and what a killed one left aside is cleared by the next.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sha2::Digest;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::catalogue::{Checksum, Download};
use super::{Folder, archive, files};
use crate::surroundings::{Watched, copy};
use crate::{Downloads, Error, Unit};

/// Long for a server that is there, and short for someone who is offline.
const CONNECTING: Duration = Duration::from_secs(8);
const SILENCE: Duration = Duration::from_secs(30);
/// Above the largest published file, so that a server which never stops cannot fill the disk.
const MOST_BYTES: u64 = 4 << 30;

impl Folder<'_> {
    /// Fetches and unpacks what is missing, unless another process has by now, and then `read`s.
    pub(super) fn fill_and<T>(&self, read: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        let has_archive = |download| self.archive_at_hand(download).is_some();
        if self.surroundings.downloads == Downloads::Off
            && !self.entry.downloads.iter().any(has_archive)
        {
            return read();
        }
        let _lock = self.lock()?;
        match read() {
            Err(Error::Missing { .. }) => {}
            filled_meanwhile => return filled_meanwhile,
        }
        let aside = self.path.with_file_name(format!(".{}.partial", self.name));
        let filled = self.entry.downloads.iter().try_for_each(|file| self.fetch(file, &aside));
        fs::remove_dir_all(&aside).ok();
        filled.and_then(|()| read())
    }

    /// Tells someone who lacks the set how to get it.
    pub(super) fn how_to_fill(&self) -> String {
        let files: Vec<_> = self.entry.downloads.iter().map(Download::name).collect();
        format!("put {} from {} in {}", files.join(", "), self.entry.url, self.path.display())
    }

    fn lock(&self) -> Result<File, Error> {
        let path = self.path.with_file_name(format!(".{}.lock", self.name));
        let lock = || {
            fs::create_dir_all(&self.surroundings.named_sets)?;
            let file = File::create(&path)?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                let step = format!("waiting for another download of {}", self.name);
                self.surroundings.progress.start(&step, None, Unit::Bytes);
                file.lock()?;
            }
            Ok(file)
        };
        lock().map_err(|cause: io::Error| Error::Missing {
            folder: self.surroundings.named_sets.clone(),
            file: self.name.to_string(),
            fix: format!("it takes no download ({cause}), so {}", self.how_to_fill()),
        })
    }

    fn archive_at_hand(&self, download: &Download) -> Option<std::path::PathBuf> {
        Some(self.path.join(download.name())).filter(|path| archive::is_one(path) && path.is_file())
    }

    /// Brings one published file's content into the folder, by way of the folder `aside`.
    fn fetch(&self, download: &Download, aside: &Path) -> Result<(), Error> {
        let (file, unpacked) = (aside.join(download.name()), aside.join("unpacked"));
        let is_archive = archive::is_one(&file);
        let is_there = files::locate(&self.path, self.entry.subfolders, download.name())?.is_some();
        if is_there && !is_archive {
            return Ok(());
        }
        let fault = |cause| self.disk_fault(cause);
        fs::remove_dir_all(aside).ok();
        fs::create_dir_all(&unpacked).map_err(fault)?;
        let file = match self.archive_at_hand(download) {
            Some(archive) => archive,
            None => self.download(download, &file).map(|()| file)?,
        };
        if is_archive {
            archive::unpack(&file, &unpacked, self.surroundings.progress).map_err(|cause| {
                match cause.kind() {
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => fault(cause),
                    _ => self.malformed(file, format!("it cannot be unpacked ({cause})")),
                }
            })?;
        } else {
            fs::rename(file, unpacked.join(download.name())).map_err(fault)?;
        }
        archive::move_missing(&unpacked, &self.path).map_err(fault)
    }

    fn download(&self, download: &Download, to: &Path) -> Result<(), Error> {
        let url = match &self.surroundings.downloads {
            Downloads::Makers => format!("{}{}", self.entry.url, download.file),
            Downloads::Mirror(mirror) => {
                format!("{}/{}/{}", mirror.trim_end_matches('/'), self.name, download.name())
            }
            Downloads::Off => return Err(self.missing(download.name())),
        };
        let failure = |cause: &dyn ToString| Error::Download {
            url: without_password(&url),
            cause: cause.to_string(),
            fix: self.how_to_fill(),
        };
        let body = agent().get(&url).call().map_err(|cause| failure(&cause))?.into_body();
        let (step, progress) =
            (format!("downloading {}", download.name()), self.surroundings.progress);
        progress.start(&step, body.content_length(), Unit::Bytes);
        let body = Watched(body.into_reader().take(MOST_BYTES), progress);
        let (saved, published) = match download.checksum {
            Checksum::Md5(published) => (save::<md5::Md5>(body, to), published),
            Checksum::Sha256(published) => (save::<sha2::Sha256>(body, to), published),
        };
        let found = saved.map_err(|cause| self.disk_fault(cause))?.map_err(|e| failure(&e))?;
        if found != published {
            return Err(failure(&format!("its checksum is {found}, and should be {published}")));
        }
        Ok(())
    }

    fn disk_fault(&self, cause: io::Error) -> Error {
        Error::Unwritable { folder: self.surroundings.named_sets.clone(), cause }
    }
}

/// Writes `body` to a file, and gives its digest. The outer error is the disk's.
fn save<D: Digest>(body: impl Read, to: &Path) -> io::Result<io::Result<String>> {
    struct Digesting<R, D>(R, D);
    impl<R: Read, D: Digest> Read for Digesting<R, D> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).inspect(|&bytes| self.1.update(&buffer[..bytes]))
        }
    }
    let mut body = Digesting(body, D::new());
    Ok(copy(&mut body, File::create(to)?)?.map(|_| hex::encode(body.1.finalize())))
}

/// A client that trusts this machine's certificates, and goes through its proxy if it names one.
fn agent() -> ureq::Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = RootCerts::from(roots.iter().map(|der| Certificate::from_der(der).to_owned()));
    #[allow(deprecated, reason = "the cluster's own link uses ring too")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(ring);
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_resolve(Some(CONNECTING))
        .timeout_connect(Some(CONNECTING))
        .timeout_per_read(Some(SILENCE))
        .build()
        .into()
}

/// A mirror's address may hold a login.
fn without_password(url: &str) -> String {
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, place))) => format!("{scheme}://{place}"),
        None => url.into(),
    }
}
