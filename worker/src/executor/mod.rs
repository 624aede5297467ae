//! The executor: a child process that holds all the slots of one device.
//!
//! A process for each trial would only time-slice a GPU. The worker and its executor talk through
//! pipes, and weights travel there too, so a full disk cannot lose a result.

mod child;
mod handle;
mod messages;

pub use self::child::serve;
pub(crate) use self::handle::{Executor, Sign};
pub(crate) use self::messages::{News, Order, Setup};

/// The argument with which the worker starts its own program as an executor.
pub const SUBCOMMAND: &str = "executor";
