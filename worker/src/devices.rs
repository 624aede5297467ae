//! Which devices a worker uses, and how it divides each.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use swarmtune_engine::{self as engine, Device};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Enough of the smallest trials to fill a GPU. Of larger ones it takes fewer.
const GPU_SLOTS: usize = 16;

/// What `--device` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    /// Every GPU, or else the processor.
    Auto,
    /// Every GPU, of which there must be one.
    Gpus,
    /// This one.
    Only(Device),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<DeviceChoice, &'static str> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(DeviceChoice::Auto),
            "cuda" => Ok(DeviceChoice::Gpus),
            name => {
                name.parse().map(DeviceChoice::Only).map_err(|_| "write auto, cpu, cuda or cuda:N")
            }
        }
    }
}

impl DeviceChoice {
    /// The devices meant, at least one. A GPU that was asked for and is not there fails to open,
    /// with the reason.
    pub fn devices(self) -> Result<Vec<Device>, engine::Error> {
        let if_no_gpu = match self {
            DeviceChoice::Only(device) => return Ok(vec![device]),
            DeviceChoice::Auto => Device::Cpu,
            DeviceChoice::Gpus => Device::Cuda(0),
        };
        let gpus = engine::gpus()?;
        let has_driver = std::path::Path::new("/dev/nvidiactl").exists();
        if self == DeviceChoice::Auto && has_driver && !cfg!(feature = "cuda") {
            tracing::warn!(
                "this build has no CUDA, so it leaves this machine's GPUs idle; see docs/gpu.md"
            );
        }
        Ok(if gpus.is_empty() { vec![if_no_gpu] } else { gpus })
    }

    /// The devices that a worker which runs programs also trains on. Where this build cannot use
    /// a GPU that is meant, the programs still can.
    pub fn devices_beside_programs(self) -> Result<Vec<Device>, engine::Error> {
        match self {
            _ if cfg!(feature = "cuda") => self.devices(),
            DeviceChoice::Auto | DeviceChoice::Only(Device::Cpu) => Ok(vec![Device::Cpu]),
            _ => Ok(Vec::new()),
        }
    }
}

/// One device, divided into slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// The device.
    #[serde(with = "by_name")]
    pub device: Device,
    /// Trials at once.
    pub slots: usize,
    /// Processor threads for each trial.
    pub threads: usize,
    /// The cores that its running trials divide among themselves, unless the user set the threads.
    pub pool: Option<usize>,
}

impl Share {
    /// Fills in what the user left open. Many trials on a thread each beat one trial on many.
    pub fn new(device: Device, slots: Option<usize>, threads: Option<usize>) -> Share {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let slots = slots.unwrap_or(match device {
            Device::Cpu => (cores / threads.unwrap_or(1)).max(1),
            Device::Cuda(_) => GPU_SLOTS,
        });
        let pool = (device == Device::Cpu && threads.is_none()).then_some(cores);
        Share { device, slots, threads: threads.unwrap_or((cores / slots).max(1)), pool }
    }

    /// Checks the device's kernels, and makes its slots.
    pub fn open(self) -> Result<engine::Opened, engine::Error> {
        engine::open(self.device, self.slots, self.threads)
    }

    /// Like [`Share::open`], but the cores of idle slots join the trials that are running.
    pub fn open_pooled(self) -> Result<engine::Opened, engine::Error> {
        self.pool.map_or_else(|| self.open(), |cores| engine::open_pooled(self.slots, cores))
    }
}

/// The bytes that trials may take of a GPU's memory or, given none, of this machine's or
/// container's. The rest is left for the process itself, and for the system.
pub fn usable_memory(gpu: Option<u64>) -> u64 {
    let total = gpu.unwrap_or_else(|| {
        let memory = MemoryRefreshKind::nothing().with_ram();
        let system = System::new_with_specifics(RefreshKind::nothing().with_memory(memory));
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    total / 100 * 85
}

mod by_name {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};
    use swarmtune_engine::Device;

    pub fn serialize<S: Serializer>(device: &Device, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(device)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Device, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
