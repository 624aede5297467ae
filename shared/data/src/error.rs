//! What can be wrong with an image set's files.

use std::io;
use std::path::PathBuf;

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
