//! The supervisor: a small process between a worker and one attempt of a user's program.
//!
//! Invariant: the program and all that it started have ended before its ending is told, and they
//! end even if the worker is killed outright. The worker holds the other end of standard input,
//! which closes however it dies. A program that was asked to stop has no result, whatever it prints.

use std::fs;
use std::future::pending;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{Child, Command, ExitStatus, Stdio, exit};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use swarmtune_shared::details::Details;
use swarmtune_shared::program::{Call, Harvest};
use swarmtune_shared::task::{Measurement, Outcome};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::family::Family;
use super::output::{MAX_OUTPUT_BYTES, Output};
use super::result;

/// What `ps` calls it. Without swarmtune's name, it is left to clean up after `pkill -9 swarmtune`.
pub(super) const NAME: &str = "trial-keeper";

/// How long the pipes are read once all who could write to them should be gone.
const DRAIN: Duration = Duration::from_secs(1);
/// How long an earlier attempt's supervisor may need beyond the grace period.
const HANDOVER: Duration = Duration::from_secs(3);

/// The one message to a supervisor.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub call: Call,
    pub workdir: PathBuf,
    pub folder: PathBuf,
}

/// A line from a supervisor.
#[derive(Serialize, Deserialize)]
pub(super) enum Word {
    /// The program's process group.
    Started(i32),
    Ended(Ending),
}

/// What came of one attempt of a program.
#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    /// It has a result, or another attempt would give none either.
    Finished(Outcome),
    /// It failed, and may do better in another attempt.
    Failed {
        /// Why, with the end of its output.
        cause: String,
        /// Whether that was by SIGKILL, as when a machine's memory runs out.
        was_killed: bool,
    },
    /// It was asked to stop.
    Stopped,
}

impl Ending {
    pub(super) fn failed(cause: String) -> Ending {
        Ending::Failed { cause, was_killed: false }
    }
}

/// Why the wait for a program ended.
enum Break {
    Exit(ExitStatus),
    Stop,
    Timeout(Duration),
    Flood,
}

/// Acts as a supervisor on standard input and output.
pub fn serve() -> ! {
    fs::write("/proc/self/comm", NAME).ok();
    // The program inherits this. When memory runs out, Linux should take it and spare the worker.
    fs::write("/proc/self/oom_score_adj", "800").ok();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ending = runtime.and_then(|runtime| runtime.block_on(attempt()));
    tell(&Word::Ended(ending.unwrap_or_else(|error| Ending::failed(error.to_string()))));
    exit(0)
}

/// The worker may be dead, which changes nothing here.
fn tell(word: &Word) {
    writeln!(io::stdout(), "{}", serde_json::json!(word)).ok();
}

