//! Internal to Weft: the OpenCL C built-in functions.
//!
//! A front end asks [`resolve`] which overload a call means, converts the arguments to its
//! parameters, and lets [`emit`] append the IR. Signatures are a table, so no header is parsed.
//! Simple functions expand in place; the others call OpenCL C text in the [`library`], of which a
//! program compiles only the chunks that it reaches.

#![forbid(unsafe_code)]

mod constants;
mod emit;
pub mod enqueue;
mod families;
mod features;
pub mod image;
pub mod library;
mod marks;
mod names;
pub mod pipe;
pub mod printf;
mod resolve;
mod signature;
mod types;

pub use constants::{ENUM_TYPES, ENUMERATORS, MACROS};
pub use emit::{Declare, Unit, emit};
pub use features::Features;
pub use names::is_builtin;
pub use resolve::{Overload, resolve};
pub use types::{Opaque, Pointee, Pointer, Scalar, Type};
