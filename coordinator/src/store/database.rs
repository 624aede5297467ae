//! Where a database is, and what a file needs before SQLite may have it.

use std::fmt;
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sysinfo::{DiskRefreshKind, Disks};
use url::Url;

use super::StoreError;
use super::dialect::Dialect;

/// A database's address. It displays without its password.
#[derive(Clone)]
pub enum Database {
    /// A PostgreSQL server.
    Postgres(Url),
    /// An SQLite file.
    Sqlite(PathBuf),
}

impl FromStr for Database {
    type Err = StoreError;

    /// No error quotes the text, which may hold a password.
    fn from_str(text: &str) -> Result<Database, StoreError> {
        let refuse = |why: &str| StoreError::Refused(format!("the database URL {why}"));
        if let Some(path) = text.strip_prefix("sqlite://").or(text.strip_prefix("sqlite:")) {
            if path.is_empty() || path == ":memory:" || path.contains('?') {
                return Err(refuse(
                    "must name a file and nothing else, as in sqlite://swarmtune.db",
                ));
            }
            Ok(Database::Sqlite(path.into()))
        } else if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            // An `@` further on means that part of a password was taken for the host.
            let misread = |url: &Url| {
                let mut keys = url.query_pairs().map(|(key, _)| key);
                url.path().contains('@')
                    || url.fragment().is_some()
                    || keys.any(|k| k.contains('@'))
            };
            Url::parse(text).ok().filter(|url| !misread(url)).map(Database::Postgres).ok_or_else(|| {
                refuse(
                    "is not postgres://USER:PASSWORD@HOST:PORT/NAME; in a password, write / as %2F, \
                     ? as %3F and # as %23",
                )
            })
        } else if text.is_empty() || text.contains([':', '=', '@']) {
            Err(refuse("must start with postgres:// or sqlite://"))
        } else {
            Ok(Database::Sqlite(text.into()))
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Database::Postgres(url) => {
                let mut shown = url.clone();
                // This fails only for a URL with no host, which has no password to remove.
                shown.set_password(None).ok();
                shown.set_query(None);
                shown.fmt(f)
            }
            Database::Sqlite(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Database {
    /// Whether there is anything to open. A server is taken to exist.
    pub(super) fn exists(&self) -> bool {
        !matches!(self, Database::Sqlite(path) if !path.exists())
    }

    pub(super) fn dialect(&self) -> Dialect {
        match self {
            Database::Postgres(_) => Dialect::Postgres,
            Database::Sqlite(_) => Dialect::Sqlite,
        }
    }

    pub(super) fn cannot_open(&self, cause: impl fmt::Display) -> StoreError {
        StoreError::Open { database: self.to_string(), cause: cause.to_string() }
    }

    /// The URL for sqlx. A file is made here, since it will hold the cluster's secrets and SQLite
    /// would let everyone read it.
    pub(super) fn prepare(&self) -> io::Result<String> {
        let path = match self {
            Database::Postgres(url) => return Ok(url.to_string()),
            Database::Sqlite(path) => path,
        };
        let absolute = std::path::absolute(path)?;
        let place = absolute
            .canonicalize()
            .or_else(|_| absolute.parent().unwrap_or(path).canonicalize())?;
        let disks = Disks::new_with_refreshed_list_specifics(DiskRefreshKind::nothing());
        let mounts =
            disks.iter().map(|d| (d.mount_point(), d.file_system().to_str().unwrap_or("")));
        if let Some(kind) = network_file_system(&place, mounts) {
            return Err(io::Error::other(format!(
                "it is on a network file system ({kind}), where SQLite's locks are not safe; pass \
                 --db with a file on a local disk, or with a PostgreSQL URL"
            )));
        }
        // Closing a file drops all of a process's locks on it, so one that exists is left shut.
        if !path.exists() {
            private_file(path)?;
        }
        let url = Url::from_file_path(path.canonicalize()?).expect("a canonical path is absolute");
        Ok(format!("sqlite://{}", url.path()))
    }

    /// Waits for, and takes, the lock that keeps two processes from setting a file up at once.
    /// PostgreSQL has its own.
    pub(super) fn lock_for_migration(&self) -> io::Result<Option<File>> {
        self.beside("-migration")?.map(|file| file.lock().map(|()| file)).transpose()
    }

    /// Takes the right to coordinate, until the file that is returned closes or its process dies.
    /// Any number of coordinators may share a PostgreSQL database, so there it returns none.
    pub fn lock_for_coordinator(&self) -> Result<Option<File>, StoreError> {
        let file = self.beside("-coordinator").map_err(|error| self.cannot_open(error))?;
        match file.as_ref().map_or(Ok(()), File::try_lock) {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(self.cannot_open(
                "another coordinator or `run` is serving it, and an SQLite file takes one at a time; \
                 stop that one, or pass another --db",
            )),
            Err(TryLockError::Error(error)) => Err(self.cannot_open(error)),
        }
    }

    fn beside(&self, suffix: &str) -> io::Result<Option<File>> {
        let Database::Sqlite(path) = self else { return Ok(None) };
        let mut name = path.canonicalize()?.into_os_string();
        name.push(suffix);
        private_file(Path::new(&name)).map(Some)
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// The kind of the file system that holds `path`, if it is one that several machines share.
fn network_file_system<'a>(
    path: &Path,
    mounts: impl Iterator<Item = (&'a Path, &'a str)>,
) -> Option<&'a str> {
    const SHARED: &[&str] = &[
        "9p",
        "afpfs",
        "afs",
        "beegfs",
        "blobfuse",
        "blobfuse2",
        "ceph",
        "ceph-fuse",
        "cifs",
        "daos",
        "davfs",
        "dvs",
        "gcsfuse",
        "gfs2",
        "glusterfs",
        "gpfs",
        "juicefs",
        "lustre",
        "nfs",
        "nfs4",
        "ocfs2",
        "panfs",
        "rclone",
        "s3fs",
        "smb3",
        "smbfs",
        "sshfs",
        "webdav",
        "wekafs",
    ];
    let around = mounts.filter(|(point, _)| path.starts_with(point));
    let (_, kind) = around.max_by_key(|(point, _)| point.as_os_str().len())?;
    SHARED.contains(&kind.trim_start_matches("fuse.")).then_some(kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_shown_neither_with_a_url_nor_with_its_error() {
        let shown = |text: &str| match text.parse::<Database>() {
            Ok(database) => format!("{database} {database:?}"),
            Err(error) => error.to_string(),
        };
        assert!(shown("postgres://me:hunter2@db:5/x").starts_with("postgres://me@db:5/x "));
        for text in [
            "postgres://me:hunter2@db/x",
            "postgres://me@db/x?password=hunter2",
            "postgres://me:12/hunter2@db/x",
            "postgres://me:12#hunter2@db/x",
            "postgres://me:hunter2?@db/x",
            "postgre://me:hunter2@db/x",
            "host=db password=hunter2",
        ] {
            assert!(!shown(text).contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn the_innermost_mount_decides_whether_a_file_is_on_the_network() {
        let mounts =
            [("/", "ext4"), ("/home", "nfs4"), ("/home/a/tmp", "xfs"), ("/m", "fuse.sshfs")];
        let kind = |path: &str| {
            network_file_system(
                Path::new(path),
                mounts.iter().map(|&(at, kind)| (Path::new(at), kind)),
            )
        };
        let paths = ["/homes/x.db", "/home/a/x.db", "/home/a/tmp/x.db", "/m/x.db"];
        assert_eq!(paths.map(kind), [None, Some("nfs4"), None, Some("fuse.sshfs")]);
    }
}
