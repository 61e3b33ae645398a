//! The entry points, by the kind of object that they are about.

pub mod absent;
pub mod buffer;
pub mod command_buffer;
pub mod context;
pub mod device;
pub mod device_queue;
pub mod devices;
pub mod enqueue;
pub mod event;
pub mod il;
pub mod image;
pub mod kernel;
pub mod language;
pub mod launch;
pub mod memory;
pub mod partition;
pub mod pipe;
pub mod platform;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod sub_group;
pub mod svm;
pub mod usm;

/// What nearly every entry point names.
mod prelude {
    pub use std::ffi::c_void;
    pub use std::sync::Arc;

    pub use opencl_sys::*;
    pub use weftcl_runtime::{Code, Context, Event, Kernel, Memory, Program, Queue, Result};
    pub use weftcl_runtime::{Work, act, bail, ensure, error};

    pub use super::devices::DeviceId;
    pub use super::enqueue::Events;
    pub use crate::ffi::*;
}
