//! Names the lanes that each sub-group operation must wait for.
//!
//! The driver brings a warp together again where its paths join, but not after a loop that may be
//! waiting for a lock: the lane that holds it has to go on alone. So where there can be such a loop,
//! the active lanes are noted at the first point from which all of them are bound to reach an
//! operation, and it waits for those. They must be together at that point, so the branches that lead
//! there wait in the same way.

use weftcl_ir::cfg::Flow;
use weftcl_ir::{
    Block, Builder, Function, Module, Op, RelocTarget, SubGroupOp, Table, Type, Value,
};

use crate::kernel::ops;

/// Whether an instruction is a sub-group operation for whichever lanes are active.
fn is_open(func: &Function, inst: Value) -> bool {
    matches!(func.op(inst), Op::SubGroup(op) if op != SubGroupOp::Meet && func.args(inst).len() == op.operands())
}

pub fn name_members(module: &mut Module) {
    let polls =
        |op| matches!(op, Op::Atomic(_)) || matches!(op, Op::Load(access) if access.volatile);
    if !ops(module).any(polls) || !ops(module).any(|op| matches!(op, Op::SubGroup(_))) {
        return;
    }
    let has_open = |target| {
        let RelocTarget::Function(id) = target else { return false };
        let func = &module.functions[id];
        func.blocks.values().flat_map(|block| &block.insts).any(|&inst| is_open(func, inst))
    };
    let reaches = |id| module.reachable([RelocTarget::Function(id)]).into_iter().any(has_open);
    let convergent: Table<_, bool> = module.functions.keys().map(reaches).collect();
    for id in module.functions.keys().filter(|&id| convergent[id]) {
        let func = &mut module.functions[id];
        let (flow, count) = (Flow::new(func), func.blocks.len());
        let mut lanes =
            Lanes { flow: &flow, noted: Table::filled(count, None), unsettled: Vec::new() };
        for &block in &flow.cfg.order {
            let own = |inst: &Value| lanes.noted[block] != Some(*inst);
            for inst in Vec::from_iter(func.blocks[block].insts.iter().copied().filter(own)) {
                if is_open(func, inst) {
                    let members = lanes.of(func, block);
                    func.values[inst].args.push(members);
                } else if matches!(func.op(inst), Op::Call(callee) if convergent[callee]) {
                    lanes.wait(func, block, Some(inst));
                }
            }
        }
        let mut waits = Table::filled(count, false);
        while let Some(block) = lanes.unsettled.pop() {
            if !std::mem::replace(&mut waits[block], true) {
                lanes.wait(func, block, None);
            }
        }
    }
}

struct Lanes<'a> {
    flow: &'a Flow,
    /// The lanes that were active at the start of a block.
    noted: Table<Block, Option<Value>>,
    /// The blocks at whose end lanes must be together.
    unsettled: Vec<Block>,
}

impl Lanes<'_> {
    /// The lanes that run a block.
    fn of(&mut self, func: &mut Function, block: Block) -> Value {
        let Flow { cfg, dominators, loops } = self.flow;
        let above = |&each: &Block| (each != Function::ENTRY).then(|| dominators.parent[each]);
        let within =
            |&each: &Block| loops.innermost[block].is_none_or(|id| loops.contains(id, each));
        let earlier = std::iter::successors(Some(block), above).take_while(within);
        let level = earlier.filter(|&each| loops.innermost[each] == loops.innermost[block]);
        let first =
            level.take_while(|&each| self.is_bound(func, each, block)).last().unwrap_or(block);
        *self.noted[first].get_or_insert_with(|| {
            self.unsettled.extend(&cfg.preds[first]);
            let (always, loc) = (func.constant(Type::I1, 1), func.blocks[first].loc);
            let active =
                func.new_value(Op::SubGroup(SubGroupOp::Ballot), Type::I32, &[always], loc);
            func.blocks[first].insts.insert(0, active);
            active
        })
    }

    /// Whether every lane at `from` reaches `to`, in the same turn of the loop around both.
    fn is_bound(&self, func: &Function, from: Block, to: Block) -> bool {
        let loops = &self.flow.loops;
        let header = loops.innermost[to].map(|id| loops.loops[id].header);
        let (mut seen, mut work) = (Table::filled(func.blocks.len(), false), vec![from]);
        while let Some(block) = work.pop() {
            if block == to || std::mem::replace(&mut seen[block], true) {
                continue;
            }
            let leaves = |next| {
                next == from
                    || Some(next) == header
                    || loops.innermost[to].is_some_and(|id| !loops.contains(id, next))
            };
            if func.successors(block).next().is_none() || func.successors(block).any(leaves) {
                return false;
            }
            work.extend(func.successors(block));
        }
        true
    }

    /// Makes the lanes of a block wait for each other before an instruction, or else at its end.
    fn wait(&mut self, func: &mut Function, block: Block, before: Option<Value>) {
        let members = self.of(func, block);
        Builder::at(func, block).inst(Op::SubGroup(SubGroupOp::Barrier), Type::Void, &[members]);
        let insts = &mut func.blocks[block].insts;
        if let Some(at) = insts.iter().position(|&inst| Some(inst) == before) {
            insts[at..].rotate_right(1);
        }
    }
}
