//! Keeps the application's floating-point mode out of our work, and our status flags out of it.

/// The default mode is in force while this lives.
pub struct DefaultMode(arch::Mode);

impl DefaultMode {
    #[inline]
    pub fn enter() -> Self {
        let host = arch::get();
        if host & !arch::FLAGS != arch::DEFAULT {
            arch::set(arch::DEFAULT);
        }
        Self(host)
    }
}

impl Drop for DefaultMode {
    #[inline]
    fn drop(&mut self) {
        if arch::get() != self.0 {
            arch::set(self.0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::asm;

    pub type Mode = u32;
    pub const DEFAULT: Mode = 0x1f80;
    pub const FLAGS: Mode = 0x3f;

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

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::asm;

    /// The control register, with the status register above it.
    pub type Mode = u64;
    pub const DEFAULT: Mode = 0;
    pub const FLAGS: Mode = !0 << 32;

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

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use std::hint::black_box;

    #[test]
    fn flush_to_zero_stays_outside() {
        let host = arch::DEFAULT | 0x8040;
        arch::set(host);
        let inside = {
            let _mode = DefaultMode::enter();
            black_box(black_box(f32::MIN_POSITIVE) / black_box(3.0)).to_bits()
        };
        let after = arch::get();
        arch::set(arch::DEFAULT);
        assert_eq!((inside, after), (0x2a_aaab, host));
    }
}
