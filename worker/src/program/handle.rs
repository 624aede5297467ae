//! The worker's side of a supervisor.

use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;

use super::supervisor::{Ending, Launch, NAME, Word};

/// How long a supervisor that is stopped may take, beyond its program's grace period.
const SLACK: Duration = Duration::from_secs(10);

/// Starts `supervisor`, hands it `launch`, and waits for the ending.
pub(super) async fn supervise(
    supervisor: Command,
    launch: &Launch,
    stop: impl Future<Output = ()>,
) -> Ending {
    let mut group = None;
    converse(supervisor, launch, stop, &mut group).await.unwrap_or_else(|error| {
        if let Some(group) = group {
            kill_process_group(group, Signal::KILL).ok();
        }
        Ending::failed(format!("its supervisor was lost: {error}"))
    })
}

async fn converse(
    mut supervisor: Command,
    launch: &Launch,
    stop: impl Future<Output = ()>,
    group: &mut Option<Pid>,
) -> io::Result<Ending> {
    // In a group of its own, it outlives a signal to the worker's.
    supervisor.arg0(NAME).process_group(0);
    let mut child =
        supervisor.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut lifeline, stdout) =
        child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    lifeline.write_all(format!("{}\n", serde_json::to_string(launch)?).as_bytes()).await?;

    let mut lines = BufReader::new(stdout).lines();
    let mut heard = pin!(async {
        while let Some(line) = lines.next_line().await? {
            match serde_json::from_str(&line)? {
                Word::Started(leader) => *group = Pid::from_raw(leader),
                Word::Ended(ending) => return Ok(ending),
            }
        }
        Err(io::Error::other("it ended before its program did"))
    });
    let ending = tokio::select! {
        ending = &mut heard => ending,
        () = stop => {
            drop(lifeline);
            let patience = launch.call.grace.saturating_add(SLACK);
            timeout(patience, heard).await.unwrap_or_else(|late| Err(late.into()))
        }
    };
    child.kill().await.ok();
    ending
}
