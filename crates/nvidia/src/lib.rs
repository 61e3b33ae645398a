//! Internal to Weft: the GPU device, over NVIDIA's driver, which is loaded at run time.
//!
//! `driver` wraps the driver's objects, and a `card` holds what the process has on one GPU. A
//! `stream` submits transfers and launches, and `tier` decides which code a launch uses.

mod batch;
mod card;
mod device;
mod driver;
mod kernel;
mod mark;
mod memory;
mod printf;
mod program;
mod recording;
mod repeat;
mod stream;
mod texture;
mod tier;
mod transfer;
mod wait;

pub use device::{Gpu, gpus};

type Result<T, E = weftcl_runtime::device::DeviceError> = std::result::Result<T, E>;
