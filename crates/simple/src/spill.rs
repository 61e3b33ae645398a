//! Carries values across suspension, through the function's frame.
//!
//! Translation adds an edge from a function's start to each place where it can resume, and pays no
//! heed to what that does to SSA form. A use that its definition then no longer dominates is exactly
//! one that can follow a resumption. Such values are stored when defined, and such uses load them.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, Value, ValueDef};
use smallvec::SmallVec;

/// Places the values from `offset` on in `frame`, and gives the offset after the last.
pub fn repair(func: &mut Function, frame: Value, mut offset: u64) -> u64 {
    let dominators = DominatorTree::with_function(func, &ControlFlowGraph::with_function(func));
    let mut homes: SecondaryMap<Value, Option<u64>> = SecondaryMap::new();
    let mut spilled = Vec::new();
    let mut at = FuncCursor::new(func);
    while let Some(block) = at.next_block() {
        while let Some(inst) = at.next_inst() {
            let mut args: SmallVec<[Value; 8]> = at.func.dfg.inst_values(inst).collect();
            let mut changed = false;
            for arg in &mut args {
                let defined_in = match at.func.dfg.value_def(*arg) {
                    ValueDef::Param(home, _) => Some(home),
                    other => other.inst().and_then(|def| at.func.layout.inst_block(def)),
                };
                if defined_in.is_none_or(|home| dominators.block_dominates(home, block)) {
                    continue;
                }
                let ty = at.func.dfg.value_type(*arg);
                let home = *homes[*arg].get_or_insert_with(|| {
                    let home = offset.next_multiple_of(ty.bytes().into());
                    offset = home + u64::from(ty.bytes());
                    spilled.push((*arg, home));
                    home
                });
                let (base, near) = reach(&mut at, frame, home);
                *arg = at.ins().load(ty, MemFlagsData::trusted(), base, near);
                changed = true;
            }
            if changed {
                at.func.dfg.overwrite_inst_values(inst, args.into_iter());
            }
        }
    }
    for (value, home) in spilled {
        match at.func.dfg.value_def(value) {
            ValueDef::Param(block, _) => at.goto_first_insertion_point(block),
            other => at.goto_after_inst(other.unwrap_inst()),
        }
        let (base, near) = reach(&mut at, frame, home);
        at.ins().store(MemFlagsData::trusted(), value, base, near);
    }
    offset
}

/// An offset in the frame as a base and a displacement.
fn reach(at: &mut FuncCursor, frame: Value, offset: u64) -> (Value, i32) {
    match i32::try_from(offset) {
        Ok(near) => (frame, near),
        Err(_) => (at.ins().iadd_imm_u(frame, offset as i64), 0),
    }
}
