//! `swarmtune token`

use serde_json::json;
use swarmtune_coordinator::dashboard::ViewToken;
use swarmtune_coordinator::store::Database;

use crate::args::{ClusterArgs, IfMissing};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// Print the token that submits and steers, and not the workers' line
    #[arg(long)]
    admin: bool,
    /// Print the link that opens the dashboard at this address
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "admin", value_parser = with_port)]
    dashboard: Option<(String, u16)>,
    /// Replace both tokens first. The old ones stop working within seconds
    #[arg(long)]
    rotate: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn with_port(address: &str) -> Result<(String, u16), &'static str> {
    let port = address.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
    Ok((address.into(), port.ok_or("write it as HOST:PORT, as in 127.0.0.1:7702")?))
}

/// The token goes in the environment, where `ps` does not show it to other users.
pub(super) fn join_line(address: &str, token: &str) -> String {
    format!("SWARMTUNE_TOKEN={token} swarmtune worker --coordinator {address}")
}

pub async fn run(args: Args, output: &Output) -> anyhow::Result<()> {
    // A server's tokens can be had before its first coordinator starts. A missing file is more
    // likely the wrong folder.
    let if_missing = match args.cluster.database.database() {
        Ok(Database::Postgres(_)) => IfMissing::Create,
        _ => IfMissing::Refuse,
    };
    let tokens =
        args.cluster.with(if_missing, async |client| Ok(client.tokens(args.rotate).await?)).await?;
    if let Some((address, port)) = &args.dashboard {
        let token = ViewToken::new(&tokens.admin.parse()?, *port);
        let link = token.link(address);
        return output.result(&json!({"link": link, "token": token.reveal()}), || &link);
    }
    let token = if args.admin { &tokens.admin } else { &tokens.worker };
    output.result(&json!({"coordinator": tokens.address, "token": token}), || match args.admin {
        true => token.clone(),
        false => join_line(tokens.address.as_deref().unwrap_or("HOST:PORT"), token),
    })
}
