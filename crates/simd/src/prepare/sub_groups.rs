//! What sub-groups ask of a kernel's preparation.
//!
//! A vector is exactly one sub-group, and the mask that it runs under is the set of active lanes.
//! Each vector of a tile is a row of its own ([`fold`]), so what a sub-group has in common, such as
//! its id or the result of a reduction, is a scalar.

use weftcl_ir::cfg::Flow;
use weftcl_ir::{Builder, FuncId, Module, Op, Query, SubGroupOp, Type, Value};

use super::{callees, rewrite_insts};
use crate::Error;
use crate::plan::Tile;

pub fn is_operation(op: Op) -> bool {
    matches!(op, Op::SubGroup(op) if op != SubGroupOp::Meet)
}

/// The width of the kernel's sub-groups, if its work-items have anything to do with them.
pub fn width(module: &Module, kernel: FuncId) -> Option<u32> {
    let tells = |op| matches!(op, Op::SubGroup(_) | Op::Query(Query::SubGroupLane, _));
    let uses = module.functions.values().any(|func| func.is_defined() && callees::has(func, tells));
    uses.then(|| weftcl_abi::sub_group_width(&module.functions[kernel]))
}

/// The same work-items, with each vector as a row.
pub fn fold(tile: Tile) -> Tile {
    Tile { width: tile.width, vectors: 1, rows: tile.rows * tile.vectors }
}

/// For a kernel that polls. A lane that gives way leaves its region, so no mask tells when the rest
/// of its sub-group may go on. Instead a region starts at each operation, and at the end of each turn
/// of a loop that holds one, and runs when it is the earliest that a lane waits for.
///
/// Needs canonical loops. Inserts a `Barrier` at those places, and lists them.
pub fn insert_meetings(module: &mut Module, kernel: FuncId) -> Result<Vec<Value>, Error> {
    let mut others =
        module.functions.iter().filter(|(id, func)| *id != kernel && func.is_defined());
    if others.any(|(_, func)| callees::has(func, is_operation)) {
        return Err(Error::Unsupported("polling beside sub-group operations in recursive calls"));
    }
    drop(others);
    let func = &mut module.functions[kernel];
    let mut meetings = Vec::new();
    for each in Flow::new(func).loops.loops.values() {
        let mut insts = each.blocks.iter().flat_map(|&block| &func.blocks[block].insts);
        if insts.any(|&inst| is_operation(func.op(inst))) {
            meetings.push(Builder::at(func, each.latches[0]).inst(Op::Barrier, Type::Void, &[]));
        }
    }
    rewrite_insts(func, |b, inst| {
        if is_operation(b.func.op(inst)) {
            meetings.push(b.inst(Op::Barrier, Type::Void, &[]));
        }
        None
    });
    Ok(meetings)
}
