//! Internal to Weft: compares the speed of OpenCL platforms.
//!
//! The command starts itself again for each measurement, so that every driver has a process of its
//! own. [`measure`] is what those processes do, and [`report`] shows what they found.

mod command;
pub mod job;
mod measure;
mod report;
pub mod workloads;

pub use command::main;
