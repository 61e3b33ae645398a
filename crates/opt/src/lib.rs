//! Internal to Weft: the scalar passes.

#![forbid(unsafe_code)]

mod extract;
mod known;

use weftcl_ir::{FuncId, Function, Module};

pub use extract::extract;
pub use known::{Known, KnownArg};

/// How much time to spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// For a first launch.
    Quick,
    /// Before the vectoriser.
    Full,
}

/// Puts the known facts into a kernel.
pub fn specialize(_module: &mut Module, _kernel: FuncId, _known: &Known) {}

/// Optimises a kernel and what it calls.
pub fn optimize(_module: &mut Module, _kernel: FuncId, _level: Level, _known: &Known) {}

/// Folds, numbers values, and drops dead code and needless blocks.
pub fn simplify(_func: &mut Function) {}
