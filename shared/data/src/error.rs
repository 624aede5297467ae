//! What can be wrong with an image set's files.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why images could not be read. Each message names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of a named set is nowhere in the set's folder.
    #[error("{} has no `{file}`; {fix}", folder.display())]
    Missing {
        /// The set's folder.
        folder: PathBuf,
        /// The makers' name for the file.
        file: String,
        /// Which files to put there, and where to get them.
        fix: String,
    },
    /// A missing set could not be fetched.
    #[error("cannot download {url}: {cause}. Try again, or {fix}")]
    Download {
        /// The address that was tried.
        url: String,
        /// What went wrong.
        cause: String,
        /// Which files to put where.
        fix: String,
    },
    /// A folder would not take a file. This alone is the machine's fault, and not the data's.
    #[error("cannot write in {}: {cause}; check its free space and its permissions", folder.display())]
    Unwritable {
        /// The folder.
        folder: PathBuf,
        /// The operating system's reason.
        cause: io::Error,
    },
    /// A user's file or folder is damaged, ambiguous or not a set of images.
    #[error("{}: {cause}", path.display())]
    Unusable {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong, and the fix.
        cause: String,
    },
    /// The operating system would not give the file's content.
    #[error("cannot read {}: {cause}; check the path and its permissions", file.display())]
    Unreadable {
        /// The file.
        file: PathBuf,
        /// The operating system's reason.
        cause: io::Error,
    },
    /// A file of a named set is empty, cut off or in another format.
    #[error("{}: {cause}; replace it with a fresh copy from {url}", file.display())]
    Malformed {
        /// The file.
        file: PathBuf,
        /// What is wrong, with the line if the file is text.
        cause: String,
        /// Where the makers publish the file.
        url: String,
    },
    /// A file does not hold a part as [`load`](crate::load) encodes it.
    #[error("{}: the stored images are damaged ({cause}); delete the file", file.display())]
    DamagedFile {
        /// The file.
        file: PathBuf,
        /// What is wrong.
        cause: String,
    },
    /// Bytes in memory do not hold a part as [`load`](crate::load) encodes it.
    #[error("the stored images are damaged ({cause})")]
    DamagedBytes {
        /// What is wrong.
        cause: String,
    },
}

impl Error {
    pub(crate) fn unusable(path: &Path, cause: impl Display) -> Error {
        Error::Unusable { path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn unreadable(file: &Path) -> impl Fn(io::Error) -> Error {
        |cause| Error::Unreadable { file: file.into(), cause }
    }
}

/// The first of `items`, one a line, and how many more there are.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 20;
    let mut items = items.into_iter();
    // A file's name may hold anything, a terminal's commands included.
    let line = |item: String| format!("\n  {}", item.replace(char::is_control, "\u{fffd}"));
    let shown: String = items.by_ref().take(SHOWN).map(|item| line(item.to_string())).collect();
    match items.count() {
        0 => shown,
        more => format!("{shown}\n  and {more} more"),
    }
}
