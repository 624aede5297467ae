//! `swarmtune submit`

use serde_json::json;
use swarmtune_proto::Submitted;

use crate::args::{ClusterArgs, IfMissing, SpecArgs};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args, output: &Output) -> anyhow::Result<()> {
    let file = args.spec.read().await?;
    let submit = async |client: &swarmtune_proto::Client| {
        Ok((file.submit(client).await?, client.status(file.name()).await?))
    };
    let (submitted, status) = args.cluster.with(IfMissing::Create, submit).await?;
    let (name, state, total) = (&status.name, status.state, status.evaluations.total);
    output.result(&json!({"name": name, "submitted": submitted, "state": state}), || {
        let what = match submitted {
            Submitted::Added => "was added",
            Submitted::Changed => "was extended",
            Submitted::Unchanged => "was there already",
        };
        format!("`{name}` {what}. It is {state}, with a budget of {total} evaluations.")
    })
}
