//! `swarmtune run`: a coordinator and a worker in one process, over loopback gRPC.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use swarmtune_coordinator::store::{Database, Store, Terms};
use swarmtune_coordinator::{Server, Settings, direct_client};
use swarmtune_proto::{Action, CallError, Client, Locator, Role};
use swarmtune_shared::definition::Definition;
use swarmtune_shared::status::{SearchState, SearchStatus, Waiting};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::{coordinator, dashboard};
use crate::args::{DatabaseArgs, Duty, MachineArgs, SpecArgs};
use crate::output::Output;
use crate::progress::Progress;
use crate::{signals, tables};

/// Short, since after a `kill -9` on PostgreSQL the next `run` has to wait this out.
const LEASE: Duration = Duration::from_secs(10);
/// Ctrl-C is answered within a second, once a user's programs have saved their work.
const GRACE: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    database: DatabaseArgs,
    /// Let other machines' workers join, as in --listen 0.0.0.0:7700
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Where to serve the dashboard. Port 0 is any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    dashboard: String,
    /// Serve no dashboard
    #[arg(long, conflicts_with = "dashboard")]
    no_dashboard: bool,
    #[command(flatten)]
    machine: MachineArgs,
}

fn interrupted() -> anyhow::Error {
    anyhow!("interrupted. Every finished trial is saved: run the same command again to resume")
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let stop = signals::stop_requested()?;
    let (session, listeners) = tokio::select! {
        opened = Session::open(&args) => opened?,
        () = stop.clone() => return Err(interrupted()),
    };
    let status = session.search(&args, listeners, stop, output).await;
    session.store.close().await;
    let status = status?;
    output.result(&status, || tables::search(&status))?;
    match status.state {
        SearchState::Finished => Ok(()),
        SearchState::Failed => bail!("{}", status.error.unwrap_or_default()),
        state => bail!("the search was {state}; run the same command again to resume"),
    }
}

/// For workers, and for the dashboard.
type Listeners = (TcpListener, Option<TcpListener>);

struct Session {
    store: Store,
    client: Client,
    definition: Definition,
    terms: Terms,
    status: SearchStatus,
    _only_coordinator: Option<std::fs::File>,
}

impl Session {
    /// Stores the search, or finds it, and sets it running unless it is finished.
    async fn open(args: &Args) -> Result<(Session, Listeners)> {
        let file = args.spec.read().await?;
        let (name, database) = (file.name(), args.database.database()?);
        let listener = coordinator::listen(args.listen.as_deref().unwrap_or("127.0.0.1:0")).await?;
        let dashboard = (!args.no_dashboard).then_some(args.dashboard.as_str());
        let dashboard = coordinator::listen_if(dashboard).await?;
        let store = Store::open(&database).await?;
        let lock = database.lock_for_coordinator()?;
        let client = direct_client(&store);
        file.submit(&client).await?;
        client.steer(name, Action::Resume).await?;
        let id = store.search_id(name).await?;
        // The lock proves that whoever served this file before is dead.
        if matches!(database, Database::Sqlite(_)) {
            store.reclaim(id).await?;
        }
        let (terms, status) = (Terms { lease: LEASE, only: Some(id) }, client.status(name).await?);
        let definition = file.definition;
        Ok((
            Session { store, client, definition, terms, status, _only_coordinator: lock },
            (listener, dashboard),
        ))
    }

    /// Serves and trains the search until it is no longer running.
    async fn search(
        &self,
        args: &Args,
        (listener, dashboard): Listeners,
        stop: impl Future<Output = ()>,
        output: &Output,
    ) -> Result<SearchStatus> {
        if self.status.state != SearchState::Running {
            return Ok(self.status.clone());
        }
        let bound = listener.local_addr()?;
        let address = args.listen.as_ref().map(|_| coordinator::reachable_as(bound));
        let settings = Settings {
            terms: self.terms,
            address: address.clone(),
            certificate: None,
            join_file: None,
            monitor: None,
        };
        let mut server = Server::new(self.store.clone(), listener, settings).await?;
        let token = server.token(Role::Worker);
        if let Some(address) = &address {
            coordinator::invite(address, &token);
        }
        let own = match bound.ip().is_unspecified() {
            true => format!("localhost:{}", bound.port()),
            false => bound.to_string(),
        };
        let locator = Locator::Addresses { addresses: vec![own], token: Some(token) };
        let worker = self.worker(args, locator)?;
        let dashboard = dashboard.map(|on| dashboard::start(&mut server, on)).transpose()?;
        let slots = worker.all_shares().iter().map(|share| share.slots).sum();
        let progress = Progress::new(output.bar(), &self.definition, slots, &self.status);

        let (ended, outcome) = oneshot::channel();
        let until_ended = async {
            tokio::pin!(stop);
            let outcome = tokio::select! {
                outcome = self.watch(progress, address.is_some()) => outcome,
                () = &mut stop => Err(interrupted()),
            };
            if outcome.is_ok() {
                tokio::select! {
                    () = dashboard::last_look(dashboard.as_ref()) => {}
                    () = stop => {}
                }
            }
            ended.send(outcome).ok();
        };
        // The server outlives the worker, which hands its trials back to it.
        tokio::select! {
            worked = swarmtune_worker::work(worker, until_ended) => worked?,
            served = server.serve() => served?,
        }
        outcome.await?
    }

    /// A worker that allows this search's program, if it has one, and no other.
    fn worker(&self, args: &Args, locator: Locator) -> Result<swarmtune_worker::Settings> {
        let duty = match &self.definition.spec().program {
            Some(program) => Duty::Only(program.command.clone()),
            None => Duty::TrainingAnd(Vec::new()),
        };
        let mut worker = args.machine.settings(locator, duty)?;
        worker.grace = GRACE;
        worker.programs.secrets.push(args.database.db.clone());
        Ok(worker)
    }

    async fn watch(
        &self,
        mut progress: Progress<'_>,
        others_may_join: bool,
    ) -> Result<SearchStatus> {
        loop {
            let asked = Instant::now();
            match self.client.status(&self.status.name).await {
                Ok(status) if status.state != SearchState::Running => return Ok(status),
                Ok(status) if others_may_join => progress.show(&status),
                Ok(status) => match self.dead_end(&status).await {
                    Some(why) => bail!("the search cannot go on here: {why}"),
                    None => progress.show(&status),
                },
                // The coordinator says so in the log, and waits.
                Err(CallError::Unavailable(_)) => {}
                Err(error) => return Err(error.into()),
            }
            // A very wide generation is slow to count, and must not be slowed down by it.
            tokio::time::sleep((10 * asked.elapsed()).clamp(REFRESH, 20 * REFRESH)).await;
        }
    }

    /// Why this machine will not get the search any further, if it will not.
    async fn dead_end(&self, status: &SearchStatus) -> Option<String> {
        match status.waiting.as_ref()? {
            Waiting::Workers | Waiting::Program { .. } => {
                let (workers, own) =
                    (self.client.workers().await.ok()?, swarmtune_proto::host_name());
                workers.into_iter().find(|worker| worker.worker == own)?.device.fault
            }
            why => Some(why.to_string()),
        }
    }
}
