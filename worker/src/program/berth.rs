//! The devices that programs run on. A program brings its own CUDA, so GPUs are found here without
//! any, and every build of swarmtune finds the same ones.

use std::path::Path;
use std::process::{Command, Stdio};

use swarmtune_engine::Device;

use crate::{DeviceChoice, Share};

/// A device, as programs use it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Berth {
    /// Its slots, and the threads of each.
    pub share: Share,
    /// A GPU's entry in `CUDA_VISIBLE_DEVICES`.
    pub(super) gpu: Option<String>,
}

impl Berth {
    /// The devices that `choice` means. A GPU has one slot unless `slots` says otherwise, since
    /// nothing is known of the memory that a program takes.
    ///
    /// # Errors
    /// A GPU was asked for, and is not there.
    pub fn find(
        choice: DeviceChoice,
        slots: Option<usize>,
        threads: Option<usize>,
    ) -> Result<Vec<Berth>, String> {
        let is_cpu = choice == DeviceChoice::Only(Device::Cpu);
        let count = if is_cpu { None } else { count_gpus() };
        if choice == DeviceChoice::Auto && count.is_none() && Path::new("/dev/nvidiactl").exists() {
            tracing::warn!("nvidia-smi does not work, so programs get no GPU; see --device");
        }
        let gpus = choose(choice, count, std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref())?;
        if gpus.is_empty() {
            // A training cannot tell an idle slot from one with a program, so it borrows no cores.
            let share = Share { pool: None, ..Share::new(Device::Cpu, slots, threads) };
            return Ok(vec![Berth { share, gpu: None }]);
        }
        let slots = slots.unwrap_or(1);
        let threads = Share::new(Device::Cpu, Some(slots * gpus.len()), threads).threads;
        let berth = |(ordinal, entry)| Berth {
            share: Share { device: Device::Cuda(ordinal), slots, threads, pool: None },
            gpu: Some(entry),
        };
        Ok(gpus.into_iter().map(berth).collect())
    }
}

/// How many GPUs the driver has, if `nvidia-smi` can tell.
fn count_gpus() -> Option<usize> {
    let listing = Command::new("nvidia-smi").arg("-L").stdin(Stdio::null()).output().ok()?;
    let lines = String::from_utf8_lossy(&listing.stdout);
    listing.status.success().then(|| lines.lines().filter(|line| line.starts_with("GPU ")).count())
}

/// The ordinal and the entry of each GPU that is meant, out of `count` and of those `visible`.
fn choose(
    choice: DeviceChoice,
    count: Option<usize>,
    visible: Option<&str>,
) -> Result<Vec<(usize, String)>, String> {
    let is_valid = |entry: &&str| match entry.parse::<usize>() {
        Ok(index) => count.is_none_or(|count| index < count),
        Err(_) => entry.starts_with("GPU-") || entry.starts_with("MIG-"),
    };
    let entries: Vec<String> = match visible {
        // Like CUDA, this reads up to the first entry that is not valid.
        Some(list) => list.split(',').map(str::trim).take_while(is_valid).map(Into::into).collect(),
        None => (0..count.unwrap_or(0)).map(|index| index.to_string()).collect(),
    };
    let missing = |what: String| format!("{what}; check `nvidia-smi -L` and CUDA_VISIBLE_DEVICES");
    match choice {
        DeviceChoice::Only(Device::Cpu) => Ok(Vec::new()),
        DeviceChoice::Auto if count.unwrap_or(0) == 0 => Ok(Vec::new()),
        DeviceChoice::Gpus if entries.is_empty() => Err(missing("there is no GPU here".into())),
        DeviceChoice::Auto | DeviceChoice::Gpus => Ok(entries.into_iter().enumerate().collect()),
        DeviceChoice::Only(Device::Cuda(ordinal)) => match entries.get(ordinal) {
            Some(entry) => Ok(vec![(ordinal, entry.clone())]),
            // With nothing to go by, the user is believed.
            None if count.is_none() && visible.is_none() => {
                Ok(vec![(ordinal, ordinal.to_string())])
            }
            None => Err(missing(format!("there is no cuda:{ordinal} here"))),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_given_no_gpu_outside_those_that_its_worker_may_see() {
        let cases = [
            ("auto", Some(2), None, Some("0=0 1=1")),
            ("auto", Some(8), Some("5, 3"), Some("0=5 1=3")),
            ("auto", Some(4), Some("1,7,2"), Some("0=1")),
            ("auto", Some(1), Some("MIG-a,MIG-b"), Some("0=MIG-a 1=MIG-b")),
            ("auto", Some(2), Some(""), Some("")),
            ("auto", Some(2), Some("-1"), Some("")),
            ("auto", None, Some("0"), Some("")),
            ("cpu", Some(2), None, Some("")),
            ("cuda", None, Some("2,3"), Some("0=2 1=3")),
            ("cuda", None, None, None),
            ("cuda:1", Some(8), Some("5,3"), Some("1=3")),
            ("cuda:2", Some(8), Some("5,3"), None),
            ("cuda:2", Some(2), None, None),
            ("cuda:2", None, None, Some("2=2")),
        ];
        for (choice, count, visible, expected) in cases {
            let chosen = choose(choice.parse().unwrap(), count, visible).ok().map(|gpus| {
                Vec::from_iter(gpus.iter().map(|(ordinal, entry)| format!("{ordinal}={entry}")))
            });
            let chosen = chosen.map(|gpus| gpus.join(" "));
            assert_eq!(chosen.as_deref(), expected, "{choice} of {count:?} and {visible:?}");
        }
    }
}
