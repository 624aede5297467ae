//! The rules for what becomes of a trial when something happens to one of its attempts.
//!
//! Invariant: a trial's first result wins, from whichever attempt. Anything else counts only when
//! it comes from the live attempt. A lost worker is not a bad candidate, so a trial is failed only
//! when the fault has followed it from one attempt to the next.

use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::lease::Event;
use swarmtune_shared::task::{Measurement, Outcome};

/// Crashes with a device to itself, or failures of a program, after which a trial is failed.
const MAX_CRASHES: i64 = 3;
/// Leases lost with no checkpoint between them, after which a trial is failed.
const MAX_LOSSES: i64 = 5;
/// Lost leases after which a trial runs alone, so that one which takes whole machines down does
/// not take its neighbours' last chances with it.
const LOSSES_BEFORE_ALONE: i64 = 3;

/// What can happen to an attempt.
#[derive(Clone, Debug)]
pub(super) enum Happening {
    /// Its worker has news of it.
    Reported(Event),
    /// Its lease ran out.
    Lost,
    /// A faster device will take the trial.
    Superseded,
}

/// The part of a trial's row that attempts change.
#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    pub live: Option<AttemptId>,
    pub crashes: i64,
    pub losses: i64,
    pub alone: bool,
    pub checkpoint: Option<String>,
    pub end: Option<End>,
}

/// How a trial ended.
#[derive(Clone, Debug)]
pub(super) enum End {
    Done(Measurement),
    Invalid(String),
    Failed(String),
}

impl Ledger {
    /// Applies what happened to `attempt` of a trial that was open when it was read. Returns the
    /// attempts that this ends, each with the word for its `ending`.
    pub fn apply(
        &mut self,
        attempt: AttemptId,
        happening: Happening,
    ) -> Vec<(AttemptId, &'static str)> {
        let ending = match happening {
            _ if self.end.is_some() => return Vec::new(),
            Happening::Reported(Event::Finished(outcome)) => {
                self.finish(match outcome {
                    Outcome::Measured(measurement) => End::Done(measurement),
                    Outcome::Invalid(cause) => End::Invalid(cause),
                });
                let other = self.live.take().filter(|&live| live != attempt);
                let other = other.map(|live| (live, "superseded"));
                return [(attempt, "finished")].into_iter().chain(other).collect();
            }
            _ if self.live != Some(attempt) => return Vec::new(),
            Happening::Reported(Event::Checkpoint(blob)) => {
                (self.checkpoint, self.losses) = (Some(blob.hash.to_string()), 0);
                return Vec::new();
            }
            Happening::Reported(Event::Crashed { cause, alone }) => {
                self.alone = true;
                self.crashes += i64::from(alone);
                if self.crashes >= MAX_CRASHES {
                    self.finish(End::Failed(format!("it crashed {MAX_CRASHES} times: {cause}")));
                }
                "crashed"
            }
            Happening::Reported(Event::Failed(cause)) => {
                self.crashes += 1;
                if self.crashes >= MAX_CRASHES {
                    self.finish(End::Failed(format!("it failed {MAX_CRASHES} times: {cause}")));
                }
                "crashed"
            }
            Happening::Lost => {
                self.losses += 1;
                self.alone |= self.losses >= LOSSES_BEFORE_ALONE;
                if self.losses >= MAX_LOSSES {
                    let cause = format!("its worker was lost {MAX_LOSSES} times with no progress");
                    self.finish(End::Failed(cause));
                }
                "lost"
            }
            Happening::Reported(Event::Returned) => "returned",
            Happening::Superseded => "superseded",
        };
        self.live = None;
        vec![(attempt, ending)]
    }

    fn finish(&mut self, end: End) {
        (self.end, self.checkpoint) = (Some(end), None);
    }

    /// The word for the trial's `state`.
    pub fn state(&self) -> &'static str {
        match (&self.end, self.live) {
            (None, None) => "queued",
            (None, Some(_)) => "running",
            (Some(End::Done(_)), _) => "done",
            (Some(End::Invalid(_)), _) => "invalid",
            (Some(End::Failed(_)), _) => "failed",
        }
    }

    pub fn measurement(&self) -> Option<&Measurement> {
        match &self.end {
            Some(End::Done(measurement)) => Some(measurement),
            _ => None,
        }
    }

    pub fn error(&self) -> Option<&str> {
        match &self.end {
            Some(End::Invalid(cause) | End::Failed(cause)) => Some(cause),
            _ => None,
        }
    }
}
