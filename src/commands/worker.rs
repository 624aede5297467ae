//! `swarmtune worker`

use std::path::PathBuf;
use std::time::Duration;

use swarmtune_proto::Locator;
use swarmtune_shared::program::CommandLine;

use crate::args::{Duty, MachineArgs, TokenArgs, positive_duration};
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    /// The coordinator. With several, separated by commas, it uses whichever answers
    #[arg(
        long,
        value_name = "HOST:PORT",
        value_delimiter = ',',
        required_unless_present = "join_file"
    )]
    coordinator: Vec<String>,
    #[command(flatten)]
    token: TokenArgs,
    /// Take the address and the token from this file, anew at each reconnection
    #[arg(long, value_name = "FILE", conflicts_with = "coordinator")]
    join_file: Option<PathBuf>,
    /// What to call this worker [default: this machine's name]
    #[arg(long)]
    name: Option<String>,
    /// Exit after this long with nothing to do
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    exit_when_idle: Option<Duration>,
    /// Run searches whose [program] has exactly this command, as in --allow "python3 train.py".
    /// Repeat it for each
    #[arg(long, value_name = "COMMAND")]
    allow: Vec<CommandLine>,
    #[command(flatten)]
    machine: MachineArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let locator = match args.join_file {
        Some(path) => Locator::File(path),
        None => args.token.locator(args.coordinator)?,
    };
    let mut settings = args.machine.settings(locator, Duty::TrainingAnd(args.allow))?;
    settings.programs.secrets.extend(args.token.token);
    settings.name = args.name.unwrap_or(settings.name);
    settings.exit_when_idle = args.exit_when_idle;
    Ok(swarmtune_worker::work(settings, stop).await?)
}
