//! How a call can fail, sorted by what the caller should do about it.

use std::error::Error;
use std::io;

use tonic::{Code, Status};

use crate::tls::WRONG_KEY;

/// A failed call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The coordinator, or its database, is away. A later call may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// The token is not accepted, or is another cluster's.
    #[error("{0}")]
    Denied(String),
    /// The two ends are of releases that cannot work together.
    #[error("{0}")]
    Incompatible(String),
    /// The search or blob does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The request is at fault.
    #[error("{0}")]
    Mistake(String),
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

impl CallError {
    /// What `status`, from a call to `address`, means.
    pub(crate) fn new(status: &Status, address: &str) -> CallError {
        // A status that the coordinator sent has no source; one that the link made has.
        if let Some(cause) = std::iter::successors(status.source(), |e| (*e).source()).last() {
            let is_eof =
                cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::UnexpectedEof);
            let cause = if is_eof { "it closed the connection".into() } else { cause.to_string() };
            return if cause.contains(WRONG_KEY) {
                CallError::Denied(format!(
                    "the coordinator at {address} is not the token's own: {WRONG_KEY}; \
                     run `swarmtune token` there for its token"
                ))
            } else {
                CallError::Unavailable(format!(
                    "cannot reach the coordinator at {address}: {cause}"
                ))
            };
        }
        let message = status.message().to_owned();
        match status.code() {
            Code::Unavailable | Code::Cancelled => CallError::Unavailable(message),
            Code::Unauthenticated | Code::PermissionDenied => CallError::Denied(message),
            Code::FailedPrecondition => CallError::Incompatible(message),
            Code::NotFound => CallError::NotFound(message),
            Code::InvalidArgument | Code::OutOfRange => CallError::Mistake(message),
            _ => CallError::Failed(message),
        }
    }
}
