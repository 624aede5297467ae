//! A PostgreSQL server that belongs to one test, which may therefore stop it, or fill its disk.

use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65_534;

/// A running server. Dropping it stops it and deletes its data.
pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
}

impl Postgres {
    /// The password in [`Postgres::url`].
    pub const PASSWORD: &str = "swordfish";

    /// Starts a new server, or skips the test.
    pub fn new() -> Option<Postgres> {
        Postgres::new_in(&std::env::temp_dir())
    }

    /// Like [`Postgres::new`], with the data under `parent`.
    pub fn new_in(parent: &Path) -> Option<Postgres> {
        let programs = programs().or_else(|| {
            crate::skip(
                "a PostgreSQL server; `apt install postgresql`, or put `initdb` on the PATH",
            )
        })?;
        let server =
            Postgres { programs, folder: TempDir::new_in(parent).unwrap(), port: spare_port() };
        server.own(server.folder.path());
        let password = server.add_file("password", Postgres::PASSWORD);
        let password = format!("--pwfile={}", password.display());
        let arguments = [
            "--username=tester",
            &password,
            "--auth=scram-sha-256",
            "--no-sync",
            "--encoding=UTF8",
        ];
        assert!(server.run("initdb", &arguments), "initdb failed");
        server.start("");
        Some(server)
    }

    /// The URL of its empty database.
    pub fn url(&self) -> String {
        format!("postgres://tester:{}@{}/postgres", Postgres::PASSWORD, self.address())
    }

    /// Its `HOST:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Starts it after a stop, with more `-c name=value` settings.
    pub fn start(&self, settings: &str) {
        let options = format!("-p {} -h 127.0.0.1 -k '' {settings}", self.port);
        let started = self.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &options]);
        assert!(
            started,
            "{}",
            std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
        );
    }

    /// Stops it as a power cut would: with no goodbye and no checkpoint.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"]);
    }

    /// Writes a file that only the server's user can read.
    pub fn add_file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        self.own(&path);
        path
    }

    fn own(&self, path: &Path) {
        if crate::is_root() {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env("PGDATA", "data")
            .env("LC_ALL", "C");
        if crate::is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.output().is_ok_and(|output| output.status.success())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// The folder of the server's programs. Debian keeps it off the `PATH`.
fn programs() -> Option<PathBuf> {
    let debian = || {
        let versions = std::fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
        versions
            .map(|version| version.path().join("bin/initdb"))
            .filter(|file| file.is_file())
            .max()
    };
    Some(crate::on_path("initdb").or_else(debian)?.canonicalize().ok()?.parent()?.to_owned())
}

/// A free port below those that the system hands out, so that none of a test's connections takes
/// it while the server is down.
pub fn spare_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        20_000
            + ((std::process::id() * 101 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 10_000) as u16
    };
    std::iter::repeat_with(next)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}
