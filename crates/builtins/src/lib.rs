//! Internal to Weft: the OpenCL C built-in functions.
//!
//! A front end asks [`resolve`] which overload a call means, converts the arguments to its
//! parameters, and lets [`emit`] append the IR. Signatures are a table, so no header is parsed.
//! Simple functions expand in place; the others call OpenCL C text in the [`library`], of which a
//! program compiles only the chunks that it reaches.

#![forbid(unsafe_code)]

mod constants;
mod features;
pub mod image;
pub mod library;
pub mod printf;
mod types;

pub use constants::{ENUM_TYPES, ENUMERATORS, MACROS};
pub use features::Features;
pub use types::{Pointee, Pointer, Scalar, Type};

use weftcl_ir::{self as ir, Builder, FuncId, Value};

/// One signature of a built-in function.
#[derive(Clone, Debug)]
pub struct Overload {
    /// One for each argument of the call, even if the function is variadic.
    pub params: Vec<Type>,
    pub result: Type,
}

/// What [`emit`] needs from the unit being compiled.
pub struct Unit<'a> {
    /// Finds or declares the external function with this name, parameters and results.
    pub declare: &'a mut dyn FnMut(&str, &[ir::Type], &[ir::Type]) -> FuncId,
    /// Whether `-cl-fast-relaxed-math` or `-cl-unsafe-math-optimizations` was given.
    pub relaxed_math: bool,
}

/// Whether a built-in function has this name. A program's own declaration should hide it.
pub fn is_builtin(_name: &str) -> bool {
    false
}

/// The overload that a call means, or a sentence saying why there is none.
pub fn resolve(name: &str, _args: &[Type], _features: &Features) -> Result<Overload, String> {
    Err(format!("no matching function for call to '{name}'"))
}

/// Appends a call, and gives the components of its result. `args` are the components of each
/// argument, converted to its parameter's type. The builder may end in another block.
pub fn emit(
    _overload: &Overload,
    _b: &mut Builder,
    _unit: Unit,
    _args: &[Vec<Value>],
) -> Vec<Value> {
    Vec::new()
}
