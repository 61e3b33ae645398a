//! Weft's OpenCL driver: the C API over `weftcl-runtime`.
//!
//! [`ffi`] turns C arguments into checked types and is where the `unsafe` is. Each module of
//! [`api`] has the entry points for one kind of object. [`dispatch`] lists them for the ICD loader,
//! and each is exported under its own name too, for programs that use no loader.

#![allow(non_snake_case, non_upper_case_globals, reason = "the names are the specification's")]

#[macro_use]
mod ffi;
mod api;
mod cuda;
mod dispatch;

/// The system calls this as it loads the library, so a tool sees the first call of any API.
#[used]
#[unsafe(link_section = ".init_array")]
static START_TOOLS: extern "C" fn() = {
    extern "C" fn start() {
        if weftcl_settings::trace_dir().is_some() {
            weftcl_runtime::observe::install(&weftcl_trace::Tracer);
        }
    }
    start
};
