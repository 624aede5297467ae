//! `swarmtune report`

use std::path::PathBuf;

use serde_json::json;
use swarmtune_coordinator::dashboard::{self, Table};
use swarmtune_coordinator::report::Comparison;
use swarmtune_proto::Client;

use super::compare;
use crate::args::{ClusterArgs, IfMissing};
use crate::failure::mistake;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The searches, finished or not
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// The HTML file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args, output: &Output) -> anyhow::Result<()> {
    let fetch = async |client: &Client| {
        let mut chapters = Vec::new();
        for name in &args.names {
            chapters.push(client.chapter(name).await?);
        }
        Ok((chapters, compare::fetch(client, &args.names).await?))
    };
    let (chapters, searches) = args.cluster.with(IfMissing::Refuse, fetch).await?;
    let comparison = match Comparison::new(&searches) {
        Ok(comparison) => {
            let (header, rows) = compare::tabulate(&comparison);
            let rows = rows.into_iter().map(Vec::from).collect();
            Table { header: header.into(), rows, note: comparison.note() }
        }
        Err(why) => {
            if searches.len() > 1 {
                tracing::warn!("the report has no comparison: {why}");
            }
            Table { note: Some(format!("There is none: {why}.")), ..Table::default() }
        }
    };
    let file = args.out.display().to_string();
    std::fs::write(&args.out, dashboard::report(&chapters, &comparison))
        .map_err(|cause| mistake(format_args!("cannot write {file}: {cause}")))?;
    output.result(&json!({"file": file}), || format!("Wrote {file}"))
}
