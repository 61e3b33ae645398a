//! Turns loads from buffers that the kernel never writes into loads of constant memory.
//!
//! The scalar passes then share and move them across stores and barriers, and they go through the
//! GPU's cache for read-only data, which frees the driver to move them too.

use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Access, ArgKind, FuncId, Module, Op, Order, Scope, Space};
use weftcl_opt::Known;
use weftcl_opt::alias::{Aliasing, Root};

use crate::kernel::{args, ops, ops_of};

fn writes(op: Op) -> bool {
    match op {
        Op::Store(Access { space, .. }) => space.may_overlap(Space::Global),
        Op::Atomic(atomic) => atomic.space.may_overlap(Space::Global),
        _ => false,
    }
}

/// Whether an operation could be how the host, or another launch, hands over data meanwhile.
fn receives(op: Op) -> bool {
    match op {
        Op::Atomic(atomic) => atomic.order != Order::Relaxed && atomic.scope >= Scope::Device,
        _ => matches!(op, Op::Fence(_, Scope::Device | Scope::System)),
    }
}

pub fn mark_read_only(module: &mut Module, kernel: FuncId, known: &Known) {
    let callees = module.functions.iter().filter(|&(id, _)| id != kernel);
    if callees.flat_map(|(_, func)| ops_of(func)).any(writes) || ops(module).any(receives) {
        return;
    }
    let func = &mut module.functions[kernel];
    let (insts, aliasing) =
        (Cfg::new(func).insts(func).collect::<Vec<_>>(), Aliasing::new(func, known));
    // One store stands for all that have its root.
    let stores = insts.iter().filter(|&&inst| writes(func.op(inst)));
    let stores: rustc_hash::FxHashMap<_, _> =
        stores.map(|&store| (aliasing.root(func.args(store)[0]), store)).collect();
    for inst in insts {
        if let Op::Load(access @ Access { space: Space::Global, volatile: false, .. }) =
            func.op(inst)
            && let Root::Param(index) = aliasing.root(func.args(inst)[0])
            && matches!(args(func)[index as usize].kind, ArgKind::Pointer(_) | ArgKind::Image(..))
            && !stores.values().any(|&store| aliasing.may_share_object(inst, store))
        {
            func.values[inst].op = Op::Load(Access { space: Space::Constant, ..access });
        }
    }
}
