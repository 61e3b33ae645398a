//! Weft's OpenCL driver: the C API over `weftcl-runtime`.
//!
//! [`ffi`] turns C arguments into checked types. Each module of [`api`] has the entry points for one
//! kind of object, and is `unsafe` only where the API vouches for the application's memory.
//! [`dispatch`] lists them for the ICD loader, and each is exported under its own name too, for
//! programs that use no loader.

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
        if weftcl_check::is_on() {
            weftcl_runtime::observe::install(&weftcl_check::Checker);
        } else if weftcl_settings::trace_dir().is_some() {
            weftcl_runtime::observe::install(&weftcl_trace::Tracer);
        }
    }
    start
};

/// The system calls this among the destructors of libraries, of which others may still release
/// objects. A function that is registered now comes after them all.
#[used]
#[unsafe(link_section = ".fini_array")]
static END_TOOLS: extern "C" fn() = {
    extern "C" fn last(status: i32, _: usize) {
        _ = std::panic::catch_unwind(|| weftcl_check::finish(status));
    }
    extern "C" fn end() {
        if weftcl_check::is_on() {
            // SAFETY: the library is never unloaded, so the function stays.
            unsafe { weftcl_arch::c_library::on_exit(last) };
        }
    }
    end
};
