//! Keeps one device at work: leases trials for its free slots, and minds its executor.
//!
//! Invariant: every lease that arrives here ends in exactly one report. A crash is reported only
//! after the device has passed its check again; if it fails, its trials go back without blame.

mod appetite;
mod job;
mod programs;

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use swarmtune_proto::CallError;
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::lease::{DeviceInfo, Event, Lease, Offer};
use swarmtune_shared::task::{Outcome, Task};
use tokio::time::{MissedTickBehavior, interval};

use self::appetite::{Appetite, load};
use self::job::{Job, Obstacle};
use self::programs::RunningPrograms;
use crate::cache::Checked;
use crate::devices::{Share, usable_memory};
use crate::executor::{Executor, News, Order, Setup, Sign};
use crate::worker::{Worker, WorkerError};

/// Silence is counted in ticks and not read off a clock, so that time for which the whole worker
/// was frozen is not held against a trial.
const TICK: Duration = Duration::from_millis(250);
/// Ample for a GPU's first use of its libraries.
const START_UP: Duration = Duration::from_secs(300);
/// How long a device is set aside before it is checked again.
const REST: Duration = Duration::from_secs(30);

enum Phase {
    /// Its executor is running the start-up check.
    Checking(Executor),
    Ready(Executor),
    /// It runs programs only, and so needs no executor.
    Bare,
    SetAside,
}

struct Running {
    job: Job,
    silence: Duration,
}

pub(crate) struct Station<'a> {
    worker: &'a Worker,
    share: Share,
    info: DeviceInfo,
    appetite: Appetite,
    phase: Phase,
    in_phase: Duration,
    offer: Option<LocalBoxFuture<'a, Result<Vec<Lease>, CallError>>>,
    preparing: FuturesUnordered<LocalBoxFuture<'a, (AttemptId, Result<Job, Obstacle>)>>,
    waiting: VecDeque<Job>,
    running: HashMap<AttemptId, Running>,
    programs: RunningPrograms<'a>,
    /// Why the last executor died, and what it was running.
    crash: Option<(String, Vec<Job>)>,
}

impl<'a> Station<'a> {
    /// Works the device until the worker cannot go on.
    pub async fn run(worker: &'a Worker, share: Share) -> Result<Infallible, WorkerError> {
        let (settings, programs) = (&worker.settings, RunningPrograms::new(worker, share.device));
        let info = DeviceInfo {
            name: share.device.to_string(),
            slots: share.slots,
            allows: if programs.has_berth() {
                settings.programs.allowed.clone()
            } else {
                Vec::new()
            },
            programs_only: settings.shares.iter().all(|trains| trains.device != share.device),
            ..Default::default()
        };
        let mut station = Station {
            worker,
            share,
            appetite: Appetite::new(&info),
            info,
            phase: Phase::SetAside,
            in_phase: Duration::ZERO,
            offer: None,
            preparing: FuturesUnordered::new(),
            waiting: VecDeque::new(),
            running: HashMap::new(),
            programs,
            crash: None,
        };
        station.start_executor()?;
        let mut revoked = worker.revoked.subscribe();
        let mut is_leaving = worker.is_leaving.subscribe();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !*is_leaving.borrow() {
            station.start_jobs();
            station.ask_for_trials();
            let Station { phase, offer, preparing, programs, .. } = &mut station;
            let sign = async {
                match phase {
                    Phase::Checking(executor) | Phase::Ready(executor) => executor.next().await,
                    Phase::Bare | Phase::SetAside => pending().await,
                }
            };
            let leases = async {
                match offer {
                    Some(offer) => offer.await,
                    None => pending().await,
                }
            };
            tokio::select! {
                sign = sign => station.hear(sign)?,
                leases = leases => station.take(leases?),
                Some((attempt, job)) = preparing.next() => station.prepared(attempt, job)?,
                Ok(()) = revoked.changed() => station.revoke(&revoked.borrow_and_update()),
                Some(()) = programs.report_next() => {}
                _ = is_leaving.changed() => {}
                _ = ticks.tick() => station.tick()?,
            }
        }
        station.offer = None;
        station.enter(Phase::SetAside);
        station.programs.stop_all().await;
        pending().await
    }

