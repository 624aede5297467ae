//! The flags that mean the same in every command.
//!
//! Invariant: a value that may hold a secret is taken as plain text and parsed here, since clap
//! quotes a value that it rejects, and shows the environment in `--help`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::builder::RangedU64ValueParser;
use swarmtune_coordinator::direct_client;
use swarmtune_coordinator::store::{Database, Store};
use swarmtune_proto::{Client, Locator};
use swarmtune_shared::program::CommandLine;
use swarmtune_worker::{DeviceChoice, Settings, Share};

use crate::failure::mistake;
use crate::programs::ProgramArgs;
use crate::search_file::{SearchFile, cache_folder};

#[derive(clap::Args)]
pub struct Overrides {
    /// Override a key of the spec, as in --set search.generations=20
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(clap::Args)]
pub struct SpecArgs {
    /// The spec, a TOML file
    spec: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
}

impl SpecArgs {
    pub async fn read(&self) -> Result<SearchFile> {
        SearchFile::read(&self.spec, &self.overrides.set).await
    }
}

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// The database: postgres://… or sqlite://FILE
    #[arg(
        long,
        value_name = "URL",
        env = "SWARMTUNE_DB",
        hide_env_values = true,
        default_value = "sqlite://swarmtune.db"
    )]
    pub db: String,
}

impl DatabaseArgs {
    pub fn database(&self) -> Result<Database> {
        Ok(self.db.parse()?)
    }
}

#[derive(clap::Args)]
pub struct TokenArgs {
    /// The cluster's token [default: the one that your coordinator on this machine left]
    #[arg(long, env = "SWARMTUNE_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
}

impl TokenArgs {
    pub fn locator(&self, addresses: Vec<String>) -> Result<Locator> {
        let token = self.token.as_deref().filter(|text| !text.is_empty()).map(str::parse);
        Ok(Locator::Addresses { addresses, token: token.transpose().map_err(mistake)? })
    }
}

/// Where a command that submits, inspects or steers finds the cluster.
#[derive(clap::Args)]
pub struct ClusterArgs {
    #[command(flatten)]
    pub database: DatabaseArgs,
    /// Go through this coordinator, and do not open the database
    #[arg(long, value_name = "HOST:PORT")]
    pub coordinator: Option<String>,
    #[command(flatten)]
    token: TokenArgs,
}

/// Whether a command may set up a database that is new.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Refuse,
}

impl ClusterArgs {
    /// A client of the coordinator, if one is named.
    pub fn remote(&self) -> Result<Option<Client>> {
        let Some(address) = &self.coordinator else { return Ok(None) };
        Ok(Some(self.token.locator(vec![address.clone()])?.client(0)?))
    }

    /// Does `work` with a client of the coordinator, or else of the database itself.
    pub async fn with<T>(
        &self,
        if_missing: IfMissing,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        if let Some(client) = self.remote()? {
            return work(&client).await;
        }
        let database = self.database.database()?;
        let store = match if_missing {
            IfMissing::Create => Store::open(&database).await?,
            IfMissing::Refuse => Store::open_existing(&database).await?.ok_or_else(|| {
                mistake(format_args!(
                    "no search has been stored in {database}; run this in the folder of your search, \
                     or pass --db or --coordinator"
                ))
            })?,
        };
        let result = work(&direct_client(&store)).await;
        store.close().await;
        result
    }
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1024)
}

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// auto, cpu, cuda or cuda:N. auto takes every GPU, else the CPU
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// CPU threads for each trial [default: the running trials divide the cores]
    #[arg(long, value_name = "N", value_parser = count())]
    pub threads: Option<usize>,
}

/// How this machine trains, in `worker` and in `run`.
#[derive(clap::Args)]
pub struct MachineArgs {
    #[command(flatten)]
    devices: DeviceArgs,
    /// Trials at once on each device [default: one for each core, or up to 16 on a GPU, or 1 on a GPU that runs programs]
    #[arg(long, value_name = "N", value_parser = count())]
    slots: Option<usize>,
    /// Memory that trials may take on each device, as in 16GB [default: 85% of it]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Where images from the coordinator are kept [default: in your cache folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// How often a long training is saved
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    checkpoint_every: Duration,
    /// How long a training may make no step before it is taken to hang
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration)]
    stall_timeout: Duration,
    #[command(flatten)]
    programs: ProgramArgs,
}

/// What a worker takes on.
pub enum Duty {
    /// swarmtune's own objectives, and these programs.
    TrainingAnd(Vec<CommandLine>),
    /// One program.
    Only(CommandLine),
}

impl MachineArgs {
    /// The settings of a worker that goes by this machine's name and stays until it is stopped.
    pub fn settings(&self, locator: Locator, duty: Duty) -> Result<Settings> {
        let choice = self.devices.device;
        let (devices, allowed) = match duty {
            Duty::Only(command) => (Vec::new(), vec![command]),
            Duty::TrainingAnd(allowed) if allowed.is_empty() => (choice.devices()?, allowed),
            Duty::TrainingAnd(allowed) => (choice.devices_beside_programs()?, allowed),
        };
        let share = |device| Share::new(device, self.slots, self.devices.threads);
        Ok(Settings {
            locator,
            name: swarmtune_proto::host_name(),
            shares: devices.into_iter().map(share).collect(),
            programs: self.programs.allow(allowed, &self.devices, self.slots)?,
            memory: self.memory.map(|size| size.as_u64()),
            cache: self.cache_dir.clone().unwrap_or_else(|| cache_folder().join("blobs")),
            program: std::env::current_exe()?,
            checkpoint_every: self.checkpoint_every,
            stall_timeout: self.stall_timeout,
            exit_when_idle: None,
            grace: Duration::from_secs(6),
        })
    }
}

pub fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or("write a duration above zero with its unit, as in 30s or 10m")
}
