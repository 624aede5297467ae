//! The subcommands, a module each.

mod check;
mod compare;
mod coordinator;
mod dashboard;
mod doctor;
mod export;
mod finals;
mod init;
mod predict;
mod report;
mod run;
mod status;
mod steer;
mod submit;
mod token;
mod tooling;
mod train;
mod trials;
mod worker;

use swarmtune_proto::Action;
use tracing::Level;

use crate::args::ClusterArgs;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a whole search on this machine. The same command again resumes it
    Run(run::Args),
    /// Look at your own images, and write a spec for them
    Init(init::Args),
    /// Read a spec and its data, and print what would run, and for how long
    Check(check::Args),
    /// Train one candidate with no database, exactly as a trial would
    Train(train::Args),
    /// Serve every unfinished search in the database to workers
    Coordinator(coordinator::Args),
    /// Train what a coordinator hands out
    Worker(worker::Args),
    /// Print the line that joins a worker to this cluster
    Token(token::Args),
    /// Add a search with its data, or extend one
    Submit(submit::Args),
    /// Show where the searches stand, or the results of one
    Status(status::Args),
    /// Print every evaluation of a search, one JSON object a line
    Trials(trials::Args),
    /// Show each final training of a search: accuracy by class, and learning curves
    Finals(finals::Args),
    /// Set finished searches and their baselines side by side, with Wilcoxon tests
    Compare(compare::Args),
    /// Write searches' plots, and their comparison, as one HTML file
    Report(report::Args),
    /// Write a search's trained model as ONNX, safetensors and JSON
    Export(export::Args),
    /// Label images with an exported model, one JSON object a line
    Predict(predict::Args),
    /// Show the connected workers and their devices
    Workers(ClusterArgs),
    /// Start no more trials of a search. Those under way finish
    Pause(steer::Args),
    /// Go on with a search that is paused, cancelled or failed
    Resume(steer::Args),
    /// Stop a search and its running trials, and keep its results
    Cancel(steer::Args),
    /// Remove a search with its results, and the data that no other search uses
    Delete(steer::Args),
    /// Check this machine's devices and kernels, the database and the coordinator
    Doctor(doctor::Args),
    /// Print the JSON Schema of a spec, for editors
    Schema,
    /// Print the script that completes these commands in a shell
    Completions(tooling::CompletionsArgs),
    #[command(name = swarmtune_worker::executor::SUBCOMMAND, hide = true)]
    Executor,
    #[command(name = swarmtune_worker::program::SUBCOMMAND, hide = true)]
    Supervisor,
}

impl Command {
    /// Services tell what they do. Other commands speak up only when something is wrong.
    pub fn log_level(&self) -> Level {
        match self {
            Command::Coordinator(_) | Command::Worker(_) => Level::INFO,
            _ => Level::WARN,
        }
    }

    pub async fn run(self, output: &Output) -> anyhow::Result<()> {
        match self {
            Command::Run(args) => run::run(args, output).await,
            Command::Init(args) => init::run(args, output).await,
            Command::Check(args) => check::run(args, output).await,
            Command::Train(args) => train::run(args, output).await,
            Command::Coordinator(args) => coordinator::run(args, output).await,
            Command::Worker(args) => worker::run(args).await,
            Command::Token(args) => token::run(args, output).await,
            Command::Submit(args) => submit::run(args, output).await,
            Command::Status(args) => status::of_searches(args, output).await,
            Command::Trials(args) => trials::run(args).await,
            Command::Finals(args) => finals::run(args, output).await,
            Command::Compare(args) => compare::run(args, output).await,
            Command::Report(args) => report::run(args, output).await,
            Command::Export(args) => export::run(args, output).await,
            Command::Predict(args) => predict::run(args, output).await,
            Command::Workers(args) => status::of_workers(args, output).await,
            Command::Pause(args) => steer::run(args, Action::Pause, output).await,
            Command::Resume(args) => steer::run(args, Action::Resume, output).await,
            Command::Cancel(args) => steer::run(args, Action::Cancel, output).await,
            Command::Delete(args) => steer::run(args, Action::Delete, output).await,
            Command::Doctor(args) => doctor::run(args, output).await,
            Command::Schema => tooling::schema(),
            Command::Completions(args) => tooling::completions(args),
            Command::Executor | Command::Supervisor => {
                unreachable!("`main` starts these before any runtime")
            }
        }
    }
}
