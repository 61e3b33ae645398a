//! Internal to Weft: the runtime of CUDA and HIP programs.
//!
//! The many functions of those APIs are inline, in `include/`, over the few of one table, which
//! `abi` fills. So the driver library exports no name that NVIDIA's runtime has, and a process may
//! hold both. A program's kernels are clang's PTX, which `bind` completes for a device.
//!
//! Device pointers are real addresses, so nothing here is a memory object: a stream is a queue
//! whose commands speak to the device directly.

#[macro_use]
mod error;

mod abi;
mod bind;
mod calls;
mod device;
mod graph;
pub mod headers;
mod heap;
mod image;
mod launch;
mod memory;
mod module;
mod stream;

pub use abi::table;
pub use bind::bind;
pub use device::Devices;
pub use image::{check_linking, pack};
