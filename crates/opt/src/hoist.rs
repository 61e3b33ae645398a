//! Moves pure instructions out of the loops in which their operands do not change.

use weftcl_ir::cfg::LoopId;
use weftcl_ir::{BinOp, Function, Op, Table, Value};

use crate::loops::{preheader, with_preheaders};

/// Each instruction goes before the outermost loop that it can leave; loops get preheaders.
///
/// A pointer plus a constant moves only for the sake of a user that does. In an access it is free,
/// and outside the loop it would hold a register.
pub fn hoist(func: &mut Function) {
    let flow = with_preheaders(func);
    let loops = &flow.loops;
    if loops.loops.is_empty() {
        return;
    }
    // Where each value could be defined, and the outermost loop that it could leave to get there.
    let mut homes = flow.cfg.homes(func);
    let mut leaves: Table<Value, Option<LoopId>> = Table::filled(homes.len(), None);
    for &block in &flow.cfg.order {
        for &inst in func.blocks[block].insts.iter().filter(|&&inst| func.op(inst).is_pure()) {
            let is_inside =
                |id, arg: Value| homes[arg].is_some_and(|home| loops.contains(id, home));
            let is_invariant =
                |&id: &LoopId| !func.args(inst).iter().any(|&arg| is_inside(id, arg));
            leaves[inst] = loops.around(block).take_while(is_invariant).last();
            homes[inst] = Some(leaves[inst].map_or(block, |id| preheader(&flow, id)));
        }
    }

    let mut needed = Table::filled(homes.len(), false);
    for inst in flow.cfg.insts(func).rev() {
        let is_free = func.op(inst) == Op::Binary(BinOp::PtrAdd)
            && func.as_const(func.args(inst)[1]).is_some();
        if is_free && !needed[inst] {
            leaves[inst] = None;
        }
        if leaves[inst].is_some() {
            func.args(inst).iter().for_each(|&arg| needed[arg] = true);
        }
    }

    for &block in &flow.cfg.order {
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        insts.retain(|&inst| {
            let target = leaves[inst].map(|id| preheader(&flow, id));
            target.inspect(|&target| func.blocks[target].insts.push(inst)).is_none()
        });
        func.blocks[block].insts = insts;
    }
}
