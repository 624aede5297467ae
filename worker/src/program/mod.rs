//! Runs users' own programs: what a worker allows, and what each program is told.
//!
//! Invariant: nothing is started that this machine's operator has not allowed word for word,
//! whatever a coordinator sends. A coordinator's text never becomes part of a trial folder's path
//! as it stands.

mod berth;
mod family;
mod handle;
mod output;
mod result;
mod supervisor;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use swarmtune_shared::program::{Call, CommandLine};
use swarmtune_shared::task::Task;
use tokio::process::Command;

pub use self::berth::Berth;
use self::supervisor::Launch;
pub use self::supervisor::{Ending, serve};

/// The argument with which the worker starts its own program as a supervisor.
pub const SUBCOMMAND: &str = "supervise";

/// The variables that open the cluster or its database.
const SECRET_VARIABLES: [&str; 3] = ["SWARMTUNE_TOKEN", "SWARMTUNE_DB", "PGPASSWORD"];

/// Which programs a machine runs, and how.
#[derive(Clone, Default)]
pub struct Programs {
    /// The only commands that are started.
    pub allowed: Vec<CommandLine>,
    /// The devices that they run on.
    pub berths: Vec<Berth>,
    /// Where they run, if not where their specs say. It is absolute.
    pub workdir: Option<PathBuf>,
    /// Where their trial folders go, if not in `swarmtune-trials` where they run. It is absolute.
    pub trials_dir: Option<PathBuf>,
    /// Tokens and database URLs. No program inherits a variable that holds one.
    pub secrets: Vec<String>,
    /// swarmtune's own program, to start as a supervisor.
    pub supervisor: PathBuf,
}

/// The search that a call is for.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// Its name.
    pub search: &'a str,
    /// The folder that its spec names.
    pub workdir: &'a str,
}

impl Programs {
    /// Makes one attempt at `call`. Once `stop` resolves the program gets SIGTERM and its grace
    /// period. It gets the same if this future is dropped, or this process dies.
    pub async fn run(
        &self,
        call: &Call,
        caller: Caller<'_>,
        berth: &Berth,
        stop: impl Future<Output = ()>,
    ) -> Ending {
        if !self.allowed.contains(&call.command) {
            return Ending::failed(format!("this worker does not allow `{}`", call.command));
        }
        let workdir = self.workdir.clone().unwrap_or_else(|| caller.workdir.into());
        let root = self.trials_dir.clone().unwrap_or_else(|| workdir.join("swarmtune-trials"));
        let folder = trial_folder(&root, caller.search, call);
        let launch = Launch { call: call.clone(), workdir, folder };
        handle::supervise(self.supervisor_for(call, berth), &launch, stop).await
    }

    /// The supervisor gets the program's environment, so that its own holds no secret either.
    fn supervisor_for(&self, call: &Call, berth: &Berth) -> Command {
        let mut command = Command::new(&self.supervisor);
        command.arg(SUBCOMMAND);
        for name in self.secret_variables() {
            command.env_remove(name);
        }
        let threads = berth.share.threads.to_string();
        // Unbuffered, Python's last words reach the log even when it is killed.
        for (name, value) in [("OMP_NUM_THREADS", threads.as_str()), ("PYTHONUNBUFFERED", "1")] {
            command.env(name, std::env::var_os(name).unwrap_or_else(|| value.into()));
        }
        command
            .env("SWARMTUNE_SEED", call.seed.to_string())
            .env("SWARMTUNE_RUN", call.run.to_string())
            .env("SWARMTUNE_THREADS", threads)
            .env("SWARMTUNE_DEVICE", if berth.gpu.is_some() { "cuda:0" } else { "cpu" })
            .env("CUDA_VISIBLE_DEVICES", berth.gpu.as_deref().unwrap_or_default());
        command
    }

    /// Ours, and any other that repeats a secret, as `DATABASE_URL` may.
    fn secret_variables(&self) -> impl Iterator<Item = impl AsRef<OsStr>> {
        let ours = ["SWARMTUNE_TOKEN", "SWARMTUNE_DB"].map(std::env::var).into_iter().flatten();
        // Anything shorter is neither a token nor a server's URL, and could be part of any path.
        let is_telling = |secret: &String| secret.len() >= "postgres://".len();
        let secrets = Vec::from_iter(ours.chain(self.secrets.clone()).filter(is_telling));
        std::env::vars_os().filter_map(move |(name, value)| {
            let value = value.to_string_lossy();
            let is_secret = SECRET_VARIABLES.iter().any(|secret| name == *secret)
                || secrets.iter().any(|secret| value.contains(secret));
            is_secret.then_some(name)
        })
    }
}

/// The same for every attempt at a trial, on any worker, and for no other trial.
fn trial_folder(root: &Path, search: &str, call: &Call) -> PathBuf {
    let tame = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    let name: String = search.chars().take(40).map(tame).collect();
    let key = Task::Program(Box::new(call.clone())).key();
    root.join(format!("{name}-{:08x}", call.stamp >> 32)).join(&key[..16])
}
