//! Flushes denormal numbers to zero.
#![allow(unsafe_code)]

/// Makes this thread treat denormal numbers as zero, until it is dropped. The moments of a weight
/// that gets no gradient decay into them, and many processors take a hundred cycles over each.
pub struct FlushDenormals {
    before: usize,
}

impl FlushDenormals {
    /// MXCSR's flush-to-zero and denormals-are-zero bits, or FPCR's flush-to-zero bit.
    const BITS: usize = if cfg!(target_arch = "x86_64") { 0x8040 } else { 1 << 24 };

    pub fn new() -> FlushDenormals {
        let before = float_control::get();
        float_control::set(before | FlushDenormals::BITS);
        FlushDenormals { before }
    }
}

impl Drop for FlushDenormals {
    fn drop(&mut self) {
        float_control::set(self.before);
    }
}

#[cfg(target_arch = "x86_64")]
mod float_control {
    use std::arch::asm;

    pub fn get() -> usize {
        let mut bits = 0_u32;
        // SAFETY: it writes the four bytes of `bits` and nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits as usize
    }

    pub fn set(bits: usize) {
        let bits = bits as u32;
        // SAFETY: only the handling of denormals changes, and no memory access depends on that.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod float_control {
    use std::arch::asm;

    pub fn get() -> usize {
        let bits;
        // SAFETY: it reads a register that any program may read.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        bits
    }

    pub fn set(bits: usize) {
        // SAFETY: only the handling of denormals changes, and no memory access depends on that.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod float_control {
    pub fn get() -> usize {
        0
    }

    pub fn set(_bits: usize) {}
}
