//! A program and every process that it starts.
//!
//! They share a process group. On Linux, one that leaves the group is still adopted by this process
//! when its parent ends, and so is found too.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, ExitStatus};
use std::time::Duration;

use rustix::process::{
    Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, wait,
};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::{sleep, timeout};

const POLL: Duration = Duration::from_millis(10);
/// How long SIGKILL may take. A process that waits for a hung disk or driver does not die of it.
const LAST_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Family {
    leader: Pid,
    status: Option<ExitStatus>,
    deaths: unix::Signal,
}

impl Family {
    /// Starts the leader of a new process group, and returns its three pipes. This process must
    /// have no other children.
    pub fn found(
        spawn: impl FnOnce() -> io::Result<Child>,
    ) -> io::Result<(Family, (ChildStdin, ChildStdout, ChildStderr))> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
        let deaths = unix::signal(SignalKind::child())?;
        let child = spawn()?;
        let family = Family { leader: Pid::from_child(&child), status: None, deaths };
        let pipes = child.stdin.zip(child.stdout).zip(child.stderr);
        let ((stdin, stdout), stderr) = pipes.expect("all three were piped");
        Ok((family, (stdin, stdout, stderr)))
    }

    pub fn group(&self) -> i32 {
        self.leader.as_raw_pid()
    }

    /// Waits for the program itself.
    pub async fn leaders_end(&mut self) -> ExitStatus {
        loop {
            self.reap();
            match self.status {
                Some(status) => return status,
                None => self.deaths.recv().await,
            };
        }
    }

    /// Sends the group SIGTERM, waits for it for up to `grace`, and kills whoever is left.
    pub async fn end(&mut self, grace: Duration) {
        kill_process_group(self.leader, Signal::TERM).ok();
        // A stopped process would not see the first.
        kill_process_group(self.leader, Signal::CONT).ok();
        let leaving = async {
            while self.has_members() {
                sleep(POLL).await;
            }
        };
        if timeout(grace, leaving).await.is_err() {
            kill_process_group(self.leader, Signal::KILL).ok();
        }
        let dying = async {
            while self.reap() {
                kill_children();
                sleep(POLL).await;
            }
        };
        timeout(LAST_WAIT, dying).await.ok();
    }

    /// The dead count as members until they are reaped.
    fn has_members(&mut self) -> bool {
        self.reap();
        test_kill_process_group(self.leader).is_ok()
    }

    /// Buries the children that have ended, and says whether any lives.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader => {
                    self.status = Some(ExitStatus::from_raw(status.as_raw()));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }
}

/// A child keeps its id until it is reaped here, so this cannot hit a stranger.
fn kill_children() {
    let (mut system, own) = (System::new(), sysinfo::Pid::from_u32(std::process::id()));
    let what = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, what);
    for process in system.processes().values() {
        if process.parent() == Some(own) && process.thread_kind().is_none() {
            process.kill();
        }
    }
}
