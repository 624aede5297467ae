//! A folder, a database and the processes that use them.

mod process;
mod proxy;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use swarmtune_testkit::Postgres;
use tempfile::TempDir;

pub use self::process::{Process, signal};
pub use self::proxy::Proxy;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_swarmtune");

/// About four seconds of short trials for one slot.
pub const SMOKE: &str = "name = 's'
function = { name = 'rastrigin', delay = '60ms' }
search = { population = 8, generations = 8 }";

/// Two trials that run until they are stopped.
pub const ENDLESS: &str = "name = 's'
function = { name = 'sphere', delay = '1h' }
search = { population = 2, generations = 1 }";

/// A small search over real networks, with a final training.
pub const FCAE: &str = "name = 's'
data = { name = 'mnist-sample', train = 512 }
fcae = { conv_layers = [1, 2], maps = [4, 12], epochs = 6, batch = 32 }
search = { population = 4, generations = 5 }
final = { epochs = 2, repeats = 2 }";

/// One real training of a few seconds.
pub const LONG_TRIAL: &str = "name = 's'
data = { name = 'mnist-sample', train = 512, validation = 128 }
dropout = { steps = 800, batch = 32 }
search = { population = 1, generations = 1 }
final.repeats = 0";

/// Waits for something that must happen. The limit only ends a test that would hang.
#[track_caller]
pub fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}

pub fn sleep(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

/// One user's machine. Its spec is `s.toml`, and names the search `s`.
pub struct Site {
    pub postgres: Option<Postgres>,
    pub url: String,
    pub spec: String,
    folder: TempDir,
}

impl Site {
    pub fn sqlite(spec: &str) -> Site {
        Site::new(spec, None)
    }

    pub fn postgres(spec: &str) -> Option<Site> {
        Some(Site::new(spec, Some(Postgres::new()?)))
    }

    pub fn new(spec: &str, postgres: Option<Postgres>) -> Site {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("s.toml"), spec).unwrap();
        let file = || format!("sqlite://{}/swarmtune.db", folder.path().display());
        Site {
            url: postgres.as_ref().map_or_else(file, Postgres::url),
            postgres,
            spec: spec.into(),
            folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `program` with `line`'s words, and nothing of the user who runs the tests.
    pub fn command_of(&self, program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split_whitespace()).current_dir(self.folder.path()).stdin(Stdio::null());
        for name in [
            "SWARMTUNE_TOKEN",
            "SWARMTUNE_DATA_DIR",
            "SWARMTUNE_LOG",
            "XDG_CACHE_HOME",
            "XDG_STATE_HOME",
        ] {
            command.env_remove(name);
        }
        command.env("HOME", self.folder.path()).env("SWARMTUNE_DB", &self.url);
        command.env("SWARMTUNE_MIRROR", "off");
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_of(PROGRAM, line)
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Runs a command that must exit with `code` and one message that holds `expected`.
    #[track_caller]
    pub fn fails(&self, line: &str, code: i32, expected: &str) -> String {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "`{line}`: {message}");
        assert!(message.contains(expected), "`{line}`: {message}");
        assert!(
            message.matches("error:").count() == 1 && !message.contains("panicked"),
            "{message}"
        );
        message
    }

    pub fn spawn(&self, line: &str) -> Process {
        Process::spawn(self.command(line))
    }

    /// Starts a coordinator on a new port, which it writes to the file `join`.
    pub fn coordinator(&self, more: &str) -> Process {
        self.serve(self.command(&format!(
            "coordinator --listen 127.0.0.1:0 --join-file join --lease 2s {more}"
        )))
    }

    pub fn serve(&self, coordinator: Command) -> Process {
        let process = Process::spawn(coordinator);
        process.wait_for_log("serving");
        process
    }

    /// Starts a one-slot worker that follows the file `join`.
    pub fn worker(&self, name: &str, more: &str) -> Process {
        let slots = if more.contains("--slots") { "" } else { "--slots 1" };
        self.spawn(&format!("worker --join-file join --name {name} {slots} --threads 1 {more}"))
    }

    /// The address and the workers' token in the file `join`.
    pub fn join(&self) -> (String, String) {
        let join: swarmtune_proto::Join =
            serde_json::from_slice(&fs::read(self.path("join")).unwrap()).unwrap();
        (join.coordinator, join.token)
    }

    pub fn sql(&self, sql: &str) -> Vec<String> {
        swarmtune_testkit::query(&self.url, sql)
    }

    /// The number of rows in `from`, which may have a `WHERE`.
    pub fn count(&self, from: &str) -> usize {
        self.sql(&format!("SELECT COUNT(*) FROM {from}"))[0].parse().unwrap()
    }

    #[track_caller]
    pub fn wait_for_rows(&self, count: usize, from: &str) {
        until(&format!("there are {count} {from}"), || self.count(from) >= count);
    }

    #[track_caller]
    pub fn wait_until_finished(&self) {
        until("every search has ended", || self.count("searches WHERE state = 'running'") == 0);
        assert_eq!(self.json("status s")["state"], "finished");
    }

    /// Freezes `worker` at a moment when it holds a trial whose result has not been sent.
    pub fn freeze_in_a_trial(&self, worker: &Process, name: &str) {
        until("it is frozen with a trial", || {
            worker.signal(rustix::process::Signal::CONT);
            sleep(0.05);
            worker.signal(rustix::process::Signal::STOP);
            sleep(0.3);
            self.count(&format!("attempts WHERE worker = '{name}' AND ending IS NULL")) > 0
        });
    }

    pub fn trials(&self) -> Vec<Value> {
        self.ok("trials s").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// All that a search came to, without who did it and how long it took.
    pub fn outcome(&self) -> (Vec<Value>, Value) {
        let keys =
            ["run", "block", "generation", "particle", "params", "state", "fitness", "reused"];
        (
            self.trials().iter().map(|trial| json!(keys.map(|key| &trial[key]))).collect(),
            self.json("status s"),
        )
    }

    /// Waits for the search, and checks that it came to what one slot on SQLite comes to in peace.
    #[track_caller]
    pub fn assert_undisturbed(&self) {
        self.wait_until_finished();
        let calm = Site::sqlite(&self.spec);
        let no_wait = if self.spec.contains("delay") { "--set function.delay=0s" } else { "" };
        calm.ok(&format!("run s.toml --slots 1 {no_wait}"));
        assert_eq!(self.outcome(), calm.outcome());
        let after_the_result = "attempts a JOIN attempts won ON won.trial_id = a.trial_id
                                WHERE won.ending = 'finished' AND a.started_at > won.ended_at";
        assert_eq!(self.count(after_the_result), 0, "a finished trial was trained again");
    }

    #[track_caller]
    pub fn assert_one_attempt_each(&self) {
        assert_eq!(self.sql("SELECT id, attempts FROM trials WHERE attempts <> 1"), [""; 0]);
    }
}
