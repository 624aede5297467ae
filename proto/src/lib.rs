//! The gRPC protocol, and the way to speak it: tokens, the pinned TLS link and a typed client.
//!
//! Wire types stop here and in the coordinator's `service` module. All other code uses the types
//! of `swarmtune-shared`.

mod client;
mod convert;
mod error;
mod join;
mod tls;
mod token;

pub use client::{Action, Client, ReadBlob, Renewal, Submitted, Tokens};
pub use convert::required;
pub use error::CallError;
pub use join::{Join, Locator};
pub use tls::cryptography;
pub use token::{KeyPin, MalformedToken, Role, Secret, Token};

/// The generated messages, clients and servers.
#[allow(missing_docs)]
pub mod wire {
    tonic::include_proto!("swarmtune.v1");
}

/// The size of every chunk of a blob but its last.
pub const CHUNK_BYTES: usize = 1 << 20;

/// The largest message that a coordinator accepts.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// The most characters of a worker's name or of a cause that a coordinator keeps.
pub const MAX_TEXT_CHARS: usize = 2000;

/// The header in which a caller names its [`version`].
pub const VERSION_HEADER: &str = "swarmtune-version";

/// What both ends of a call must share. Patch releases work together.
pub fn version() -> String {
    let (major, minor) = (env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"));
    format!("{major}.{minor} (training version {})", swarmtune_shared::task::TRAINING_VERSION)
}

/// This machine's name.
pub fn host_name() -> String {
    sysinfo::System::host_name().unwrap_or_else(|| "localhost".into())
}
