//! Replaces branches around a few pure instructions by selections and logic.
//!
//! Two shapes are taken: arms that meet again at once, as `?:` leaves them, and a second test that
//! shares a target with the first, as `&&` and `||` leave it. Inner shapes go first.

use weftcl_ir::cfg::Flow;
use weftcl_ir::{BinOp, Block, Builder, Edge, Function, Table, Terminator, Value};

use crate::edit::is_cycle_head;

/// The most that an arm may cost, now that it runs on every path.
pub const MAX_ARM_COST: usize = 8;

/// The most selections that replace one branch.
const MAX_SELECTIONS: usize = 8;

/// Takes arms up to `max_cost`, and says whether there were any. Needs a tidy graph.
pub fn flatten(func: &mut Function, max_cost: usize) -> bool {
    let flow = Flow::new(func);
    let preds = flow.cfg.preds.values().map(|preds| preds.len()).collect();
    let mut pass =
        Flatten { builder: Builder::at(func, Function::ENTRY), flow: &flow, preds, max_cost };
    let mut any = false;
    for &block in flow.cfg.order.iter().rev() {
        pass.builder.block = block;
        pass.builder.loc = pass.builder.func.blocks[block].loc;
        while let Terminator::Branch(condition, edges) =
            pass.builder.func.blocks[block].term.clone()
            && (pass.join_arms(condition, &edges) || pass.join_tests(condition, &edges))
        {
            any = true;
        }
    }
    any
}

fn cost(func: &Function, inst: Value) -> usize {
    if func.op(inst).is_cheap() { 1 } else { MAX_ARM_COST + 1 }
}

struct Flatten<'a> {
    builder: Builder<'a>,
    flow: &'a Flow,
    preds: Table<Block, usize>,
    max_cost: usize,
}

impl Flatten<'_> {
    /// The terminator at the end of an edge, if what comes before it may run in the current block.
    fn arm(&self, edge: &Edge) -> Option<Terminator> {
        let (func, loops) = (&*self.builder.func, &self.flow.loops.innermost);
        let data = &func.blocks[edge.to];
        let own = self.preds[edge.to] == 1 && !is_cycle_head(&self.flow.cfg, edge.to);
        let cheap =
            || data.insts.iter().map(|&inst| cost(func, inst)).sum::<usize>() <= self.max_cost;
        let level = loops[edge.to] == loops[self.builder.block];
        (own && level && data.params.is_empty() && cheap()).then(|| data.term.clone())
    }

    fn absorb(&mut self, arm: Block) {
        let insts = std::mem::take(&mut self.builder.func.blocks[arm]).insts;
        self.builder.func.blocks[self.builder.block].insts.extend(insts);
    }

    fn can_merge(a: &Edge, b: &Edge, limit: usize) -> bool {
        a.to == b.to && a.args.iter().zip(&b.args).filter(|(a, b)| a != b).count() <= limit
    }

    /// One edge for two with the same target.
    fn merge(&mut self, condition: Value, then: &Edge, other: &Edge) -> Edge {
        self.preds[then.to] -= 1;
        let choose = |(&a, &b)| if a == b { a } else { self.builder.select(condition, a, b) };
        Edge { to: then.to, args: then.args.iter().zip(&other.args).map(choose).collect() }
    }

    fn join_arms(&mut self, condition: Value, edges: &[Edge; 2]) -> bool {
        let ends = edges.each_ref().map(|edge| match self.arm(edge) {
            Some(Terminator::Jump(onward)) => (Some(edge.to), onward),
            _ => (None, edge.clone()),
        });
        if !Self::can_merge(&ends[0].1, &ends[1].1, MAX_SELECTIONS) {
            return false;
        }
        ends.iter().filter_map(|end| end.0).for_each(|arm| self.absorb(arm));
        let edge = self.merge(condition, &ends[0].1, &ends[1].1);
        self.builder.terminate(Terminator::Jump(edge));
        true
    }

    fn join_tests(&mut self, first: Value, edges: &[Edge; 2]) -> bool {
        for (inner, direct) in [(0, 1), (1, 0)] {
            let Some(Terminator::Branch(second, onward)) = self.arm(&edges[inner]) else {
                continue;
            };
            let shares = |&index: &usize| Self::can_merge(&edges[direct], &onward[index], 2);
            let Some(shared) = (0..2).find(shares) else { continue };
            self.absorb(edges[inner].to);
            let mut sides = [&edges[direct], &onward[shared]];
            sides.rotate_left(direct);
            let merged = self.merge(first, sides[0], sides[1]);
            // The shared target keeps the side that the first test had it on.
            let second = if shared == direct { second } else { self.builder.not(second) };
            let op = if direct == 0 { BinOp::Or } else { BinOp::And };
            let condition = self.builder.binary(op, first, second);
            let mut edges = [merged, onward[1 - shared].clone()];
            edges.rotate_left(direct);
            self.builder.terminate(Terminator::Branch(condition, edges));
            return true;
        }
        false
    }
}
