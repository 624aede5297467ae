//! `swarmtune doctor`: runs every check, and reports all that fail in one go.

use anyhow::{Result, bail};
use bytesize::ByteSize;
use serde::Serialize;
use swarmtune_coordinator::store::Store;
use swarmtune_worker::engine::{self, Device};
use swarmtune_worker::{DeviceChoice, Share, usable_memory};

use crate::args::ClusterArgs;
use crate::output::Output;
use crate::search_file::data_folder;

#[derive(clap::Args)]
pub struct Args {
    /// auto, cpu, cuda or cuda:N. auto checks the CPU and every GPU
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    ok: bool,
    detail: String,
}

fn finding(check: impl ToString, result: Result<String>) -> Finding {
    let ok = result.is_ok();
    Finding {
        check: check.to_string(),
        ok,
        detail: result.unwrap_or_else(|error| error.to_string()),
    }
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let build = if cfg!(feature = "cuda") { "with CUDA" } else { "without CUDA" };
    let mut findings =
        vec![finding("swarmtune", Ok(format!("{}, built {build}", env!("CARGO_PKG_VERSION"))))];
    let mut devices = args.device.devices().unwrap_or_else(|error| {
        findings.push(finding("cuda", Err(error.into())));
        Vec::new()
    });
    if args.device == DeviceChoice::Auto && !devices.contains(&Device::Cpu) {
        devices.push(Device::Cpu);
    }
    findings.extend(devices.into_iter().map(|device| finding(device, check_device(device))));
    findings.push(finding(
        "data",
        Ok(format!("named sets are looked up in {}", data_folder().display())),
    ));
    findings.push(finding("database", check_database(&args.cluster).await));
    if args.cluster.coordinator.is_some() {
        findings.push(finding("coordinator", check_coordinator(&args.cluster).await));
    }

    output.result(&findings, || {
        let line = |Finding { check, ok, detail }: &Finding| {
            format!(
                "{:<6}{check:<13}{}",
                if *ok { "ok" } else { "FAIL" },
                detail.replace('\n', "\n      ")
            )
        };
        findings.iter().map(line).collect::<Vec<_>>().join("\n")
    })?;
    let failed: Vec<_> = findings.iter().filter(|f| !f.ok).map(|f| f.check.as_str()).collect();
    if failed.is_empty() { Ok(()) } else { bail!("these checks failed: {}", failed.join(", ")) }
}

fn check_device(device: Device) -> Result<String> {
    let engine::Report { cases, failures } = engine::check(device)?;
    if !failures.is_empty() {
        bail!("its kernels disagree with the reference:\n{}", failures.join("\n"));
    }
    let share = Share::new(device, None, None);
    let opened = share.open()?;
    if !opened.warnings.is_empty() {
        bail!("{}", opened.warnings.join("\n"));
    }
    let (model, slots, memory) =
        (opened.model, share.slots, ByteSize(usable_memory(opened.memory)));
    Ok(format!(
        "{model}, {slots} slots, {memory} for trials; {cases} kernel checks agree with the reference"
    ))
}

async fn check_database(cluster: &ClusterArgs) -> Result<String> {
    let database = cluster.database.database()?;
    let Some(store) = Store::open_existing(&database).await? else {
        return Ok(format!("{database} will be set up by the first search"));
    };
    let load = store.load().await;
    store.close().await;
    load.map(|load| {
        format!(
            "{database} answers; searches: {}, running: {}",
            load.searches, load.running_searches
        )
    })
    .map_err(Into::into)
}

/// Makes a call that either token may make, and that changes nothing.
async fn check_coordinator(cluster: &ClusterArgs) -> Result<String> {
    let client = cluster.remote()?.expect("a coordinator is named");
    client.record(Vec::new()).await?;
    Ok(format!("{} accepts the token, and reaches its database", client.address()))
}
