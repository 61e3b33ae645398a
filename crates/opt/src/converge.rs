//! Keeps sub-group operations in the loops that they are in.
//!
//! Lanes take part in an operation together if they reach it in the same turn of each loop around
//! it. No pass copies a path, so only the loss of a loop could change that: if folding or threading
//! shows that a conditional block always leaves its loop, the block is *after* the loop, where lanes
//! from all turns meet. So every exit from such a loop is made a branch that all turns pass, behind
//! a `Meet`. Most loops only leave from their header, and stay as they are.

use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{Block, Builder, FuncId, Function, Module, Op, SubGroupOp, Table, Type, Value};

use crate::calls::callees;
use crate::edit::{EdgeId, insts};
use crate::loops::{canonicalize_loops, exits};
use crate::reducible::{dispatch, make_reducible};

const MEET: Op = Op::SubGroup(SubGroupOp::Meet);

/// The functions that may carry out a sub-group operation; `None` if there are none.
pub fn convergent(module: &Module) -> Option<Table<FuncId, bool>> {
    let has = |func, test: fn(Op) -> bool| insts(func).any(|inst| test(func.op(inst)));
    let functions = || module.functions.values();
    if !functions().any(|func| has(func, |op| matches!(op, Op::SubGroup(_)))) {
        return None;
    }
    let own = |func| has(func, |op| matches!(op, Op::SubGroup(_) | Op::CallIndirect));
    let mut marked: Table<FuncId, bool> = functions().map(own).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, func) in module.functions.iter().filter(|(_, func)| func.is_defined()) {
            let now = marked[id] || callees(func).any(|callee| marked[callee]);
            changed |= std::mem::replace(&mut marked[id], now) != now;
        }
    }
    Some(marked)
}

/// Must come before any pass that changes the control-flow graph.
pub fn converge(func: &mut Function, convergent: &Table<FuncId, bool>) {
    make_reducible(func);
    loop {
        canonicalize_loops(func);
        let flow = Flow::new(func);
        let at_risk =
            flow.loops.loops.keys().rev().filter(|&id| is_at_risk(func, &flow, id, convergent));
        let exits = at_risk.map(|id| (id, exits(func, &flow, id).collect::<Vec<_>>()));
        let exits: Vec<_> = exits.collect();
        let aside = |(id, exits): &(LoopId, Vec<EdgeId>)| {
            let is_aside = |edge: &&EdgeId| !is_in_every_turn(&flow, *id, edge.from);
            // An exit further down moves too: the turns that left before it would bypass it.
            let moves = |edge: &&EdgeId| {
                let mut aside = exits.iter().filter(is_aside);
                is_aside(edge) || aside.any(|to| !flow.dominators.dominates(edge.from, to.from))
            };
            let edges: Vec<_> = exits.iter().filter(moves).copied().collect();
            (!edges.is_empty()).then_some((*id, edges))
        };
        if let Some((id, mut edges)) = exits.iter().find_map(aside) {
            // The latch comes last, so that the new branches that leave are in every turn.
            edges.push(EdgeId { from: flow.loops.loops[id].latches[0], index: 0 });
            let groups: Vec<_> = edges.into_iter().map(|edge| vec![edge]).collect();
            dispatch(func, &groups);
            continue;
        }
        for (id, exits) in exits {
            for EdgeId { from, .. } in exits {
                let is_marked = func.blocks[from].insts.iter().any(|&inst| func.op(inst) == MEET);
                if from != flow.loops.loops[id].header && !is_marked {
                    Builder::at(func, from).inst(MEET, Type::Void, &[]);
                }
            }
        }
        return;
    }
}

fn is_in_every_turn(flow: &Flow, id: LoopId, block: Block) -> bool {
    flow.dominators.dominates(block, flow.loops.loops[id].latches[0])
}

/// Whether a loop has an operation that some turns may skip. That of a call is taken to be one.
fn is_at_risk(func: &Function, flow: &Flow, id: LoopId, convergent: &Table<FuncId, bool>) -> bool {
    flow.loops.loops[id].blocks.iter().any(|&block| {
        func.blocks[block].insts.iter().any(|&inst: &Value| match func.op(inst) {
            MEET => false,
            Op::SubGroup(_) => !is_in_every_turn(flow, id, block),
            Op::Call(callee) => convergent[callee],
            op => op == Op::CallIndirect,
        })
    })
}
