//! Tests of the C API. They load the real library and call it through its dispatch table, with the
//! signatures of `opencl-sys`, as a loader would.

#![allow(non_upper_case_globals, reason = "the names are the specification's")]

#[macro_use]
mod kit;

mod buffers;
mod command_buffers;
mod crowds;
mod device_queues;
mod events;
mod gpu;
mod handles;
mod il;
mod images;
mod kernels;
mod language;
mod limits;
mod maths;
mod memory;
mod partition;
mod pipes;
mod platform;
mod pointers;
mod process;
mod programs;
mod random_library;
