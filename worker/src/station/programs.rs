//! The users' programs that run on one device. Each has a process of its own, so they have no part
//! in the executor's crashes.

use std::collections::HashMap;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use swarmtune_engine::Device;
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::lease::{Event, Lease};
use swarmtune_shared::program::Call;
use swarmtune_shared::task::Outcome;
use tokio::sync::oneshot;

use super::job::Job;
use crate::program::{Berth, Caller, Ending};
use crate::worker::Worker;

struct Started {
    job: Job,
    /// Dropping this stops the program.
    leash: Option<oneshot::Sender<()>>,
}

pub(super) struct RunningPrograms<'a> {
    worker: &'a Worker,
    berth: Option<&'a Berth>,
    started: HashMap<AttemptId, Started>,
    endings: FuturesUnordered<LocalBoxFuture<'a, (AttemptId, Ending)>>,
}

impl<'a> RunningPrograms<'a> {
    pub fn new(worker: &'a Worker, device: Device) -> RunningPrograms<'a> {
        let berth = worker.settings.programs.berths.iter().find(|b| b.share.device == device);
        RunningPrograms { worker, berth, started: HashMap::new(), endings: FuturesUnordered::new() }
    }

    /// Whether programs run on this device at all.
    pub fn has_berth(&self) -> bool {
        self.berth.is_some()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.started.values().map(|started| &started.job)
    }

    pub fn start(&mut self, job: Job, call: Call) {
        let (worker, berth) = (self.worker, self.berth);
        let Lease { attempt, search, workdir, .. } = job.lease.clone();
        let (leash, pulled) = oneshot::channel();
        let ending = async move {
            let Some(berth) = berth else {
                let cause = "this device runs no programs".into();
                return Ending::Failed { cause, was_killed: false };
            };
            let caller =
                Caller { search: &search, workdir: workdir.as_deref().unwrap_or_default() };
            worker.settings.programs.run(&call, caller, berth, pulled.map(drop)).await
        };
        job.log("training", None);
        self.endings.push(ending.map(move |ending| (attempt, ending)).boxed_local());
        self.started.insert(attempt, Started { job, leash: Some(leash) });
        worker.programs_at_work.send_modify(|count| *count += 1);
    }

    pub fn stop(&mut self, attempt: AttemptId) {
        self.started.entry(attempt).and_modify(|started| started.leash = None);
    }

    /// Stops them all, and waits until each has saved its work and has been reported.
    pub async fn stop_all(&mut self) {
        self.started.values_mut().for_each(|started| started.leash = None);
        while self.report_next().await.is_some() {}
    }

    /// Waits for a program to end, and reports it. Returns none at once if none runs.
    pub async fn report_next(&mut self) -> Option<()> {
        let (attempt, ending) = self.endings.next().await?;
        let Started { job, .. } = self.started.remove(&attempt)?;
        let (what, event) = match ending {
            Ending::Finished(Outcome::Invalid(cause)) => {
                (cause.clone(), Event::Finished(Outcome::Invalid(cause)))
            }
            Ending::Finished(measured) => ("trained".into(), Event::Finished(measured)),
            Ending::Failed { cause, was_killed } if self.may_have_lacked_room(&job, was_killed) => {
                (cause.clone(), Event::Crashed { cause, alone: false })
            }
            Ending::Failed { cause, .. } => (cause.clone(), Event::Failed(cause)),
            Ending::Stopped => ("stopped".into(), Event::Returned),
        };
        job.log(&what, None);
        self.worker.outbox.post(attempt, event);
        self.worker.outbox.note_work();
        self.worker.programs_at_work.send_modify(|count| *count -= 1);
        Some(())
    }

    /// Whether its neighbours may have taken the memory that it needed. On a GPU, that looks like
    /// any other error.
    fn may_have_lacked_room(&self, job: &Job, was_killed: bool) -> bool {
        self.berth.is_some_and(|Berth { share, .. }| {
            share.slots > 1 && !job.lease.alone && (was_killed || share.device != Device::Cpu)
        })
    }
}
