//! The loop that advances every run whose trials have ended.

use std::time::Duration;

use swarmtune_shared::ids::SearchId;
use tokio::time::{Instant, sleep, timeout};

use super::{POLL, Signals, Trouble, within};
use crate::store::{Store, StoreError};

/// Far above the seconds that the largest population takes.
const PATIENCE: Duration = Duration::from_secs(300);

const SWEEP_EVERY: Duration = Duration::from_secs(3600);
/// Long enough for any upload to be followed by the call that refers to it.
const SWEEP_AGE: Duration = Duration::from_secs(6 * 3600);

/// Runs until it is dropped.
pub(crate) async fn advance_runs(store: &Store, only: Option<SearchId>, signals: &Signals) {
    let (mut trouble, mut swept) = (Trouble::default(), Instant::now());
    loop {
        let mut result = advance_due_runs(store, only, signals).await;
        if result.is_ok() && swept.elapsed() > SWEEP_EVERY {
            result = within(PATIENCE, store.sweep_blobs(SWEEP_AGE)).await;
            swept = Instant::now();
        }
        trouble.note(&result, signals);
        match result {
            Ok(()) => drop(timeout(POLL, signals.runs_due.notified()).await),
            Err(_) => sleep(POLL).await,
        }
    }
}

async fn advance_due_runs(
    store: &Store,
    only: Option<SearchId>,
    signals: &Signals,
) -> Result<(), StoreError> {
    let mut result = Ok(());
    for (search, run) in within(PATIENCE, store.due_runs(only)).await? {
        match within(PATIENCE, store.advance(search, run)).await {
            // The new generation may be complete already, if all its results are reused.
            Ok(true) => signals.search_changed(),
            Ok(false) => {}
            Err(error @ StoreError::Unavailable(_)) => return Err(error),
            // One damaged search must not hold up the others.
            Err(error) => result = Err(error),
        }
    }
    result
}
