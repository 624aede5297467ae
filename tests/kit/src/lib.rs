//! Real databases and file systems for tests and benchmarks.
//!
//! A test that needs what the machine lacks says so and passes, unless `SWARMTUNE_SKIP_NONE` is
//! set, as it is in CI.

mod disk;
mod postgres;
mod python;
mod sql;

use std::io::Write;
use std::path::PathBuf;

pub use disk::SmallDisk;
pub use postgres::{Postgres, spare_port};
pub use python::python;
pub use sql::query;

/// Says that the calling test is skipped, because it `needs` something.
pub fn skip<T>(needs: &str) -> Option<T> {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(std::env::var_os("SWARMTUNE_SKIP_NONE").is_none(), "{test} needs {needs}");
    // The test runner captures `eprintln!`, and would hide this.
    std::io::stderr().write_all(format!("SKIPPED {test}: it needs {needs}\n").as_bytes()).unwrap();
    None
}

/// The first file called `name` on the `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Whether this process is root's.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
