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
