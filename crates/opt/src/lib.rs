//! Internal to Weft: the scalar passes.
//!
//! [`optimize`] runs them in order; `pipeline.rs` is the place to start reading. No pass changes a
//! result by a single bit (NaN payloads aside), makes a graph irreducible, gives work-items that met
//! at one barrier two barriers to meet at, or changes which lanes take part in a sub-group
//! operation (`converge.rs`). All keep source positions.

#![forbid(unsafe_code)]

pub mod alias;
mod cache;
mod calls;
mod collectives;
mod context;
mod converge;
mod copy;
mod counters;
mod edit;
mod exits;
mod extract;
mod flatten;
mod forward;
mod hoist;
mod inline;
mod known;
mod loops;
mod narrow;
mod pipeline;
mod promote;
mod range;
mod recount;
mod reducible;
mod simplify;
mod spaces;
mod specialize;
mod spread;
pub mod ssa;
mod sweep;
mod thread;
mod tidy;
mod trips;
mod truths;
mod unroll;

pub use calls::callees;
pub use collectives::expand_collectives;
pub use copy::compact;
pub use extract::extract;
pub use hoist::hoist;
pub use inline::inline_where;
pub use known::{Known, KnownArg};
pub use loops::canonicalize_loops;
pub use pipeline::{Level, optimize};
pub use promote::promote;
pub use reducible::make_reducible;
pub use ssa::{Redefinition, repair_ssa};
pub use sweep::sweep_except;

/// Folds, numbers values, and drops dead code and needless blocks. What stays keeps its number.
pub fn simplify(func: &mut weftcl_ir::Function) {
    context::Context::alone(|cx| simplify::simplify(func, cx, 4));
}
