//! A coordinator: its loops and services, on a listener that the caller owns.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use swarmtune_proto::{Join, Role, Token};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::transport::ServerTlsConfig;
use tonic::transport::server::TcpIncoming;

use crate::dashboard::{self, Dashboard};
use crate::identity::{Certificate, Identity};
use crate::schedule::{Dispatcher, Signals, advance_runs};
use crate::store::{Store, StoreError, Terms};
use crate::{monitor, service};

/// How soon a rotated token takes effect.
const REREAD_SECRETS: Duration = Duration::from_secs(1);

/// How a coordinator serves.
pub struct Settings {
    /// The lease, and which searches.
    pub terms: Terms,
    /// Where other machines reach it, or none if it serves only its own process's workers.
    pub address: Option<String>,
    /// A certificate to store in place of the cluster's own.
    pub certificate: Option<Certificate>,
    /// A file to keep the address and the workers' token in.
    pub join_file: Option<PathBuf>,
    /// Where to serve health checks and metrics.
    pub monitor: Option<TcpListener>,
}

/// Why a coordinator cannot serve.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    /// The database failed during start-up. Later failures are waited out.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The join file cannot be written.
    #[error("cannot write the join file {}: {cause}", path.display())]
    JoinFile {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: std::io::Error,
    },
    /// A listener failed.
    #[error("cannot serve: {0}")]
    Serve(String),
}

fn cannot_serve(cause: impl ToString) -> ServerError {
    ServerError::Serve(cause.to_string())
}

/// A coordinator that is ready to serve.
pub struct Server {
    store: Store,
    listener: TcpListener,
    terms: Terms,
    monitor: Option<TcpListener>,
    dashboard: Option<(TcpListener, Router)>,
    keeper: TokenKeeper,
}

impl Server {
    /// Takes on the cluster's identity, and tells workers and clients where to find it.
    pub async fn new(
        store: Store,
        listener: TcpListener,
        settings: Settings,
    ) -> Result<Server, ServerError> {
        let Settings { terms, address, certificate, join_file, monitor } = settings;
        let identity = watch::Sender::new(store.announce(address.clone(), certificate).await?);
        let port = listener.local_addr().map_err(cannot_serve)?.port();
        let keeper = TokenKeeper { identity, address, port, join_file };
        keeper.publish()?;
        Ok(Server { store, listener, terms, monitor, dashboard: None, keeper })
    }

    /// The token for `role`, as it is now.
    pub fn token(&self, role: Role) -> Token {
        self.keeper.identity.borrow().token(role)
    }

    /// Serves the dashboard too, on `listener`.
    pub fn add_dashboard(&mut self, listener: TcpListener) -> Result<Dashboard, ServerError> {
        let port = listener.local_addr().map_err(cannot_serve)?.port();
        let dashboard = Dashboard::new(self.keeper.identity.subscribe(), port);
        self.dashboard = Some((listener, dashboard::router(self.store.clone(), dashboard.clone())));
        Ok(dashboard)
    }

    /// Serves until it is dropped, which is safe at any point.
    pub async fn serve(self) -> Result<(), ServerError> {
        let Server { store, listener, terms, monitor, dashboard, keeper } = self;
        let signals = Arc::new(Signals::default());
        let (dispatcher, desk) = Dispatcher::new(&store, terms, &signals);
        let identity = keeper.identity.subscribe();
        let Certificate { chain, key, .. } = identity.borrow().certificate.clone();
        let tls = ServerTlsConfig::new()
            .identity(tonic::transport::Identity::from_pem(chain, key))
            .timeout(Duration::from_secs(10));
        let grpc = tonic::transport::Server::builder()
            .tls_config(tls)
            .map_err(cannot_serve)?
            // An upload that waits its turn must leave room on its connection for heartbeats.
            .initial_stream_window_size(256 << 10)
            .initial_connection_window_size(4 << 20)
            // A worker that vanishes must not hold its offers and transfers for ever.
            .http2_keepalive_interval(Some(Duration::from_secs(10)))
            .http2_keepalive_timeout(Some(Duration::from_secs(20)))
            .add_routes(service::guarded(&store, signals.clone(), desk, terms.lease, identity))
            .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
        let monitor = monitor.map(|on| (on, monitor::router(store.clone(), signals.clone())));
        tokio::select! {
            result = grpc => result.map_err(cannot_serve),
            result = serve_http(monitor) => result,
            result = serve_http(dashboard) => result,
            () = dispatcher.run() => Ok(()),
            () = advance_runs(&store, terms.only, &signals) => Ok(()),
            () = keeper.follow(&store) => Ok(()),
        }
    }
}

/// Serves plain HTTP if there is any to serve, and otherwise waits for ever.
async fn serve_http(site: Option<(TcpListener, Router)>) -> Result<(), ServerError> {
    match site {
        Some((listener, router)) => axum::serve(listener, router).await.map_err(cannot_serve),
        None => std::future::pending().await,
    }
}

/// Keeps the gate and the join files in step with the secrets in the database.
struct TokenKeeper {
    identity: watch::Sender<Identity>,
    address: Option<String>,
    port: u16,
    join_file: Option<PathBuf>,
}

impl TokenKeeper {
    fn publish(&self) -> Result<(), ServerError> {
        let Some(address) = &self.address else { return Ok(()) };
        let write = |path: &PathBuf, role| {
            let token = self.identity.borrow().token(role).reveal();
            let written = Join { coordinator: address.clone(), token }.write(path);
            written.map_err(|cause| ServerError::JoinFile { path: path.clone(), cause })
        };
        // A service account often has no home folder, and no clients that would look there.
        if let Some(Err(error)) = Join::local_path(self.port).map(|path| write(&path, Role::Admin))
        {
            tracing::warn!("{error}; clients on this machine will need --token");
        }
        self.join_file.as_ref().map_or(Ok(()), |path| write(path, Role::Worker))
    }

    async fn follow(&self, store: &Store) {
        loop {
            tokio::time::sleep(REREAD_SECRETS).await;
            // The loops report a database that is away.
            let reading = tokio::time::timeout(60 * REREAD_SECRETS, store.identity());
            let Ok(Ok(stored)) = reading.await else { continue };
            let rotated = self.identity.send_if_modified(|identity| {
                let rotated = (identity.worker, identity.admin) != (stored.worker, stored.admin);
                (identity.worker, identity.admin) = (stored.worker, stored.admin);
                rotated
            });
            if rotated {
                tracing::info!("the tokens were rotated");
                self.publish().unwrap_or_else(|error| tracing::warn!("{error}"));
            }
        }
    }
}
