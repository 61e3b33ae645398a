//! Frees a kernel whose work-groups hold one work-item from its barriers and local variables.
//!
//! Such a work-item waits for nobody, and its local variables are its own. Once they are private,
//! the lanes of a vector can be different work-groups.

use weftcl_ir::{FuncId, HostCall, Module, Op, SlotData, Space, Table, Type};

use super::{callees, rewrite_insts};

pub fn privatize(module: &mut Module, kernel: FuncId) {
    let Module { functions, globals, .. } = module;
    let is_local = |op| matches!(op, Op::GlobalAddr(id) if globals[id].space == Space::Local);
    // A callee reaches them by name, and `to_local` knows them by their addresses.
    let is_needed = |id, op| id != kernel && is_local(op) || op == Op::Host(HostCall::SpaceOf);
    let is_shared = (functions.iter())
        .any(|(id, func)| func.is_defined() && callees::has(func, |op| is_needed(id, op)));

    let func = &mut functions[kernel];
    let mut slots = Table::filled(globals.len(), None);
    rewrite_insts(func, |b, inst| match b.func.op(inst) {
        // Nothing uses a barrier's value.
        Op::Barrier => Some(inst),
        op @ Op::GlobalAddr(id) if is_local(op) && !is_shared => {
            let (name, size, align) =
                (globals[id].name.clone(), globals[id].size, globals[id].align);
            let slot =
                *slots[id].get_or_insert_with(|| b.func.slots.push(SlotData { name, size, align }));
            Some(b.inst(Op::SlotAddr(slot), Type::PTR, &[]))
        }
        _ => None,
    });
}
