//! Keeps the swarms in a database, and hands their candidates to workers.
//!
//! Invariant: the database is the whole truth. A coordinator can be killed at any point, and
//! another on any machine goes on from the URL alone.

pub mod dashboard;
mod identity;
mod monitor;
pub mod report;
mod schedule;
pub mod search;
mod server;
mod service;
pub mod store;

pub use identity::Certificate;
pub use server::{Server, ServerError, Settings};
pub use service::direct_client;
