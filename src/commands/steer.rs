//! `swarmtune pause`, `resume`, `cancel` and `delete`

use serde_json::json;
use swarmtune_proto::{Action, Client};

use crate::args::{ClusterArgs, IfMissing};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The search
    name: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(
    Args { name, cluster }: Args,
    action: Action,
    output: &Output,
) -> anyhow::Result<()> {
    let steer = async |client: &Client| {
        client.steer(&name, action).await?;
        Ok(match action {
            Action::Delete => "deleted".to_owned(),
            _ => client.status(&name).await?.state.to_string(),
        })
    };
    let state = cluster.with(IfMissing::Refuse, steer).await?;
    output.result(&json!({"name": name, "state": state}), || format!("`{name}` is {state}."))
}
