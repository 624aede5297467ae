//! The `swarmtune` command: arguments, output and wiring.

mod args;
mod commands;
mod failure;
mod help;
mod output;
mod programs;
mod progress;
mod search_file;
mod signals;
mod tables;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;

/// Searches for neural networks with particle swarms, on one machine or a cluster.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print results and logs as JSON
    #[arg(long, global = true)]
    json: bool,
}

fn main() -> ExitCode {
    let matches = help::with_examples(Cli::command()).get_matches();
    let Cli { command, json } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match command {
        Command::Executor => swarmtune_worker::executor::serve(),
        Command::Supervisor => swarmtune_worker::program::serve(),
        _ => {}
    }
    let output = output::Output::start(json, command.log_level());
    // The heavy work is the executors' and the database's, so two threads serve a whole cluster.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let result = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(command.run(&output));
        // After Ctrl-C, a thread may still be reading images.
        runtime.shutdown_background();
        result
    });
    result.map_or_else(|error| failure::report(&error, &output), |()| ExitCode::SUCCESS)
}
