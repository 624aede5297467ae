//! `swarmtune completions` and `swarmtune schema`: what shells and editors are told.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::Cli;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell
    shell: Shell,
}

pub fn completions(args: CompletionsArgs) -> Result<()> {
    // The generator would offer hidden commands, and panic on a closed pipe.
    let (full, mut script) = (Cli::command(), Vec::new());
    let mut visible = Command::new("swarmtune")
        .version(env!("CARGO_PKG_VERSION"))
        .args(full.get_arguments())
        .subcommands(full.get_subcommands().filter(|command| !command.is_hide_set()));
    clap_complete::generate(args.shell, &mut visible, full.get_name(), &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn schema() -> Result<()> {
    Ok(writeln!(io::stdout(), "{:#}", swarmtune_shared::spec::json_schema())?)
}
