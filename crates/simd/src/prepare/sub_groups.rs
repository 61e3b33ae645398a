//! What sub-groups ask of a kernel's preparation.
//!
//! A vector is exactly one sub-group, and the mask that it runs under is the set of active lanes.
//! Each vector of a tile is a row of its own ([`fold`]), so what a sub-group has in common, such as
//! its id or the result of a reduction, is a scalar.

use std::collections::BTreeSet;

use weftcl_ir::cfg::Flow;
use weftcl_ir::{Block, Builder, FuncId, Function, Module, Op, Query, SubGroupOp, Type, Value};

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

/// Whether cutting at the barriers would lose track of the turns of a loop that holds an operation.
///
/// The region after a barrier that some turns skip holds the rest of one turn, and then the loop. That
/// is still one loop with the same turns only if it is entered at one block, which every turn passes.
/// Needs canonical loops.
pub fn loses_turns(func: &Function) -> bool {
    let Flow { cfg, dominators, loops } = Flow::new(func);
    let waits = |block: Block| holds(func, &[block], |op| op == Op::Barrier);
    let mut meeting =
        loops.loops.iter().filter(|(_, each)| holds(func, &each.blocks, is_operation));
    meeting.any(|(id, each)| {
        let flood = |mut work: Vec<Block>, onward: &dyn Fn(Block) -> Vec<Block>| {
            let mut reached = BTreeSet::new();
            while let Some(block) = work.pop() {
                if loops.contains(id, block) && !waits(block) && reached.insert(block) {
                    work.extend(onward(block));
                }
            }
            reached
        };
        let (header, latch) = (each.header, each.latches[0]);
        let after = flood(vec![header], &|block| func.successors(block).collect());
        let preds = |block| if block == header { Vec::new() } else { cfg.preds[block].to_vec() };
        let cycle = &after & &flood(vec![latch], &preds);
        each.blocks.iter().filter(|&&block| waits(block)).any(|&block| {
            let onward =
                |block| func.successors(block).filter(|_| !cycle.contains(&block)).collect();
            let entries = &flood(func.successors(block).collect(), &onward) & &cycle;
            entries.len() > 1 || entries.iter().any(|&entry| !dominators.dominates(entry, latch))
        })
    })
}

fn holds(func: &Function, blocks: &[Block], test: fn(Op) -> bool) -> bool {
    blocks.iter().flat_map(|&block| &func.blocks[block].insts).any(|&inst| test(func.op(inst)))
}

/// For a kernel whose masks do not tell which lanes are active: one that polls, so that lanes leave
/// their region to give way, or one that [`loses_turns`]. A region then starts at each operation, and
/// at the end of each turn of a loop that holds one, and runs when it is the earliest that a lane of
/// the sub-group waits for.
///
/// Needs canonical loops. Inserts a `Barrier` at those places, and lists them.
pub fn insert_meetings(module: &mut Module, kernel: FuncId) -> Result<Vec<Value>, Error> {
    let mut others =
        module.functions.iter().filter(|(id, func)| *id != kernel && func.is_defined());
    if others.any(|(_, func)| callees::has(func, is_operation)) {
        return Err(Error::Unsupported("waiting beside sub-group operations in recursive calls"));
    }
    drop(others);
    let func = &mut module.functions[kernel];
    let mut meetings = Vec::new();
    for each in Flow::new(func).loops.loops.values() {
        if holds(func, &each.blocks, is_operation) {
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
