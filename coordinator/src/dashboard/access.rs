//! The token that opens a dashboard.
//!
//! Invariant: it travels over plain HTTP, so it is worth no more than a look. It is a one-way
//! function of the admin secret, so it is rotated with it and gives nothing of it away. It holds
//! for one port, so whoever takes over the port of a `run` that has ended, and is sent the token by
//! a tab that was left open, cannot open the next one.

use swarmtune_proto::{Secret, Token};

const PREFIX: &str = "swt-view-";

/// Lets its holder see every search, and do nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ViewToken(Secret);

impl ViewToken {
    /// The token of the dashboard on `port`, in the cluster whose admin token is `admin`.
    pub fn new(admin: &Token, port: u16) -> ViewToken {
        let mut hasher = blake3::Hasher::new_derive_key("swarmtune dashboard token");
        let mut secret = [0; 16];
        hasher.update(&admin.secret.0).update(&port.to_be_bytes()).finalize_xof().fill(&mut secret);
        ViewToken(Secret(secret))
    }

    pub(super) fn parse(text: &str) -> Option<ViewToken> {
        Secret::parse(text.strip_prefix(PREFIX)?).map(ViewToken)
    }

    /// The token as text.
    pub fn reveal(self) -> String {
        format!("{PREFIX}{}", self.0.reveal())
    }

    /// Opens the dashboard at `address`. A browser sends what follows the `#` to no server or
    /// proxy, and puts it in no referrer.
    pub fn link(self, address: &str) -> String {
        format!("http://{address}/#token={}", self.reveal())
    }
}
