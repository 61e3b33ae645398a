//! Internal to Weft: what differs between processors, and between C libraries.
//!
//! Each processor has one file, and all of them define the same names. No other crate asks which
//! processor or system it is compiled for.

pub mod c_library;
mod float_mode;

#[cfg(target_arch = "aarch64")]
#[path = "aarch64.rs"]
mod native;
#[cfg(target_arch = "x86_64")]
#[path = "x86_64.rs"]
mod native;
#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
compile_error!("Weft runs on x86-64 and AArch64 only");

use std::ffi::CStr;

pub use float_mode::DefaultMode;
pub use native::{TARGET, has_doubtful_instruction, publish_code, vector_bits};

/// What those who make and load machine code need to know of a processor.
pub struct Target {
    /// The name that people know it by.
    pub name: &'static str,
    /// The `e_machine` of its object files.
    pub elf_machine: u16,
    /// Eight bytes that jump to the address in the eight after them.
    pub far_jump: [u8; 8],
    /// LLVM's name for the back end.
    pub llvm_back_end: &'static str,
    pub llvm_triple: &'static CStr,
    /// Features that overrule those that LLVM detects.
    pub llvm_features: &'static [&'static str],
    /// How many vector registers of 128 bits every such processor has.
    pub vector_registers: u32,
    /// The system calls that wait for descriptors, and that only older processors have.
    pub old_polls: &'static [libc::c_long],
}
