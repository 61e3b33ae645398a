//! Internal to Weft: the CPU device.
//!
//! `tier` decides which code a launch uses and has it compiled, `run` spreads the launch over the
//! threads, and `kernel` joins the two. `family` runs the kernels that others enqueue. Under
//! `weft check`, `check` takes the place of the tiers.

mod check;
mod code;
mod device;
pub mod direct;
mod family;
mod kernel;
mod memory;
mod part;
mod program;
mod run;
mod tier;
mod transfer;

use weftcl_host::{self as os, stats};

pub use device::Cpu;
