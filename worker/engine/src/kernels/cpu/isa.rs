//! Which instruction sets this processor has, and which of them to use.

use fearless_simd::{Level, Simd};

use crate::Device;
use crate::error::{Error, Result};

/// The environment variable that names the widest instruction set to use.
const CAP: &str = "SWARMTUNE_SIMD";

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    /// As its maker spells it.
    pub name: &'static str,
    level: Level,
}

/// Something to do with the kernels of any instruction set.
pub trait Job {
    type Output;
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

impl Isa {
    /// Every instruction set that the kernels can use here, widest first.
    pub fn all() -> Vec<Isa> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = [
            ("AVX-512", best.as_avx512().map(Level::Avx512)),
            ("AVX2", best.as_avx2().map(Level::Avx2)),
            ("SSE2", best.as_sse2().map(Level::Sse2)),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [(if cfg!(target_arch = "aarch64") { "NEON" } else { "generic" }, Some(best))];
        levels.into_iter().filter_map(|(name, level)| Some(Isa { name, level: level? })).collect()
    }

    /// The widest instruction set that the processor has and the environment allows.
    pub fn chosen() -> Result<Isa> {
        Isa::capped(&std::env::var_os(CAP).unwrap_or_default().to_string_lossy())
    }

    fn capped(cap: &str) -> Result<Isa> {
        let all = Isa::all();
        let key = |name: &str| name.to_lowercase().replace('-', "");
        // A cap above what the processor has leaves it alone, so one setting suits a mixed cluster.
        let widest_first = ["", "avx512", "avx2", "neon", "sse2", "generic"];
        let rank = |name| widest_first.iter().position(|known| *known == key(name));
        let allowed = rank(cap).and_then(|cap| all.iter().find(|isa| rank(isa.name) >= Some(cap)));
        allowed.copied().ok_or_else(|| {
            let names = Vec::from_iter(all.iter().map(|isa| key(isa.name))).join(", ");
            let reason = format!("{CAP} is `{cap}`; unset it, or choose one of {names}");
            Error::Unavailable { device: Device::Cpu, reason }
        })
    }

    /// Does `job` with this instruction set.
    pub fn run<J: Job>(self, job: J) -> J::Output {
        #[cfg(target_arch = "x86_64")]
        return match self.level {
            Level::Avx512(simd) => job.run(simd),
            Level::Avx2(simd) => job.run(simd),
            level => job.run(level.as_sse2().expect("SSE2 is part of x86-64")),
        };
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!(self.level, simd => job.run(simd))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_selects_its_instruction_set() {
        let all = Isa::all();
        for isa in &all {
            assert_eq!(Isa::capped(isa.name).unwrap().name, isa.name);
        }
        for no_limit in ["", "avx512"] {
            assert_eq!(Isa::capped(no_limit).unwrap().name, all[0].name);
        }
        assert!(Isa::capped("mmx").unwrap_err().to_string().contains("SWARMTUNE_SIMD is `mmx`"));
    }
}
