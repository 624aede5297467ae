//! `swarmtune status` and `swarmtune workers`

use anyhow::Result;

use crate::args::{ClusterArgs, IfMissing};
use crate::output::Output;
use crate::tables;

#[derive(clap::Args)]
pub struct Args {
    /// The search [default: a line for each]
    name: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn of_searches(args: Args, output: &Output) -> Result<()> {
    let show = async |client: &swarmtune_proto::Client| match &args.name {
        Some(name) => {
            let search = client.status(name).await?;
            output.result(&search, || tables::search(&search))
        }
        None => {
            let searches = client.searches().await?;
            output.result(&searches, || tables::searches(&searches))
        }
    };
    args.cluster.with(IfMissing::Refuse, show).await
}

pub async fn of_workers(cluster: ClusterArgs, output: &Output) -> Result<()> {
    let workers =
        cluster.with(IfMissing::Refuse, async |client| Ok(client.workers().await?)).await?;
    output.result(&workers, || tables::workers(&workers))
}
