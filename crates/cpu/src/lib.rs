//! Internal to Weft: the CPU device.
//!
//! `tier` decides which code a launch uses and has it compiled, `run` spreads the launch over the
//! threads, and `kernel` joins the two. `os` holds what they need from the operating system.

mod code;
mod device;
pub mod direct;
mod kernel;
mod memory;
mod os;
mod program;
mod run;
pub mod stats;
mod tier;
mod transfer;

pub use device::Cpu;
pub use os::own_file::{build_id, helper_program};
