//! Hands a kernel to a slot's assistants, in less time than it takes to wake a thread.
//!
//! Invariant: the owner waits only for assistants that have begun on its work. One that is asleep,
//! or has lost its core to another program, is not missed.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use super::crew::{Allowance, Crew};

/// How long an assistant stays awake without work.
const WAKEFULNESS: Duration = Duration::from_millis(2);
/// How long the owner keeps its core while it waits for the last tasks.
const PATIENCE: Duration = Duration::from_micros(300);

/// What each thread does, given its seat. The owner's is 0.
type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// Where a slot's owner posts its work.
pub struct Board {
    pub allowance: Arc<Allowance>,
    /// Which seats have an assistant, or one on its way.
    taken: Vec<AtomicBool>,
    /// How many works have been posted.
    round: AtomicUsize,
    /// The work and its seats. Assistants hold the lock for as long as they use it.
    work: RwLock<Option<(Work<'static>, usize)>>,
}

impl Board {
    pub fn new(seats: usize) -> Arc<Board> {
        Arc::new(Board {
            allowance: Arc::default(),
            taken: (0..seats).map(|_| AtomicBool::new(false)).collect(),
            round: AtomicUsize::new(0),
            work: RwLock::new(None),
        })
    }

    /// Calls `work` for seat 0. Meanwhile, assistants may call it for the others of `seats` seats.
    pub fn run(self: &Arc<Board>, crew: &Crew, seats: usize, work: Work) {
        struct Withdraw<'a>(&'a Board);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                self.0.post(None);
            }
        }

        let _withdraw = Withdraw(self);
        // SAFETY: it is used only under the lock, from which `Withdraw` removes it before this
        // function returns or unwinds.
        self.post(Some((unsafe { std::mem::transmute::<Work, Work<'static>>(work) }, seats)));
        self.round.fetch_add(1, Release);
        for (seat, taken) in self.taken[..seats].iter().enumerate().skip(1) {
            if !taken.load(Relaxed) && !taken.swap(true, AcqRel) {
                let board = self.clone();
                crew.send(move || board.assist(seat));
            }
        }
        work(0);
    }

    /// Waits until no assistant is at work. Sleeping on the lock would cost more than most tasks.
    fn post(&self, work: Option<(Work<'static>, usize)>) {
        let mut start = None;
        loop {
            if let Ok(mut posted) = self.work.try_write() {
                return *posted = work;
            }
            if start.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
    }

    /// Sits at `seat` until work stops coming, or the core is needed for another trial.
    fn assist(&self, seat: usize) {
        let (mut done, mut since) = (0, Instant::now());
        while seat < self.allowance.get() && since.elapsed() < WAKEFULNESS {
            let round = self.round.load(Acquire);
            if round == done {
                // Giving way here spares the owner the wait for one that loses its core in a task.
                std::thread::yield_now();
                continue;
            }
            done = round;
            if let Ok(posted) = self.work.try_read()
                && let Some((work, seats)) = *posted
                && seat < seats
            {
                work(seat);
                since = Instant::now();
            }
        }
        self.taken[seat].store(false, Release);
    }
}
