//! Each family of built-in functions, compiled, run and compared with a reference in Rust.

mod atomics;
mod collectives;
mod conversions;
mod floats;
mod harness;
mod images;
mod integers;
mod memory;
mod overloads;
mod printf;