/// Resolves when the worker lets go, or when a scheduler signals every process of its job.
fn stop_requested() -> io::Result<impl Future<Output = ()> + Clone> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (lifeline, cut) = oneshot::channel();
    std::thread::spawn(move || lifeline.send(io::copy(&mut io::stdin(), &mut io::sink())));
    let first = async move {
        tokio::select! {
            _ = cut => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    Ok(first.shared())
}

async fn attempt() -> io::Result<Ending> {
    let launch: Launch =
        serde_json::from_str(&io::stdin().lines().next().transpose()?.unwrap_or_default())?;
    let stop = stop_requested()?;
    let mut output = launch.prepare()?;
    tokio::select! {
        biased;
        () = stop.clone() => return Ok(Ending::Stopped),
        () = output.take_turn(launch.call.grace.saturating_add(HANDOVER)) => {}
    }

    // Attempts can overlap in one folder, and none may read another's result.
    let result_file = launch.folder.with_extension(format!("{:x}.result", crate::random_id()));
    let start = Instant::now();
    let ended = launch.run(&result_file, &mut output, stop).await?;
    let seconds = start.elapsed().as_secs_f64();
    let invalid = |what: String| Ending::Finished(Outcome::Invalid(output.explain(&what)));
    let ending = match ended {
        Break::Stop => Ending::Stopped,
        Break::Timeout(limit) => invalid(format!("it was stopped at its timeout of {limit:?}")),
        Break::Flood => invalid(format!("it printed over {} GiB", MAX_OUTPUT_BYTES >> 30)),
        Break::Exit(status) if !status.success() => failure(status, &output),
        Break::Exit(_) => match result::read(&result_file, output.last_line()) {
            Ok((fitness, metrics)) => {
                let folder = launch.folder.display().to_string();
                Ending::Finished(launch.outcome(Harvest { fitness, metrics, folder }, seconds))
            }
            Err(what) => invalid(what),
        },
    };
    fs::remove_file(result_file).ok();
    Ok(ending)
}

fn failure(status: ExitStatus, output: &Output) -> Ending {
    const SIGKILL: i32 = 9;
    // A shell passes its child's death by a signal on as 128 and the signal's number.
    let was_killed = status.signal() == Some(SIGKILL) || status.code() == Some(128 + SIGKILL);
    let what = match status.code() {
        _ if was_killed => "it was killed, as happens when memory runs out".into(),
        Some(code) => format!("it ended with exit status {code}"),
        None => format!("it ended with {status}"),
    };
    Ending::Failed { cause: output.explain(&what), was_killed }
}

impl Launch {
    /// Makes the trial's folder, and opens the log beside it.
    fn prepare(&self) -> io::Result<Output> {
        let Launch { workdir, folder, .. } = self;
        if !workdir.is_dir() {
            return Err(io::Error::other(format!(
                "{} has no folder {}; start its worker with --workdir",
                swarmtune_proto::host_name(),
                workdir.display(),
            )));
        }
        let opened =
            fs::create_dir_all(folder).and_then(|()| Output::new(folder.with_extension("log")));
        opened.map_err(|cause| {
            let folder = folder.display();
            io::Error::other(format!(
                "cannot make {folder}: {cause}; name a place with --trials-dir"
            ))
        })
    }

    fn spawn(&self, result_file: &Path) -> io::Result<Child> {
        let (program, arguments) =
            self.call.command.0.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.workdir).process_group(0);
        command.env("PWD", &self.workdir);
        command.env("SWARMTUNE_TRIAL_DIR", &self.folder).env("SWARMTUNE_RESULT", result_file);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().map_err(|cause| {
            io::Error::other(format!(
                "cannot start `{program}` in {}: {cause}",
                self.workdir.display()
            ))
        })
    }

    /// Runs the program until it and its family have ended.
    async fn run(
        &self,
        result_file: &Path,
        output: &mut Output,
        stop: impl Future<Output = ()>,
    ) -> io::Result<Break> {
        let (mut family, (stdin, stdout, stderr)) = Family::found(|| self.spawn(result_file))?;
        tell(&Word::Started(family.group()));
        let mut stdin = ChildStdin::from_std(stdin)?;
        let params = format!("{}\n", self.call.params);
        // A program need not read its input.
        tokio::spawn(async move { stdin.write_all(params.as_bytes()).await });

        let (flood, flooded) = oneshot::channel();
        let (stdout, stderr) = (ChildStdout::from_std(stdout)?, ChildStderr::from_std(stderr)?);
        let mut reading = pin!(output.read(stdout, stderr, flood));
        let mut living = pin!(async {
            let out_of_time = async {
                let Some(limit) = self.call.timeout else { return pending().await };
                sleep(limit).await;
                limit
            };
            let ended = tokio::select! {
                biased;
                () = stop => Break::Stop,
                Ok(()) = flooded => Break::Flood,
                status = family.leaders_end() => Break::Exit(status),
                limit = out_of_time => Break::Timeout(limit),
            };
            family.end(self.call.grace).await;
            ended
        });
        Ok(tokio::select! {
            () = &mut reading => living.await,
            ended = &mut living => {
                timeout(DRAIN, reading).await.ok();
                ended
            }
        })
    }

    fn outcome(&self, harvest: Harvest, seconds: f64) -> Outcome {
        let fitness = self.call.goal.turn(harvest.fitness);
        let details = Some(Box::new(Details { harvest: Some(harvest), ..Details::default() }));
        Measurement { fitness, seconds, train_seconds: seconds, details, ..Default::default() }
            .into()
    }
}
