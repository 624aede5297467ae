//! Starts the dashboard of `coordinator` or `run`, and says where it is.

use std::io::IsTerminal;
use std::time::Duration;

use swarmtune_coordinator::Server;
use swarmtune_coordinator::dashboard::Dashboard;
use tokio::net::TcpListener;

use super::coordinator::reachable_as;

/// Time for an open page to ask once more, which it does each second, and to get its answers.
const LAST_LOOK: Duration = Duration::from_secs(3);

/// Has `server` serve the dashboard on `listener`. Only a terminal is shown the token, since
/// anything else is a log.
pub fn start(server: &mut Server, listener: TcpListener) -> anyhow::Result<Dashboard> {
    let bound = listener.local_addr()?;
    let (address, dashboard) = (reachable_as(bound), server.add_dashboard(listener)?);
    if std::io::stderr().is_terminal() {
        eprintln!("Dashboard: {}", dashboard.token().link(&address));
    } else {
        // Under this target, `run` logs it too.
        tracing::info!(
            target: "swarmtune::progress",
            "the dashboard is at http://{address}/, and `swarmtune token --dashboard {address}` \
             prints the link that opens it"
        );
    }
    if !bound.ip().is_loopback() {
        tracing::warn!(
            "the dashboard is plain HTTP, so whoever can watch the network can see it too; on one \
             that you do not trust, keep it on 127.0.0.1 and reach it through SSH or a TLS proxy"
        );
    }
    Ok(dashboard)
}

/// Waits a moment if somebody is watching, so that their page is left with the final results.
pub async fn last_look(dashboard: Option<&Dashboard>) {
    if dashboard.is_some_and(|dashboard| dashboard.was_visited(LAST_LOOK)) {
        tokio::time::sleep(LAST_LOOK).await;
    }
}
