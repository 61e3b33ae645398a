//! Internal to Weft: the one intermediate representation between all front and back ends.
//!
//! It is SSA with block parameters. Every value is a scalar: front ends split short vectors and
//! structs into components, because every back end vectorises across work-items and would split
//! them anyway. Pointers are 64-bit integers and memory is untyped; the address space sits on the
//! access. Every operation is total, and [`eval`] is its definition, so all tiers agree to the bit.

#![forbid(unsafe_code)]

mod broadcast;
mod builder;
pub mod cfg;
mod entity;
pub mod eval;
mod function;
mod indirect;
pub mod inspect;
mod link;
mod lockstep;
mod module;
mod op;
pub mod retry;
pub mod sub_group;
pub mod text;
mod verify;

pub use builder::Builder;
pub use entity::{Block, Entity, FuncId, GlobalId, Slot, Table, Value};
pub use function::{Args, BlockData, Edge, Function, Inline, Loc, SlotData, Terminator, ValueData};
pub use link::{LinkError, link};
pub use module::{
    AccessQualifier, ArgInfo, ArgKind, Global, ImageKind, KernelInfo, Language, Linkage, Module,
    Reloc, RelocTarget, Text,
};
pub use op::{
    Access, Atomic, AtomicOp, BinOp, Cast, Cmp, HostCall, Mark, Op, Order, Query, Scope, Space,
    Type, UnOp,
};
pub use sub_group::SubGroupOp;
pub use verify::{VerifyError, verify, verify_function};
