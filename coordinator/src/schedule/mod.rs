//! The two loops that keep searches moving: one deals with workers, the other advances runs.
//!
//! Invariant: polling alone is correct. The loops wake each other only to be prompt, so work that
//! another coordinator or a command put in the database is found all the same.

mod advancer;
mod dispatcher;
mod packing;

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use tokio::sync::Notify;

pub(crate) use self::advancer::advance_runs;
pub(crate) use self::dispatcher::{Desk, Dispatcher};
pub use self::packing::Fairness;
pub(crate) use self::packing::{BATCH_SECONDS, Queue, Queued, pack};
use crate::store::StoreError;

/// How often the database is looked at when nothing says that it has changed.
const POLL: Duration = Duration::from_millis(250);

/// What the loops tell each other, and the monitor.
#[derive(Default)]
pub(crate) struct Signals {
    /// A run may be ready to advance.
    pub runs_due: Notify,
    /// There may be trials to lease.
    pub trials_queued: Notify,
    pub leases: Counter,
    pub reports: Counter,
    pub expiries: Counter,
    pub database_errors: Counter,
}

impl Signals {
    /// Wakes both loops.
    pub fn search_changed(&self) {
        self.runs_due.notify_one();
        self.trials_queued.notify_one();
    }
}

/// Logs when a loop's trouble with the database begins and ends, and not each try between.
#[derive(Default)]
struct Trouble {
    last_error: Option<Instant>,
}

impl Trouble {
    /// A full disk still serves reads, so one round that succeeds proves little.
    const OVER_AFTER: Duration = Duration::from_secs(5);

    fn note(&mut self, result: &Result<(), StoreError>, signals: &Signals) {
        match result {
            Err(StoreError::Contention(cause)) => tracing::debug!("trying again: {cause}"),
            Err(error) => {
                signals.database_errors.inc();
                if self.last_error.replace(Instant::now()).is_none() {
                    tracing::warn!("{error}; waiting for it");
                }
            }
            Ok(()) => {
                if self.last_error.take_if(|at| at.elapsed() > Trouble::OVER_AFTER).is_some() {
                    tracing::info!("the database is back");
                }
            }
        }
    }
}

/// Gives up on a database that has gone silent without closing its connection.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let silent = |_| Err(StoreError::Unavailable("it does not answer".into()));
    tokio::time::timeout(limit, work).await.unwrap_or_else(silent)
}
