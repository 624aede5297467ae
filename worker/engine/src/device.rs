//! Finds devices, checks their kernels and divides them into slots.

mod cpu;

use std::fmt;
use std::str::FromStr;

pub use self::cpu::open_pooled;
use crate::error::Error;
#[cfg(feature = "cuda")]
use crate::kernels::cuda::gpu::discovery as cuda;
use crate::{Report, Slot};

/// Something to train on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Device {
    /// This machine's processors.
    Cpu,
    /// The NVIDIA GPU with this ordinal.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Device::Cpu => f.write_str("cpu"),
            Device::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Device, String> {
        match name.strip_prefix("cuda:").map(str::parse) {
            Some(Ok(ordinal)) => Ok(Device::Cuda(ordinal)),
            None if name == "cpu" => Ok(Device::Cpu),
            _ => Err(format!("`{name}` is not a device; write `cpu`, or `cuda:0` for a GPU")),
        }
    }
}

/// A device that has passed its start-up check.
pub struct Opened {
    /// One for each trial that it can train at once.
    pub slots: Vec<Slot>,
    /// The processor's instruction set, or the GPU's name.
    pub model: String,
    /// The bytes that are free on a GPU.
    pub memory: Option<u64>,
    /// What the user should know, such as a reason why it will be slow.
    pub warnings: Vec<String>,
}

/// The GPUs that this build can use on this machine.
pub fn gpus() -> Result<Vec<Device>, Error> {
    cuda::gpus()
}

/// Checks the kernels of `device` against the reference, and makes `slots` slots on it. On the CPU,
/// each slot uses `threads` threads, its owner's included. Neither number changes any result.
pub fn open(device: Device, slots: usize, threads: usize) -> Result<Opened, Error> {
    match device {
        Device::Cpu => cpu::open(slots, threads),
        Device::Cuda(ordinal) => cuda::open(ordinal, slots),
    }
}

/// Checks the kernels of `device` on more shapes than [`open`] does, and on every instruction set.
pub fn check(device: Device) -> Result<Report, Error> {
    match device {
        Device::Cpu => cpu::check(),
        Device::Cuda(ordinal) => cuda::check(ordinal),
    }
}

#[cfg(not(feature = "cuda"))]
mod cuda {
    use super::{Device, Error, Opened, Report};

    pub fn gpus() -> Result<Vec<Device>, Error> {
        Ok(Vec::new())
    }

    pub fn open(ordinal: usize, _slots: usize) -> Result<Opened, Error> {
        Err(left_out(ordinal))
    }

    pub fn check(ordinal: usize) -> Result<Report, Error> {
        Err(left_out(ordinal))
    }

    fn left_out(ordinal: usize) -> Error {
        let reason = "this build has no CUDA support; build it with `--features cuda`".into();
        Error::Unavailable { device: Device::Cuda(ordinal), reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpu_passes_its_longer_check() {
        let report = check(Device::Cpu).unwrap();
        assert_eq!(report.failures, [""; 0]);
        assert!(report.cases >= 80);
    }

    #[test]
    fn names_are_read_as_they_are_written() {
        for device in [Device::Cpu, Device::Cuda(3)] {
            assert_eq!(device.to_string().parse(), Ok(device));
        }
        for name in ["gpu", "cuda:", "cuda:-1", "cpu:0", ""] {
            assert!(name.parse::<Device>().unwrap_err().contains("`cuda:0`"));
        }
    }

    #[test]
    #[cfg(not(feature = "cuda"))]
    fn a_gpu_is_refused_by_a_build_without_cuda() {
        let error = open(Device::Cuda(0), 1, 1).err().unwrap();
        assert!(error.to_string().contains("--features cuda"));
        assert_eq!(gpus().unwrap(), []);
    }
}
