//! x86-64.

use std::arch::is_x86_feature_detected as has;

use crate::Target;

pub const TARGET: Target = Target {
    name: "x86-64",
    elf_machine: 62,
    far_jump: [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc], // jmp [rip + 2]
    llvm_back_end: "X86",
    llvm_triple: c"x86_64-unknown-linux-gnu",
    llvm_features: &[],
    vector_registers: 16,
    old_polls: &[libc::SYS_poll, libc::SYS_epoll_wait],
};

/// 512 with the F, BW, DQ and VL parts of AVX-512, 256 with AVX2, FMA and F16C, and otherwise 128.
pub fn vector_bits() -> u32 {
    if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
        512
    } else if has!("avx2") && has!("fma") && has!("f16c") {
        256
    } else {
        128
    }
}

/// Whether these bytes may hold an instruction that LLVM sometimes gets wrong: a `vpternlog` that
/// keeps the lanes outside a mask. Other bytes look like one about once in 20 million.
pub fn has_doubtful_instruction(code: &[u8]) -> bool {
    code.windows(5).any(|bytes| match *bytes {
        // The EVEX prefix, for the map 0F3A and the prefix 66.
        [0x62, map, prefix, mask, 0x25] => {
            map & 15 == 3 && prefix & 7 == 5 && mask & 7 != 0 && mask & 0x80 == 0
        }
        _ => false,
    })
}

/// Lets every thread run code that has just been written. Here the processor sees to that.
pub fn publish_code(_: &[u8]) {}

pub mod float {
    use std::arch::asm;

    pub type Mode = u32;
    pub const DEFAULT: Mode = 0x1f80;
    pub const FLAGS: Mode = 0x3f;
    #[cfg(test)]
    pub const FLUSH_TO_ZERO: Mode = 0x8040;

    #[inline]
    pub fn get() -> Mode {
        let mut mode = 0;
        // SAFETY: stores four bytes into `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack)) };
        mode
    }

    #[inline]
    pub fn set(mode: Mode) {
        // SAFETY: `mode` is the default or was read from the register, so no reserved bit is set.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}
