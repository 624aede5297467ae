//! Shares a kernel's tasks among one slot's threads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fearless_simd::Simd;

use super::board::Board;
use super::crew::{Crew, Shift};
use super::denormals::FlushDenormals;

/// The fewest cycles of work that repay handing it to another thread.
const WORTH_SHARING: usize = 8_000;

/// The slot's owner, and the threads that assist it.
pub struct Team<S> {
    pub simd: S,
    crew: Arc<Crew>,
    board: Arc<Board>,
}

/// What one thread starts with. It has cache lines of its own.
#[repr(align(128))]
struct Seat<'a, State, T> {
    state: Mutex<&'a mut State>,
    tasks: Mutex<std::slice::IterMut<'a, Option<T>>>,
}

impl<S: Simd> Team<S> {
    pub fn new(simd: S, crew: Arc<Crew>) -> Team<S> {
        Team { simd, board: Board::new(crew.most), crew }
    }

    /// Takes a share of the device's cores, until the shift is dropped.
    pub fn begin_shift(&self) -> Shift {
        self.crew.begin(&self.board.allowance)
    }

    /// The most threads that it ever has.
    pub fn most(&self) -> usize {
        self.crew.most
    }

    /// The threads that it has at present. No result may depend on this.
    pub fn threads(&self) -> usize {
        self.board.allowance.get()
    }

    /// Calls `body` on every task, in no set order, with the instruction set enabled.
    /// `cycles` is a rough cost of them all.
    pub fn each<T: Send>(
        &self,
        cycles: usize,
        tasks: impl Iterator<Item = T>,
        body: impl Fn(T) + Sync,
    ) {
        self.each_with(
            &mut vec![(); self.most()],
            cycles,
            tasks,
            #[inline(always)]
            |(), task| body(task),
        );
    }

    /// Like [`Team::each`], and lends each thread one of `states`.
    pub fn each_with<State: Send, T: Send>(
        &self,
        states: &mut [State],
        cycles: usize,
        mut tasks: impl Iterator<Item = T>,
        body: impl Fn(&mut State, T) + Sync,
    ) {
        let work = |state: &mut State, next: &mut dyn FnMut() -> Option<T>| {
            let _flushing = FlushDenormals::new();
            self.simd.vectorize(
                #[inline(always)]
                || {
                    while let Some(task) = next() {
                        body(state, task);
                    }
                },
            );
        };
        let most = tasks.size_hint().1.unwrap_or(usize::MAX);
        match self.threads().min(cycles / WORTH_SHARING).min(most) {
            0 | 1 => work(&mut states[0], &mut || tasks.next()),
            threads => self.share(&mut states[..threads], tasks.map(Some).collect(), &work),
        }
    }

    /// Each thread starts with its own run of the tasks, so that from kernel to kernel it meets the
    /// rows and weights that are in its cache. It then takes from the ends of the others' runs.
    fn share<State: Send, T: Send>(
        &self,
        states: &mut [State],
        mut tasks: Vec<Option<T>>,
        work: &Work<State, T>,
    ) {
        let (threads, mut rest) = (states.len(), &mut tasks[..]);
        let seats = Vec::from_iter(states.iter_mut().enumerate().map(|(seat, state)| {
            let own = rest.split_off_mut(..rest.len().div_ceil(threads - seat));
            Seat { state: Mutex::new(state), tasks: Mutex::new(own.unwrap_or_default().iter_mut()) }
        }));
        self.board.run(&self.crew, threads, &|seat| {
            let mut next = || {
                let own = lock(&seats[seat].tasks).next();
                let mut others = (1..threads).map(|ahead| &seats[(seat + ahead) % threads].tasks);
                own.or_else(|| others.find_map(|tasks| lock(tasks).next_back()))?.take()
            };
            work(&mut lock(&seats[seat].state), &mut next);
        });
    }
}

/// Does tasks with one state, for as long as it gets any.
type Work<'a, State, T> = dyn Fn(&mut State, &mut dyn FnMut() -> Option<T>) + Sync + 'a;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::kernels::cpu::isa::{Isa, Job};

    struct Meet;

    impl Job for Meet {
        type Output = Vec<usize>;

        fn run<S: Simd>(self, simd: S) -> Vec<usize> {
            let team = Team::new(simd, Crew::pooled(3, 3).unwrap());
            let (_shift, barrier, mut done) = (team.begin_shift(), Barrier::new(3), vec![0; 3]);
            team.each_with(&mut done, usize::MAX, 0..3, |done, _| {
                barrier.wait();
                *done += 1;
            });
            done
        }
    }

    #[test]
    fn idle_cores_work_beside_the_owner() {
        // Each task waits for the other two, so they end only if they run at once.
        assert_eq!(Isa::all()[0].run(Meet), [1, 1, 1]);
    }
}
