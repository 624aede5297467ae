//! Divides a device's cores among the trials that are running on it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// The threads that assist the owners of a device's slots.
pub struct Crew {
    cores: usize,
    /// The most threads on one trial, its owner included.
    pub most: usize,
    assistants: Option<ThreadPool>,
    /// The running trials' allowances, oldest first.
    running: Mutex<Vec<Arc<Allowance>>>,
}

/// How many threads a slot may use at present, its owner included.
#[derive(Default)]
pub struct Allowance(AtomicUsize);

impl Allowance {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed).max(1)
    }
}

impl Crew {
    /// Gives each of `slots` slots `threads` threads, whatever the others do.
    pub fn fixed(slots: usize, threads: usize) -> Result<Arc<Crew>> {
        Crew::new(slots * threads, threads, slots * threads.saturating_sub(1))
    }

    /// Divides `cores` evenly among those of `slots` slots that are running a trial.
    pub fn pooled(slots: usize, cores: usize) -> Result<Arc<Crew>> {
        /// A trial's sums have no more parts, so it borrows no more. It keeps a larger share of its
        /// own.
        const MOST: usize = 16;

        Crew::new(cores, cores.min(MOST).max(cores / slots.max(1)), cores.saturating_sub(1))
    }

    fn new(cores: usize, most: usize, assistants: usize) -> Result<Arc<Crew>> {
        let start = || {
            let pool = ThreadPoolBuilder::new().num_threads(assistants);
            let pool = pool.thread_name(|index| format!("kernels-{index}")).build();
            pool.map_err(|error| Error::Device(format!("cannot start {cores} threads: {error}")))
        };
        let assistants = (assistants > 0).then(start).transpose()?;
        Ok(Arc::new(Crew { cores, most: most.max(1), assistants, running: Mutex::default() }))
    }

    /// Has an assistant do `stint`, as soon as one is free.
    pub fn send(&self, stint: impl FnOnce() + Send + 'static) {
        self.assistants.as_ref().expect("an allowance above one has assistants").spawn(stint);
    }

    /// Counts a trial as running, and keeps its `allowance` up to date, until the shift is dropped.
    pub fn begin(self: &Arc<Crew>, allowance: &Arc<Allowance>) -> Shift {
        self.divide(|running| running.push(allowance.clone()));
        Shift { crew: self.clone(), allowance: allowance.clone() }
    }

    fn divide(&self, change: impl FnOnce(&mut Vec<Arc<Allowance>>)) {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut running);
        // What does not divide evenly goes to the newest trials, which should be the last to end.
        for (age, allowance) in running.iter().enumerate() {
            allowance.0.store(((self.cores + age) / running.len()).min(self.most), Relaxed);
        }
    }
}

/// The time for which one trial runs.
pub struct Shift {
    crew: Arc<Crew>,
    allowance: Arc<Allowance>,
}

impl Drop for Shift {
    fn drop(&mut self) {
        self.crew.divide(|running| running.retain(|other| !Arc::ptr_eq(other, &self.allowance)));
        self.allowance.0.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The allowances as `slots` trials begin one by one, and after the first has ended.
    fn allowances(crew: Arc<Crew>, slots: usize) -> Vec<Vec<usize>> {
        let (mut shifts, mut seen) = (Vec::new(), Vec::new());
        let look = |shifts: &[Shift]| shifts.iter().map(|shift| shift.allowance.get()).collect();
        for _ in 0..slots {
            shifts.push(crew.begin(&Arc::default()));
            seen.push(look(&shifts));
        }
        shifts.remove(0);
        seen.push(look(&shifts));
        seen
    }

    #[test]
    fn running_trials_take_all_of_a_pool() {
        let seen = allowances(Crew::pooled(3, 8).unwrap(), 3);
        assert_eq!(seen, [&[8][..], &[4, 4], &[2, 3, 3], &[4, 4]]);
    }

    #[test]
    fn trials_beyond_the_cores_keep_their_owners() {
        let seen = allowances(Crew::pooled(3, 2).unwrap(), 3);
        assert_eq!(seen, [&[2][..], &[1, 1], &[1, 1, 1], &[1, 1]]);
    }

    #[test]
    fn a_trial_borrows_up_to_16_threads_but_keeps_its_own_share() {
        assert_eq!(allowances(Crew::pooled(20, 20).unwrap(), 1)[0], [16]);
        assert_eq!(allowances(Crew::pooled(1, 20).unwrap(), 1)[0], [20]);
    }

    #[test]
    fn a_fixed_count_of_threads_stays() {
        let seen = allowances(Crew::fixed(3, 2).unwrap(), 3);
        assert_eq!(seen, [&[2][..], &[2, 2], &[2, 2, 2], &[2, 2]]);
    }
}
