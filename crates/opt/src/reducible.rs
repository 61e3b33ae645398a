//! Turns cycles with several entries into natural loops.
//!
//! Each such cycle gets one new header that all edges to its entries go through, with a number that
//! says which entry was meant. No code is repeated, so growth is linear and barriers stay single.
//! A definition that dominated a use still does: whatever dominates one entry dominates them all.

use weftcl_ir::cfg::Flow;
use weftcl_ir::{Args, Block, Builder, Cmp, Edge, Function, Table, Type};

use crate::edit::{EdgeId, incoming};

pub fn make_reducible(func: &mut Function) {
    loop {
        let flow = Flow::new(func);
        let Flow { cfg, dominators, .. } = &flow;
        let is_side_entry = |&&block: &&Block| {
            let retreats = |pred: Block| cfg.position(pred) >= cfg.position(block);
            cfg.preds[block]
                .iter()
                .any(|&pred| retreats(pred) && !dominators.dominates(block, pred))
        };
        let Some(&block) = cfg.order.iter().find(is_side_entry) else { return };
        let edges = |entry| incoming(func, cfg, entry).collect();
        let groups: Vec<_> = entries(func, &flow, block).into_iter().map(edges).collect();
        dispatch(func, &groups);
    }
}

/// The entries of the largest cycle through `start` that its immediate dominator is no part of.
fn entries(func: &Function, flow: &Flow, start: Block) -> Vec<Block> {
    let above = flow.dominators.parent[start];
    let flood = |neighbours: &dyn Fn(Block) -> Vec<Block>| {
        let (mut reached, mut work) = (Table::filled(func.blocks.len(), false), vec![start]);
        while let Some(block) = work.pop() {
            let below = block != above && flow.dominators.dominates(above, block);
            if below && !std::mem::replace(&mut reached[block], true) {
                work.extend(neighbours(block));
            }
        }
        reached
    };
    let after = flood(&|block| func.successors(block).collect());
    let before = flood(&|block| flow.cfg.preds[block].to_vec());
    let in_cycle = |block: Block| after[block] && before[block];
    let is_entry =
        |&b: &Block| in_cycle(b) && !flow.cfg.preds[b].iter().all(|&pred| in_cycle(pred));
    flow.cfg.order.iter().copied().filter(is_entry).collect()
}

/// Leads groups of edges, each with one target, through one new block that tells them apart.
pub fn dispatch(func: &mut Function, groups: &[Vec<EdgeId>]) {
    let targets: Vec<Block> = groups.iter().map(|edges| edges[0].get(func).to).collect();
    let header = func.new_block();
    let selector = func.new_param(header, Type::I32);
    let mut onward = Vec::new();
    for &to in &targets {
        let params = func.blocks[to].params.clone();
        let args = params.into_iter().map(|param| func.new_param(header, func.ty(param))).collect();
        onward.push(Edge { to, args });
    }
    let params = func.blocks[header].params.clone();
    let zeros: Args = params.into_iter().map(|param| func.constant(func.ty(param), 0)).collect();
    let mut start = 1;
    for (number, (edges, &to)) in (0..).zip(groups.iter().zip(&targets)) {
        let end = start + func.blocks[to].params.len();
        for edge in edges {
            let mut args = zeros.clone();
            args[0] = func.constant(Type::I32, number);
            args[start..end].copy_from_slice(&edge.get(func).args);
            *edge.get_mut(func) = Edge { to: header, args };
        }
        start = end;
    }

    let mut builder = Builder { loc: func.blocks[targets[0]].loc, func, block: header };
    let Some(last) = onward.pop() else { return };
    for (number, edge) in (0..).zip(onward) {
        let (meant, next) = (builder.cmp_imm(Cmp::Eq, selector, number), builder.func.new_block());
        builder.branch(meant, edge, next);
        builder.block = next;
    }
    builder.jump(last.to, &last.args);
}
