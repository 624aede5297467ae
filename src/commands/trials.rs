//! `swarmtune trials`

use std::io::{self, Write};

use swarmtune_proto::Client;
use swarmtune_shared::status::Evaluation;

use crate::args::{ClusterArgs, IfMissing};

const COLUMNS: [&str; 12] = [
    "run",
    "block",
    "generation",
    "particle",
    "params",
    "state",
    "fitness",
    "reused",
    "attempts",
    "worker",
    "seconds",
    "error",
];

#[derive(clap::Args)]
pub struct Args {
    /// The search
    name: String,
    /// Print a table for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let stream = async |client: &Client| {
        let mut page = client.trials(&args.name, None).await?;
        let is_program = client.definition(&args.name).await?.spec().program.is_some();
        if args.csv {
            let more = if is_program { ",metrics,folder" } else { "" };
            writeln!(io::stdout(), "{}{more}", COLUMNS.join(","))?;
        }
        while !page.is_empty() {
            io::stdout().write_all(&if args.csv {
                as_csv(&page, is_program)?
            } else {
                as_json(&page)?
            })?;
            page = client.trials(&args.name, page.last()).await?;
        }
        Ok(())
    };
    args.cluster.with(IfMissing::Refuse, stream).await
}

fn as_json(page: &[Evaluation]) -> anyhow::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for evaluation in page {
        serde_json::to_writer(&mut lines, evaluation)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

fn as_csv(page: &[Evaluation], is_program: bool) -> anyhow::Result<Vec<u8>> {
    let mut rows = csv::Writer::from_writer(Vec::new());
    for e in page {
        let (worker, error) = (e.worker.as_deref().map(inert), e.error.as_deref().map(inert));
        let place = (e.run, e.block, e.generation, e.particle);
        let result = (e.params.to_string(), e.state, e.fitness, e.reused);
        let more = match is_program {
            true => vec![
                serde_json::to_string(&e.metrics)?,
                e.folder.as_deref().map(inert).unwrap_or_default(),
            ],
            false => Vec::new(),
        };
        rows.serialize((place, result, (e.attempts, worker, e.seconds, error), more))?;
    }
    Ok(rows.into_inner()?)
}

/// Keeps a spreadsheet from running text as a formula.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
