//! Being asked to stop.

use std::io;

use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};

/// Resolves at the first Ctrl-C or SIGTERM from now on. Each clone resolves too.
pub fn stop_requested() -> io::Result<impl Future<Output = ()> + Clone> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let first = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    Ok(first.shared())
}
