//! A file system small enough to fill.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A mounted file system of its own. Dropping it unmounts it.
pub struct SmallDisk(TempDir);

impl SmallDisk {
    /// Mounts one, or skips the test.
    pub fn new(megabytes: usize) -> Option<SmallDisk> {
        let point = TempDir::new().unwrap();
        let size = format!("size={megabytes}m");
        let mounted = Command::new("mount")
            .args(["-t", "tmpfs", "-o", &size, "tmpfs"])
            .arg(point.path())
            .output();
        match mounted.is_ok_and(|output| output.status.success()) {
            true => Some(SmallDisk(point)),
            false => crate::skip("root on Linux, to mount a small disk"),
        }
    }

    /// Where it is mounted.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Takes up every free byte.
    pub fn fill(&self) {
        let mut ballast = File::create(self.path().join("ballast")).unwrap();
        assert_eq!(
            io::copy(&mut io::repeat(1), &mut ballast).unwrap_err().kind(),
            ErrorKind::StorageFull
        );
    }

    /// Gives back what [`SmallDisk::fill`] took.
    pub fn free(&self) {
        std::fs::remove_file(self.path().join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(self.path()).output().ok();
    }
}
