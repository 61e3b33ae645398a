//! AArch64.

use crate::Target;

pub const TARGET: Target = Target {
    name: "AArch64",
    elf_machine: 183,
    far_jump: [0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6], // ldr x16, .+8; br x16
    llvm_back_end: "AArch64",
    llvm_triple: c"aarch64-unknown-linux-gnu",
    // A processor's name implies SVE even where the system has turned it off. Android keeps
    // x18 for itself.
    llvm_features: &["-sve", "+reserve-x18"],
    vector_registers: 32,
    old_polls: &[],
};

/// Every such processor has NEON.
pub fn vector_bits() -> u32 {
    128
}

/// LLVM is not known to get any wrong.
pub fn has_doubtful_instruction(_: &[u8]) -> bool {
    false
}

/// Lets every thread run code that has just been written, by flushing the caches. No core has
/// fetched from the pages yet, since they only become executable afterwards.
pub fn publish_code(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let code = code.as_ptr_range();
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(code.start, code.end) };
}

pub mod float {
    use std::arch::asm;

    /// The control register, with the status register above it.
    pub type Mode = u64;
    pub const DEFAULT: Mode = 0;
    pub const FLAGS: Mode = !0 << 32;
    #[cfg(test)]
    pub const FLUSH_TO_ZERO: Mode = 1 << 24;

    #[inline]
    pub fn get() -> Mode {
        let (control, status): (u64, u64);
        // SAFETY: only reads the two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status) };
        control | status << 32
    }

    #[inline]
    pub fn set(mode: Mode) {
        // SAFETY: `mode` is the default or was read from the registers.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) mode & !FLAGS, in(reg) mode >> 32) };
    }
}
