//! The executor's own side: a thread for each slot, and one that takes orders.
//!
//! Invariant: any fault ends the whole process, with the cause on standard error. A CUDA fault
//! spoils the whole context, and exiting is the one sure way to free a device.

use std::collections::HashSet;
use std::fmt::Display;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::exit;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use swarmtune_data::PartFile;
use swarmtune_engine::{Error, Slot};
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::task::Task;

use super::messages::{News, Order, Setup, receive, send};
use crate::trial::{self, Inputs, Watcher};

const SIGN_OF_LIFE_EVERY: Duration = Duration::from_millis(200);

/// The attempts that have been started and not stopped.
type Wanted = Mutex<HashSet<AttemptId>>;

struct Job {
    attempt: AttemptId,
    task: Task,
    inputs: Vec<PathBuf>,
    checkpoint: Vec<u8>,
}

/// Acts as an executor on standard input and output, until the worker is gone.
pub fn serve() -> ! {
    std::panic::set_hook(Box::new(|panic| die(panic)));
    // When memory runs out, Linux should take this process and spare the worker.
    std::fs::write("/proc/self/oom_score_adj", "800").ok();

    let mut orders = io::stdin().lock();
    let (setup, _): (Setup, _) = receive(&mut orders).unwrap_or_else(|error| die(error));
    if setup.version != swarmtune_proto::version() {
        die("the program was replaced by another release while the worker ran; restart the worker");
    }
    let opened = setup.share.open_pooled().unwrap_or_else(|error| die(error));
    tell(
        &News::Ready { model: opened.model, gpu_memory: opened.memory, warnings: opened.warnings },
        &[],
    );

    let (jobs, queue) = mpsc::channel();
    let (queue, wanted) = (&Mutex::new(queue), &Wanted::default());
    std::thread::scope(|threads| {
        for mut slot in opened.slots {
            threads.spawn(move || {
                let next = || queue.lock().unwrap().recv().ok();
                while let Some(job) = next() {
                    work(&mut slot, job, wanted, setup.checkpoint_every);
                }
            });
        }
        while let Ok((order, checkpoint)) = receive(&mut orders) {
            match order {
                Order::Start { attempt, task, inputs } => {
                    wanted.lock().unwrap().insert(attempt);
                    jobs.send(Job { attempt, task, inputs, checkpoint })
                        .unwrap_or_else(|error| die(error));
                }
                Order::Stop(attempt) => drop(wanted.lock().unwrap().remove(&attempt)),
            }
        }
        exit(0)
    })
}

fn die(cause: impl Display) -> ! {
    eprintln!("{cause}");
    exit(1)
}

fn tell(news: &News, bytes: &[u8]) {
    if send(&mut io::stdout().lock(), news, bytes).is_err() {
        exit(0);
    }
}

fn work(slot: &mut Slot, job: Job, wanted: &Wanted, checkpoint_every: Duration) {
    let Job { attempt, task, inputs, checkpoint } = job;
    let (parts, start) = inputs.split_at(task.training().map_or(0, |t| t.splits().count()));
    let inputs = Inputs {
        parts: parts.iter().map(|path| PartFile::open(path).unwrap_or_else(|e| die(e))).collect(),
        start: start.first().map_or(Ok(Vec::new()), std::fs::read).unwrap_or_else(|e| die(e)),
    };
    let now = Instant::now();
    let mut watcher = Reporter { attempt, wanted, checkpoint_every, told: now, saved: now };
    let ended =
        trial::run(slot, &task, &inputs, &checkpoint, &mut watcher).unwrap_or_else(|e| die(e));
    wanted.lock().unwrap().remove(&attempt);
    let (outcome, model) = ended.map(|ended| (ended.outcome, ended.model)).unzip();
    tell(&News::Ended(attempt, outcome), &model.unwrap_or_default());
}

struct Reporter<'a> {
    attempt: AttemptId,
    wanted: &'a Wanted,
    checkpoint_every: Duration,
    told: Instant,
    saved: Instant,
}

impl Watcher for Reporter<'_> {
    fn progress(&mut self, _steps: u64) -> ControlFlow<()> {
        if self.told.elapsed() >= SIGN_OF_LIFE_EVERY {
            tell(&News::Advancing(self.attempt), &[]);
            self.told = Instant::now();
        }
        match self.wanted.lock().unwrap().contains(&self.attempt) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }

    fn checkpoint(
        &mut self,
        make: &mut dyn FnMut() -> Result<Vec<u8>, Error>,
    ) -> Result<(), Error> {
        if self.saved.elapsed() >= self.checkpoint_every {
            tell(&News::Checkpoint(self.attempt), &make()?);
            self.saved = Instant::now();
        }
        Ok(())
    }
}
