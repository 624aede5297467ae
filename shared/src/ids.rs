//! Identifiers that cannot be mistaken for each other.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// A search. The database picks it, and never gives it out again.
    SearchId;
    /// The training of one candidate. The database picks it, and never gives it out again.
    TrialId;
    /// One try at a trial. The worker picks it at random, so that it can ask for it twice.
    AttemptId;
    /// One worker process. It picks its own at random, since names need not be unique.
    WorkerId;
}
