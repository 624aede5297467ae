//! The flags that say how this machine runs users' programs.

use std::path::PathBuf;

use anyhow::Result;
use swarmtune_shared::program::CommandLine;
use swarmtune_worker::program::{Berth, Programs};

use crate::args::DeviceArgs;
use crate::failure::mistake;

#[derive(clap::Args)]
pub struct ProgramArgs {
    /// Where a [program] runs [default: its spec's folder]
    #[arg(long, value_name = "DIR", value_parser = existing_folder)]
    workdir: Option<PathBuf>,
    /// Where a [program]'s trial folders go [default: swarmtune-trials, where it runs]
    #[arg(long, value_name = "DIR", value_parser = absolute)]
    trials_dir: Option<PathBuf>,
}

impl ProgramArgs {
    /// Lets the `allowed` commands, and no others, run on the chosen devices.
    pub fn allow(
        &self,
        allowed: Vec<CommandLine>,
        devices: &DeviceArgs,
        slots: Option<usize>,
    ) -> Result<Programs> {
        if allowed.is_empty() {
            return Ok(Programs::default());
        }
        Ok(Programs {
            allowed,
            berths: Berth::find(devices.device, slots, devices.threads).map_err(mistake)?,
            workdir: self.workdir.clone(),
            trials_dir: self.trials_dir.clone(),
            secrets: Vec::new(),
            supervisor: std::env::current_exe()?,
        })
    }
}

fn absolute(text: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(text)
}

fn existing_folder(text: &str) -> Result<PathBuf, &'static str> {
    std::fs::canonicalize(text).ok().filter(|path| path.is_dir()).ok_or("there is no such folder")
}
