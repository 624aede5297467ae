//! Opens and checks this machine's processors.

use std::sync::Arc;

use fearless_simd::Simd;

use crate::check::{self, Depth};
use crate::error::{Error, Result};
use crate::kernels::cpu::Cpu;
use crate::kernels::cpu::crew::Crew;
use crate::kernels::cpu::isa::{Isa, Job};
use crate::{Device, Opened, Report, Slot};

pub fn open(slots: usize, threads: usize) -> Result<Opened> {
    open_with(slots, &Crew::fixed(slots, threads)?)
}

/// Like [`open`](crate::open) on the CPU, but the slots that hold a trial divide `cores` cores
/// among themselves, afresh whenever a trial begins or ends. That changes no result.
pub fn open_pooled(slots: usize, cores: usize) -> Result<Opened, Error> {
    open_with(slots, &Crew::pooled(slots, cores)?)
}

fn open_with(slots: usize, crew: &Arc<Crew>) -> Result<Opened> {
    let isa = Isa::chosen()?;
    let Report { failures, .. } = isa.run(Check(Depth::StartUp))?;
    if !failures.is_empty() {
        return Err(Error::Check { device: Device::Cpu, failures });
    }
    let slots = (0..slots).map(|_| isa.run(MakeSlot(crew.clone()))).collect();
    let slow = "training will be slow: this processor lacks AVX2, or SWARMTUNE_SIMD rules it out";
    let warnings = Vec::from_iter((isa.name == "SSE2").then(|| slow.to_owned()));
    Ok(Opened { slots, model: isa.name.into(), memory: None, warnings })
}

pub fn check() -> Result<Report> {
    // A cap that `open` would refuse is a fault too.
    Isa::chosen()?;
    let mut total = Report::default();
    for isa in Isa::all() {
        let Report { cases, failures } = isa.run(Check(Depth::Thorough))?;
        total.cases += cases;
        total.failures.extend(failures.iter().map(|failure| format!("{}: {failure}", isa.name)));
    }
    Ok(total)
}

struct Check(Depth);

impl Job for Check {
    type Output = Result<Report>;

    fn run<S: Simd>(self, simd: S) -> Result<Report> {
        Ok(check::run(&mut Cpu::new(simd, Crew::fixed(1, 1)?), self.0))
    }
}

struct MakeSlot(Arc<Crew>);

impl Job for MakeSlot {
    type Output = Slot;

    fn run<S: Simd>(self, simd: S) -> Slot {
        Slot::new(Cpu::new(simd, self.0))
    }
}
