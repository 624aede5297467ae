//! The worker's side of an executor.
//!
//! Invariant: no method waits for the child, which may be frozen. Its pipes have threads of their
//! own, which end when it does.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::SUBCOMMAND;
use super::messages::{News, Order, Setup, receive, send};

/// Enough for every failure of a start-up check.
const LAST_LINES: usize = 200;

/// What comes from an executor.
pub(crate) enum Sign {
    News(News, Vec<u8>),
    /// It has ended, for this reason. Nothing follows.
    Died(String),
}

/// A running executor. Dropping this kills it.
pub(crate) struct Executor {
    child: Arc<Mutex<Child>>,
    orders: mpsc::Sender<(Order, Vec<u8>)>,
    signs: UnboundedReceiver<Sign>,
}

impl Executor {
    pub fn spawn(program: &Path, setup: Setup) -> io::Result<Executor> {
        let mut child = Command::new(program)
            .arg(SUBCOMMAND)
            .env_remove("SWARMTUNE_TOKEN")
            .env_remove("SWARMTUNE_DB")
            // candle would put a backtrace in each error, and so in each failed trial's cause.
            .env_remove("RUST_BACKTRACE")
            // By default a GPU has 8 queues, and slots that share one wait for each other.
            .env("CUDA_DEVICE_MAX_CONNECTIONS", "32")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) = pipes.expect("all three were piped");
        let child = Arc::new(Mutex::new(child));

        let (orders, unsent) = mpsc::channel::<(Order, Vec<u8>)>();
        thread::spawn(move || {
            send(&mut stdin, &setup, &[])?;
            unsent.iter().try_for_each(|(order, bytes)| send(&mut stdin, &order, &bytes))
        });
        let last_words = thread::spawn(move || last_lines(stderr));
        let (heard, signs) = unbounded_channel();
        let ending = child.clone();
        thread::spawn(move || {
            let mut stdout = BufReader::new(stdout);
            while let Ok((news, bytes)) = receive(&mut stdout) {
                heard.send(Sign::News(news, bytes)).ok();
            }
            let mut child = ending.lock().unwrap();
            let status = child.kill().and_then(|()| child.wait());
            heard.send(Sign::Died(cause(status, last_words.join().unwrap_or_default()))).ok();
        });
        Ok(Executor { child, orders, signs })
    }

    /// An order to an executor that has died is dropped, and [`Sign::Died`] follows.
    pub fn order(&self, order: Order, bytes: Vec<u8>) {
        self.orders.send((order, bytes)).ok();
    }

    pub async fn next(&mut self) -> Sign {
        self.signs.recv().await.unwrap_or_else(|| Sign::Died("its pipe broke".into()))
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // If the lock is taken, the reading thread is ending the child already.
        if let Ok(mut child) = self.child.try_lock() {
            child.kill().ok();
        }
    }
}

fn last_lines(stderr: ChildStderr) -> String {
    let mut lines = VecDeque::new();
    for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        if lines.len() == LAST_LINES {
            lines.pop_front();
        }
        lines.push_back(String::from_utf8_lossy(&line).into_owned());
    }
    Vec::from(lines).join("\n")
}

fn cause(status: io::Result<ExitStatus>, last_words: String) -> String {
    const SIGKILL: i32 = 9;
    match status {
        _ if !last_words.trim().is_empty() => last_words,
        Ok(status) if status.signal() == Some(SIGKILL) => {
            "its process was killed, as happens when memory runs out".into()
        }
        Ok(status) => format!("its process ended with {status}"),
        Err(error) => format!("its process was lost: {error}"),
    }
}
