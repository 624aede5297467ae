//! `swarmtune coordinator`

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use swarmtune_coordinator::store::{Store, Terms};
use swarmtune_coordinator::{Certificate, Server, Settings, direct_client};
use swarmtune_proto::{Role, Submitted, Token};
use swarmtune_shared::status::SearchState;
use tokio::net::TcpListener;

use super::dashboard;
use super::token::join_line;
use crate::args::{DatabaseArgs, Overrides, positive_duration};
use crate::failure::mistake;
use crate::output::Output;
use crate::search_file::SearchFile;
use crate::{signals, tables};

#[derive(clap::Args)]
pub struct Args {
    /// Specs to submit first
    #[arg(value_name = "SPEC")]
    specs: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    database: DatabaseArgs,
    /// Where to serve. 0.0.0.0:7700 lets other machines in
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7700")]
    listen: String,
    /// The address that workers are told to use [default: this machine's name and the port]
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// How long a silent worker keeps its trials
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = lease)]
    lease: Duration,
    /// Keep the address and the workers' token in this file, for `worker --join-file`
    #[arg(long, value_name = "FILE")]
    join_file: Option<PathBuf>,
    /// Exit once no search is running
    #[arg(long)]
    exit_when_done: bool,
    /// Serve the read-only dashboard here, over plain HTTP, as in 127.0.0.1:7702
    #[arg(long, value_name = "HOST:PORT")]
    dashboard: Option<String>,
    /// Serve /healthz, /readyz and /metrics here, over plain HTTP
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<String>,
    /// Your own certificate chain, as PEM. It replaces the one in the database
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

fn lease(text: &str) -> Result<Duration, &'static str> {
    let limits = Duration::from_millis(500)..=Duration::from_secs(24 * 3600);
    Some(positive_duration(text)?)
        .filter(|lease| limits.contains(lease))
        .ok_or("a lease is from 500ms to 24h")
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let stop = signals::stop_requested()?;
    tokio::select! {
        result = coordinate(args, output) => result,
        () = stop => {
            tracing::info!("stopped. Workers keep their trials; start a coordinator again to resume");
            Ok(())
        }
    }
}

async fn coordinate(args: Args, output: &Output) -> Result<()> {
    // All that can be refused is looked at before anything is stored.
    if args.specs.is_empty() && !args.overrides.set.is_empty() {
        return Err(mistake("--set changes a spec, and none is given"));
    }
    let mut files = Vec::new();
    for path in &args.specs {
        files.push(SearchFile::read(path, &args.overrides.set).await?);
    }
    let own = args.tls_cert.as_deref().zip(args.tls_key.as_deref());
    let certificate = own.map(|(chain, key)| read_certificate(chain, key)).transpose()?;
    let database = args.database.database()?;
    let listener = listen(&args.listen).await?;
    let monitor = listen_if(args.metrics.as_deref()).await?;
    let dashboard = listen_if(args.dashboard.as_deref()).await?;
    let store = Store::open(&database).await?;
    let _only_coordinator = database.lock_for_coordinator()?;

    let (client, mut names) = (direct_client(&store), Vec::new());
    for file in files {
        if file.submit(&client).await? == Submitted::Changed {
            tracing::warn!(
                "`{}` now has the budget and the `[final]` of its spec file",
                file.name()
            );
        }
        names.push(file.name().to_owned());
    }
    for search in client.searches().await? {
        if let Some(why @ swarmtune_shared::status::Waiting::Release { .. }) = search.waiting {
            tracing::warn!("`{}` is not served: {why}", search.name);
        }
    }

    // Workers are pointed here only now that nothing more can be refused.
    let bound = listener.local_addr()?;
    let address = args.advertise.unwrap_or_else(|| reachable_as(bound));
    if let Some(monitor) = &monitor {
        tracing::info!("metrics are at http://{}/metrics", monitor.local_addr()?);
    }
    let terms = Terms { lease: args.lease, only: None };
    let settings = Settings {
        terms,
        address: Some(address.clone()),
        certificate,
        join_file: args.join_file,
        monitor,
    };
    let mut server = Server::new(store.clone(), listener, settings).await?;
    let dashboard = dashboard.map(|on| dashboard::start(&mut server, on)).transpose()?;
    tracing::info!("serving {database} on {bound}");
    invite(&address, &server.token(Role::Worker));

    let all_done = async {
        done(&store).await;
        dashboard::last_look(dashboard.as_ref()).await;
    };
    tokio::select! {
        served = server.serve() => served?,
        () = all_done, if args.exit_when_done => tracing::info!("no search is running; leaving"),
    }
    let mut failure = None;
    for status in client.searches().await?.into_iter().filter(|search| names.contains(&search.name))
    {
        output.result(&status, || tables::search(&status))?;
        failure = failure.or((status.state == SearchState::Failed).then_some(status.name));
    }
    store.close().await;
    failure.map_or(Ok(()), |name| bail!("`{name}` failed"))
}

/// Resolves once the database has had a search, none is running, and no worker is still training.
async fn done(store: &Store) {
    let mut most_searches = 0;
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let Ok(load) = store.load().await else { continue };
        most_searches = load.searches.max(most_searches);
        if most_searches > 0 && load.running_searches == 0 && load.running_trials == 0 {
            // A deleted search leaves no trace of its trials, and their workers need a heartbeat
            // to hear of it.
            if load.searches < most_searches {
                tokio::time::sleep(Duration::from_secs(3)).await;
            }
            return;
        }
    }
}

fn read_certificate(chain: &Path, key: &Path) -> Result<Certificate> {
    let read = |path: &Path| {
        std::fs::read_to_string(path)
            .map_err(|cause| mistake(format_args!("cannot read {}: {cause}", path.display())))
    };
    Certificate::from_pem(read(chain)?, read(key)?).map_err(mistake)
}

pub(super) async fn listen(address: &str) -> Result<TcpListener> {
    // Each worker is a connection, and the usual soft limit is 1,024. Failing to raise it only
    // leaves it as it was.
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();
    TcpListener::bind(address).await.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidInput => mistake(format_args!("`{address}` is not HOST:PORT")),
        std::io::ErrorKind::AddrInUse => {
            anyhow!("cannot listen on {address}: the port is in use; stop what holds it, or pick another")
        }
        _ => anyhow!("cannot listen on {address}: {cause}"),
    })
}

pub(super) async fn listen_if(address: Option<&str>) -> Result<Option<TcpListener>> {
    match address {
        Some(address) => listen(address).await.map(Some),
        None => Ok(None),
    }
}

/// How other machines reach a listener.
pub(super) fn reachable_as(bound: SocketAddr) -> String {
    match bound.ip().is_unspecified() {
        true => format!("{}:{}", swarmtune_proto::host_name(), bound.port()),
        false => bound.to_string(),
    }
}

/// Says how workers join. Only a terminal is shown the token, since anything else is a log.
pub(super) fn invite(address: &str, token: &Token) {
    if std::io::stderr().is_terminal() {
        eprintln!(
            "\nTo add a worker, run this on its machine:\n\n  {}\n",
            join_line(address, &token.reveal())
        );
    } else {
        tracing::info!("`swarmtune token` prints the line that adds a worker");
    }
}