    /// The trials in its slots.
    fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.running.values().map(|running| &running.job).chain(self.programs.jobs())
    }

    fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready(_) | Phase::Bare)
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.in_phase) = (phase, Duration::ZERO);
    }

    fn start_executor(&mut self) -> Result<(), WorkerError> {
        let settings = &self.worker.settings;
        if self.info.programs_only {
            let model = if self.info.is_gpu() { "NVIDIA" } else { std::env::consts::ARCH };
            self.info.model = model.into();
            self.enter(Phase::Bare);
            return self.become_ready();
        }
        let (version, checkpoint_every) = (swarmtune_proto::version(), settings.checkpoint_every);
        match Executor::spawn(
            &settings.program,
            Setup { version, share: self.share, checkpoint_every },
        ) {
            Ok(executor) => self.enter(Phase::Checking(executor)),
            Err(error) => {
                self.set_aside(format!("cannot start {}: {error}", settings.program.display()))?
            }
        }
        Ok(())
    }

    fn ask_for_trials(&mut self) {
        let loads = Vec::from_iter(self.jobs().map(|job| load(&job.task, &self.info)));
        let free_slots = self.appetite.room(self.share.slots, &loads);
        // Whatever was leased now would only wait here, while another worker could train it.
        let is_held_up = !self.preparing.is_empty()
            || !self.waiting.is_empty()
            || self.jobs().any(|job| job.lease.alone);
        if self.offer.is_some() || free_slots == 0 || is_held_up || !self.is_ready() {
            return;
        }
        let (worker, device) = (self.worker.info.clone(), self.info.clone());
        let offer =
            Offer { worker, device, free_slots, first_attempt: AttemptId(crate::random_id()) };
        let asking = self.worker.link.call(move |client| {
            let offer = offer.clone();
            async move { client.lease(offer).await }
        });
        self.offer = Some(asking.boxed_local());
    }

    fn take(&mut self, leases: Vec<Lease>) {
        self.offer = None;
        for lease in leases {
            let attempt = lease.attempt;
            self.worker.outbox.hold(attempt);
            self.preparing.push(
                Job::prepare(lease, self.worker).map(move |job| (attempt, job)).boxed_local(),
            );
        }
    }

    fn prepared(
        &mut self,
        attempt: AttemptId,
        job: Result<Job, Obstacle>,
    ) -> Result<(), WorkerError> {
        match job {
            Ok(job) if self.info.fault.is_none() => {
                self.appetite.note(load(&job.task, &self.info));
                self.waiting.push_back(job);
            }
            Ok(_) => self.give_back(attempt),
            Err(Obstacle::Trial(event)) => self.worker.outbox.post(attempt, event),
            Err(Obstacle::Machine(fault)) => {
                self.give_back(attempt);
                self.set_aside(fault)?;
            }
            Err(Obstacle::Link(error)) => return Err(error.into()),
        }
        Ok(())
    }

    /// Starts waiting jobs in order, for as long as the next has a slot, memory and, if it needs
    /// it, the device to itself.
    fn start_jobs(&mut self) {
        while self.is_ready()
            && self.waiting.front().is_some_and(|next| self.has_room_for(next))
            && let Some(mut job) = self.waiting.pop_front()
        {
            if let Task::Program(call) = &job.task {
                let call = (**call).clone();
                self.programs.start(job, call);
                continue;
            }
            let Phase::Ready(executor) = &self.phase else {
                self.give_back(job.lease.attempt);
                continue;
            };
            let is_fresh = job.checkpoint.is_empty();
            job.log(if is_fresh { "training" } else { "training from a checkpoint" }, None);
            let (attempt, task) = (job.lease.attempt, job.task.clone());
            let inputs = job.inputs.iter().map(|input| input.path.clone()).collect();
            executor
                .order(Order::Start { attempt, task, inputs }, std::mem::take(&mut job.checkpoint));
            self.running.insert(attempt, Running { job, silence: Duration::ZERO });
        }
    }

    fn has_room_for(&self, next: &Job) -> bool {
        let (count, all) = (self.jobs().count(), || self.jobs().chain([next]));
        count == 0
            || count < self.share.slots
                && all().all(|job| !job.lease.alone)
                && all().map(|job| job.memory).fold(0, u64::saturating_add) <= self.info.memory
    }

    fn hear(&mut self, sign: Sign) -> Result<(), WorkerError> {
        let (news, bytes) = match sign {
            Sign::News(news, bytes) => (news, bytes),
            Sign::Died(cause) => return self.lose_executor(cause),
        };
        if !matches!(news, News::Ready { .. }) {
            self.worker.outbox.note_work();
        }
        let is_sound = |running: &Running| !running.job.inputs.iter().any(Checked::is_spoilt);
        match news {
            News::Ready { model, gpu_memory, warnings } => {
                warnings.iter().for_each(|warning| tracing::warn!("{}: {warning}", self.info.name));
                self.info.memory =
                    self.worker.settings.memory.unwrap_or_else(|| usable_memory(gpu_memory));
                self.info.model = model;
                self.become_ready()?;
            }
            News::Advancing(attempt) => {
                self.running.entry(attempt).and_modify(|running| running.silence = Duration::ZERO);
            }
            News::Checkpoint(attempt) => {
                if self.running.get(&attempt).is_some_and(is_sound) {
                    self.worker.outbox.post_checkpoint(attempt, bytes);
                }
            }
            News::Ended(attempt, outcome) => {
                let Some(running) = self.running.remove(&attempt) else { return Ok(()) };
                let outcome = outcome.filter(|_| is_sound(&running));
                match &outcome {
                    Some(Outcome::Measured(measured)) => {
                        running.job.log("trained", Some(measured.steps))
                    }
                    Some(Outcome::Invalid(cause)) => running.job.log(cause, None),
                    None => running.job.log("stopped", None),
                }
                match outcome {
                    Some(outcome) => self.worker.outbox.post_result(attempt, outcome, bytes),
                    None => self.give_back(attempt),
                }
            }
        }
        Ok(())
    }

    fn become_ready(&mut self) -> Result<(), WorkerError> {
        match std::mem::replace(&mut self.phase, Phase::SetAside) {
            Phase::Checking(executor) => self.enter(Phase::Ready(executor)),
            other => self.enter(other),
        }
        let DeviceInfo { name, model, slots, .. } = &self.info;
        match self.crash.take() {
            None => tracing::info!(model, slots, "{name} is ready"),
            Some((cause, jobs)) => {
                tracing::warn!("training on {name} crashed, and has been restarted: {cause}");
                jobs.iter().for_each(|job| job.log("crashed", None));
                // Images that were cut or taken away under a trial explain a crash by themselves.
                let is_explained =
                    jobs.iter().flat_map(|job| &job.inputs).any(|input| !input.is_current());
                let crashed = Event::Crashed { cause, alone: jobs.len() == 1 };
                let event = if is_explained { Event::Returned } else { crashed };
                jobs.iter()
                    .for_each(|job| self.worker.outbox.post(job.lease.attempt, event.clone()));
            }
        }
        self.info.fault = None;
        self.worker.describe(&self.info)
    }

    fn lose_executor(&mut self, cause: String) -> Result<(), WorkerError> {
        if matches!(self.phase, Phase::Checking(_)) {
            return self.set_aside(cause);
        }
        self.enter(Phase::SetAside);
        self.crash = Some((cause, self.running.drain().map(|(_, running)| running.job).collect()));
        self.start_executor()
    }

    fn set_aside(&mut self, fault: String) -> Result<(), WorkerError> {
        self.enter(Phase::SetAside);
        let crashed = self.crash.take().into_iter().flat_map(|(_, jobs)| jobs);
        let running = self.running.drain().map(|(_, running)| running.job);
        for job in crashed.chain(running).chain(self.waiting.drain(..)) {
            self.worker.outbox.post(job.lease.attempt, Event::Returned);
        }
        let is_news = self.info.fault.replace(fault.clone()).as_ref() != Some(&fault);
        self.worker.describe(&self.info)?;
        if is_news {
            tracing::warn!("{} is set aside: {fault}", self.info.name);
        }
        Ok(())
    }

    fn revoke(&mut self, attempts: &[AttemptId]) {
        for &attempt in attempts {
            self.programs.stop(attempt);
            if let (Phase::Ready(executor), true) =
                (&self.phase, self.running.contains_key(&attempt))
            {
                executor.order(Order::Stop(attempt), Vec::new());
            } else if let Some(place) =
                self.waiting.iter().position(|job| job.lease.attempt == attempt)
            {
                self.waiting.remove(place);
                self.give_back(attempt);
            }
        }
    }

    fn tick(&mut self) -> Result<(), WorkerError> {
        self.in_phase += TICK;
        self.running.values_mut().for_each(|running| running.silence += TICK);
        let limit = self.worker.settings.stall_timeout;
        match self.phase {
            Phase::SetAside if self.in_phase >= REST => match self.worker.cache.check_room() {
                Ok(()) => self.start_executor(),
                Err(fault) => self.set_aside(fault.to_string()),
            },
            Phase::Checking(_) if self.in_phase >= START_UP => {
                self.set_aside("its start-up check hangs".into())
            }
            Phase::Ready(_) if self.running.values().any(|running| running.silence > limit) => {
                self.lose_executor(format!("it made no step for {limit:?}"))
            }
            _ => Ok(()),
        }
    }

    fn give_back(&self, attempt: AttemptId) {
        self.worker.outbox.post(attempt, Event::Returned);
    }
}
