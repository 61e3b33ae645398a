//! Gives loops the shape that later passes count on.

use std::collections::{BTreeMap, BTreeSet};

use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{Args, Block, Edge, Function, Terminator, Value};

use crate::edit::{EdgeId, incoming, outgoing};
use crate::ssa::{Redefinition, repair_ssa};

/// Puts every natural loop into canonical form, which [`crate::simplify`] undoes.
///
/// - The header has two predecessors, a preheader and a latch, and both end in a `Jump`.
/// - An edge that leaves a loop is the only one to its target.
/// - A value of a loop is used outside it only as an argument on such an edge.
pub fn canonicalize_loops(func: &mut Function) {
    let mut flow = with_preheaders(func);
    let shared = |edge: &EdgeId| flow.cfg.preds[edge.get(func).to].len() > 1;
    let all_exits = flow.loops.loops.keys().flat_map(|id| exits(func, &flow, id));
    let shared_exits: BTreeSet<EdgeId> = all_exits.filter(shared).collect();
    if !shared_exits.is_empty() {
        shared_exits.into_iter().for_each(|edge| _ = edge.split(func));
        flow = Flow::new(func);
    }
    close(func, &flow);
}

/// Gives each loop a preheader and one latch, and analyses the result.
pub fn with_preheaders(func: &mut Function) -> Flow {
    let flow = Flow::new(func);
    let count = func.blocks.len();
    for (id, each) in flow.loops.loops.iter() {
        let edges = incoming(func, &flow.cfg, each.header);
        let (back, entering): (Vec<_>, Vec<_>) =
            edges.partition(|e| flow.loops.contains(id, e.from));
        funnel(func, &entering);
        funnel(func, &back);
    }
    if func.blocks.len() == count { flow } else { Flow::new(func) }
}

/// The block before a loop that has a preheader.
pub fn preheader(flow: &Flow, id: LoopId) -> Block {
    flow.cfg.preds[flow.loops.loops[id].header][0]
}

/// The edges that leave a loop.
pub fn exits(func: &Function, flow: &Flow, id: LoopId) -> impl Iterator<Item = EdgeId> {
    let edges = flow.loops.loops[id].blocks.iter().flat_map(|&block| outgoing(func, block));
    edges.filter(move |edge| !flow.loops.contains(id, edge.get(func).to))
}

/// Leads edges with one target through one jump. Only arguments that differ become parameters.
fn funnel(func: &mut Function, edges: &[EdgeId]) {
    let first = edges[0];
    if edges.len() == 1 && matches!(func.blocks[first.from].term, Terminator::Jump(_)) {
        return;
    }
    let (block, mut onward) = (func.new_block(), first.get(func).clone());
    let differs = |&i: &usize| edges.iter().any(|edge| edge.get(func).args[i] != onward.args[i]);
    let differing: Vec<usize> = (0..onward.args.len()).filter(differs).collect();
    for &index in &differing {
        onward.args[index] = func.new_param(block, func.ty(onward.args[index]));
    }
    for edge in edges {
        let args: Args = differing.iter().map(|&index| edge.get(func).args[index]).collect();
        *edge.get_mut(func) = Edge { to: block, args };
    }
    func.blocks[block].term = Terminator::Jump(onward);
    func.blocks[block].loc = func.blocks[first.from].loc;
}

/// Passes each value that is used outside its loop through the loop's exits.
fn close(func: &mut Function, flow: &Flow) {
    let Flow { cfg, dominators, loops } = flow;
    if loops.loops.is_empty() {
        return;
    }
    let homes = cfg.homes(func);
    // The outermost loop that each value leaves.
    let mut leaving: BTreeMap<Value, LoopId> = BTreeMap::new();
    for &block in &cfg.order {
        let data = &func.blocks[block];
        let operands = data.insts.iter().flat_map(|&inst| func.args(inst).iter().copied());
        for value in operands.chain(data.term.uses()) {
            let around = homes[value].into_iter().flat_map(|home| loops.around(home));
            if let Some(left) = around.take_while(|&id| !loops.contains(id, block)).last() {
                leaving.entry(value).and_modify(|id| *id = left.min(*id)).or_insert(left);
            }
        }
    }
    let all_exits: Vec<Vec<EdgeId>> =
        loops.loops.keys().map(|id| exits(func, flow, id).collect()).collect();
    let mut redefinitions = Vec::new();
    for (value, outermost) in leaving {
        let Some(home) = homes[value] else { continue };
        let left = loops.around(home).take_while(|&id| id >= outermost);
        let edges: BTreeSet<EdgeId> =
            left.flat_map(|id| &all_exits[id.0 as usize]).copied().collect();
        let mut others = Vec::new();
        for edge in edges.into_iter().filter(|edge| dominators.dominates(home, edge.from)) {
            let to = edge.get(func).to;
            others.push((to, func.new_param(to, func.ty(value))));
            edge.get_mut(func).args.push(value);
        }
        redefinitions.push(Redefinition { value, others });
    }
    repair_ssa(func, &redefinitions);
}
