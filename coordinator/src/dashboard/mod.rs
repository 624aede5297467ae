//! The read-only dashboard, and the report that holds the same views in one file.
//!
//! `assets/` has the page's scripts. They are plain modules, and need no build.

mod access;
mod api;
mod page;

use std::time::{Duration, Instant};

use swarmtune_proto::Role;
use tokio::sync::watch;

pub use self::access::ViewToken;
pub(crate) use self::api::router;
pub use self::page::{Table, report};
use crate::identity::Identity;

/// A handle on the dashboard that a [`Server`](crate::Server) serves.
#[derive(Clone)]
pub struct Dashboard {
    identity: watch::Receiver<Identity>,
    port: u16,
    last_visit: watch::Sender<Option<Instant>>,
}

impl Dashboard {
    pub(crate) fn new(identity: watch::Receiver<Identity>, port: u16) -> Dashboard {
        Dashboard { identity, port, last_visit: watch::Sender::new(None) }
    }

    /// The token that opens it, as it is now.
    pub fn token(&self) -> ViewToken {
        ViewToken::new(&self.identity.borrow().token(Role::Admin), self.port)
    }

    /// Whether a page with the token has asked for anything `within` this time.
    pub fn was_visited(&self, within: Duration) -> bool {
        self.last_visit.borrow().is_some_and(|visit| visit.elapsed() < within)
    }

    fn note_visit(&self) {
        self.last_visit.send_replace(Some(Instant::now()));
    }
}
