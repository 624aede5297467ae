//! Trains what a coordinator hands out. A worker needs no spec, no data and no database.
//!
//! The worker's own process only talks: to the coordinator, and to one executor process for each
//! device. So a crash in training costs an executor, and the worker lives on. A user's
//! program has a supervisor process instead, for each attempt.

mod cache;
mod curve;
mod devices;
pub mod executor;
mod link;
pub mod model;
mod outbox;
pub mod program;
mod station;
mod training;
pub mod trial;
mod worker;

pub use devices::{DeviceChoice, Share, usable_memory};
pub use swarmtune_engine as engine;
pub use worker::{Settings, WorkerError, work};

/// A random id that leaves room to count up from it.
fn random_id() -> i64 {
    (getrandom::u64().expect("the system has a source of randomness") >> 2) as i64
}
