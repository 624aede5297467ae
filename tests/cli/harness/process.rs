//! A process in the background, with its log.

use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
use tempfile::NamedTempFile;

use super::until;

/// Dropping it is `kill -9`. If its test has failed, that also shows its log.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).ok();
}

/// Each living process, with its parent.
fn living() -> Vec<(u32, Option<u32>)> {
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let living =
        system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    living
        .map(|process| (process.pid().as_u32(), process.parent().map(|pid| pid.as_u32())))
        .collect()
}

impl Process {
    pub fn spawn(mut command: Command) -> Process {
        let log = NamedTempFile::new().unwrap();
        let file = || log.as_file().try_clone().unwrap();
        Process { child: command.stdout(file()).stderr(file()).spawn().unwrap(), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.id(), which);
    }

    /// Its standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        until(&format!("it logs `{text}`"), || self.log().contains(text));
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for it to exit by itself, and returns its status.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        until("it exits", || !self.is_alive());
        self.child.wait().unwrap().code()
    }

    /// The process that trains for this worker, if it has one now.
    pub fn executor(&self) -> Option<u32> {
        living().into_iter().find(|&(_, parent)| parent == Some(self.id())).map(|(pid, _)| pid)
    }

    /// Kills it, and checks that its executor does not outlive it.
    #[track_caller]
    pub fn kill(self) {
        let executor = self.executor();
        drop(self);
        until("its executor has gone too", || {
            living().iter().all(|&(pid, _)| Some(pid) != executor)
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(25).collect();
            eprintln!("--- process {}", self.id());
            last.iter().rev().for_each(|line| eprintln!("{line}"));
        }
    }
}
