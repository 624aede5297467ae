//! Finds the GPUs of this machine, and opens one.

use candle_core::cuda::cudarc::driver::{CudaContext, DriverError, sys};

use super::{Context, During, Gpu};
use crate::check::{self, Depth};
use crate::error::{Error, Result};
use crate::kernels::cuda::{Cuda, start};
use crate::kernels::portable::Portable;
use crate::{Device, Opened, Report};

/// The GPUs that `CUDA_VISIBLE_DEVICES` allows. A driver that is there but does not work is an
/// error, so that a GPU machine does not quietly train on its CPU.
pub fn gpus() -> Result<Vec<Device>> {
    Ok((0..count(Device::Cuda(0))?).map(Device::Cuda).collect())
}

/// Makes `slots` slots on a GPU, each with a stream of its own.
pub fn open(ordinal: usize, slots: usize) -> Result<Opened> {
    ensure_usable(ordinal)?;
    let context = CudaContext::new(ordinal).during("opening the GPU")?;
    let model = context.name().during("asking for the GPU's name")?;
    let shared = Context::new(ordinal)?;
    let tuned = || Gpu::new(&shared).map(Cuda::new);
    let (slots, warnings) =
        start::slots(Device::Cuda(ordinal), slots, tuned, || portable(ordinal))?;
    let (memory, _) = context.mem_get_info().during("asking for the GPU's free memory")?;
    Ok(Opened { slots, model, memory: Some(memory as u64), warnings })
}

/// Checks the tuned kernels thoroughly, and then the portable ones that would stand in for them.
pub fn check(ordinal: usize) -> Result<Report> {
    ensure_usable(ordinal)?;
    let context = Context::new(ordinal)?;
    let (mut first, mut second) = (Cuda::new(Gpu::new(&context)?), Cuda::new(Gpu::new(&context)?));
    let mut report = check::run(&mut first, Depth::Thorough);
    for case in check::cases::life_sized() {
        report.cases += 1;
        report.failures.extend(check::failures(&mut first, &case));
    }
    report.failures.extend(check::repeats::failures(&mut first, &mut second));
    let Report { cases, failures } = check::run(&mut portable(ordinal)?, Depth::StartUp);
    report.cases += cases;
    report.failures.extend(failures.iter().map(|failure| format!("portable kernels: {failure}")));
    Ok(report)
}

fn portable(ordinal: usize) -> Result<Portable> {
    Ok(Portable::new(candle_core::Device::new_cuda_with_stream(ordinal)?))
}

/// `device` is only for the message.
fn count(device: Device) -> Result<usize> {
    match CudaContext::device_count() {
        Ok(count) => Ok(count as usize),
        Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => Ok(0),
        Err(DriverError(code)) => {
            let reason = format!(
                "NVIDIA's driver did not start ({code:?}); see whether `nvidia-smi` works, or use \
                 `--device cpu`"
            );
            Err(Error::Unavailable { device, reason })
        }
    }
}

/// Names the two usual mistakes, which would otherwise surface as a bare status code.
fn ensure_usable(ordinal: usize) -> Result<()> {
    let device = Device::Cuda(ordinal);
    let refuse = |reason| Err(Error::Unavailable { device, reason });
    let count = count(device)?;
    if ordinal >= count {
        return refuse(format!(
            "the number of GPUs here is {count}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        ));
    }
    let mut driver = 0;
    // SAFETY: the pointer is to an `int`.
    unsafe { sys::cuDriverGetVersion(&raw mut driver) }
        .result()
        .during("asking for the driver's version")?;
    // A driver compiles no PTX from a toolkit that is newer than itself.
    let (driver, toolkit) = (driver.cast_unsigned(), sys::CUDA_VERSION);
    if driver < toolkit {
        let [driver, toolkit] =
            [driver, toolkit].map(|v| format!("{}.{}", v / 1000, v % 1000 / 10));
        return refuse(format!(
            "this build is for CUDA {toolkit}, but the driver supports only {driver}; update the \
             driver, or build with an older toolkit"
        ));
    }
    Ok(())
}
