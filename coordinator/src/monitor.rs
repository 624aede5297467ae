//! Health checks and Prometheus metrics, over plain HTTP.
//!
//! Invariant: these need no token, so they give totals only, and never a name, a spec or an error.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::schedule::{Signals, within};
use crate::store::{Store, StoreError};

/// Well inside the time that Prometheus gives a scrape, so that it sees a database that is down.
const PATIENCE: Duration = Duration::from_secs(2);

type Sources = State<(Store, Arc<Signals>)>;

pub(crate) fn router(store: Store, signals: Arc<Signals>) -> Router {
    Router::new()
        // A coordinator waits for a database that is away, and a restart would not bring it back.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state((store, signals))
}

async fn ready(State((store, _)): Sources) -> (StatusCode, &'static str) {
    match within(PATIENCE, store.now()).await {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n"),
    }
}

async fn metrics(State((store, signals)): Sources) -> impl IntoResponse {
    let mut registry = Registry::with_prefix("swarmtune");
    for (name, help, counter) in [
        ("leases", "Trials that this coordinator has leased", &signals.leases),
        ("reports", "Reports that this coordinator has recorded", &signals.reports),
        ("expired_leases", "Leases that this coordinator has expired", &signals.expiries),
        ("database_errors", "Rounds that failed in the database", &signals.database_errors),
    ] {
        registry.register(name, help, counter.clone());
    }
    let gauges = within(PATIENCE, gauges(&store)).await;
    let is_up = ("database_up", "Whether the database answers", i64::from(gauges.is_ok()));
    for (name, help, value) in gauges.into_iter().flatten().chain([is_up]) {
        registry.register(name, help, ConstGauge::new(value));
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .expect("a string takes any text");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

async fn gauges(store: &Store) -> Result<[(&'static str, &'static str, i64); 6], StoreError> {
    let (load, workers) = (store.load().await?, store.workers().await?);
    let (healthy, faulty): (Vec<_>, Vec<_>) =
        workers.iter().map(|w| &w.device).partition(|d| d.fault.is_none());
    Ok([
        ("searches_running", "Searches that are being served", load.running_searches),
        ("trials_queued", "Trials that wait for a slot", load.queued_trials),
        ("trials_running", "Trials that are leased", load.running_trials),
        ("devices", "Healthy devices of connected workers", healthy.len() as i64),
        ("devices_set_aside", "Devices that failed their check", faulty.len() as i64),
        ("slots", "Slots on healthy devices", healthy.iter().map(|d| d.slots as i64).sum()),
    ])
}
