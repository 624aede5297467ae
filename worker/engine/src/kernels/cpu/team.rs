//! Shares a kernel's tasks among one slot's threads.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use fearless_simd::Simd;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// Work of fewer cycles than this is over before another thread has woken.
const WORTH_SHARING: usize = 100_000;
/// How long the owner stays awake for its assistants to finish.
const PATIENCE: Duration = Duration::from_micros(500);

/// The slot's owner, and the threads that assist it.
pub struct Team<S> {
    pub simd: S,
    assistants: Option<ThreadPool>,
}

impl<S: Simd> Team<S> {
    pub fn new(simd: S, threads: usize) -> Result<Team<S>> {
        let start = || {
            let pool = ThreadPoolBuilder::new().num_threads(threads - 1);
            let pool = pool.thread_name(|index| format!("kernels-{index}")).build();
            pool.map_err(|error| Error::Device(format!("cannot start {threads} threads: {error}")))
        };
        Ok(Team { simd, assistants: (threads > 1).then(start).transpose()? })
    }

    pub fn threads(&self) -> usize {
        1 + self.assistants.as_ref().map_or(0, ThreadPool::current_num_threads)
    }

    /// Calls `body` on every task, in no set order, with the instruction set enabled.
    /// `cycles` is a rough cost of them all.
    pub fn each<T>(
        &self,
        cycles: usize,
        tasks: impl Iterator<Item = T> + Send,
        body: impl Fn(T) + Sync,
    ) {
        let nothing = &mut vec![(); self.threads()];
        self.each_with(
            nothing,
            cycles,
            tasks,
            #[inline(always)]
            |(), task| body(task),
        );
    }

    /// Like [`Team::each`], and lends each thread one of `states`.
    pub fn each_with<State: Send, T>(
        &self,
        states: &mut [State],
        cycles: usize,
        tasks: impl Iterator<Item = T> + Send,
        body: impl Fn(&mut State, T) + Sync,
    ) {
        let most = tasks.size_hint().1.unwrap_or(usize::MAX);
        let tasks = Mutex::new(tasks);
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |state: &mut State| {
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
        let (own, others) = states.split_first_mut().expect("there is a state for each thread");
        let wanted = (cycles / WORTH_SHARING).min(most.saturating_sub(1));
        let busy = AtomicUsize::new(0);
        match &self.assistants {
            Some(pool) if wanted > 0 => pool.in_place_scope(|scope| {
                for state in others.iter_mut().take(wanted) {
                    busy.fetch_add(1, Relaxed);
                    scope.spawn(|_| {
                        work(state);
                        busy.fetch_sub(1, Relaxed);
                    });
                }
                work(own);
                // The scope's own wait puts this thread to sleep, which costs more than most tasks.
                let start = Instant::now();
                while busy.load(Relaxed) > 0 && start.elapsed() < PATIENCE {
                    std::thread::yield_now();
                }
            }),
            _ => work(own),
        }
    }
}

/// Makes this thread treat denormal numbers as zero, until it is dropped. The moments of a weight
/// that gets no gradient decay into them, and many processors take a hundred cycles over each.
struct FlushDenormals {
    before: usize,
}

impl FlushDenormals {
    /// MXCSR's flush-to-zero and denormals-are-zero bits, or FPCR's flush-to-zero bit.
    const BITS: usize = if cfg!(target_arch = "x86_64") { 0x8040 } else { 1 << 24 };

    fn new() -> FlushDenormals {
        let before = float_control::get();
        float_control::set(before | FlushDenormals::BITS);
        FlushDenormals { before }
    }
}

impl Drop for FlushDenormals {
    fn drop(&mut self) {
        float_control::set(self.before);
    }
}

#[cfg(target_arch = "x86_64")]
mod float_control {
    use std::arch::asm;

    pub fn get() -> usize {
        let mut bits = 0_u32;
        // SAFETY: it writes the four bytes of `bits` and nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits as usize
    }

    pub fn set(bits: usize) {
        let bits = bits as u32;
        // SAFETY: only the handling of denormals changes, and no memory access depends on that.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod float_control {
    use std::arch::asm;

    pub fn get() -> usize {
        let bits;
        // SAFETY: it reads a register that any program may read.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        bits
    }

    pub fn set(bits: usize) {
        // SAFETY: only the handling of denormals changes, and no memory access depends on that.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod float_control {
    pub fn get() -> usize {
        0
    }

    pub fn set(_bits: usize) {}
}
