//! Sends an edge straight to the side of a branch that its constant arguments decide.
//!
//! `&&` with effects and an inlined `return false` both leave a block that gathers a truth value
//! only to branch on it. Each deciding edge gets its own copy of that block. Only small pure blocks
//! are copied, so no barrier is; and never a loop's header, so the graph stays reducible.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use weftcl_ir::cfg::Cfg;
use weftcl_ir::{Block, Edge, Function, Terminator, Value};

use crate::copy::evaluate;
use crate::edit::{incoming, is_cycle_head};
use crate::ssa::{Redefinition, repair_ssa};

const MAX_INSTS: usize = 6;

/// Says whether it changed anything.
pub fn thread(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let mut copies: BTreeMap<Value, Vec<(Block, Value)>> = BTreeMap::new();
    for &block in &cfg.order[1..] {
        let data = &func.blocks[block];
        let small =
            data.insts.len() <= MAX_INSTS && data.insts.iter().all(|&i| func.op(i).is_pure());
        if data.params.is_empty() || !small || is_cycle_head(&cfg, block) {
            continue;
        }
        let mut sides = [None; 2];
        for edge in incoming(func, &cfg, block).collect::<Vec<_>>() {
            if let Some(side) = decide(func, edge.get(func)) {
                let copy =
                    *sides[side].get_or_insert_with(|| duplicate(func, block, side, &mut copies));
                edge.get_mut(func).to = copy;
            }
        }
    }
    let each = |(value, others)| Redefinition { value, others };
    let redefinitions: Vec<_> = copies.into_iter().map(each).collect();
    repair_ssa(func, &redefinitions);
    !redefinitions.is_empty()
}

/// The side that the target's branch takes after this edge.
fn decide(func: &Function, edge: &Edge) -> Option<usize> {
    let data = &func.blocks[edge.to];
    let Terminator::Branch(condition, _) = data.term else { return None };
    let constants = data.params.iter().zip(&edge.args);
    let mut known: FxHashMap<Value, u64> =
        constants.filter_map(|(&param, &arg)| Some((param, func.as_const(arg)?))).collect();
    for &inst in &data.insts {
        let bits = evaluate(func, inst, |arg| func.as_const(arg).or(known.get(&arg).copied()));
        known.extend(bits.map(|bits| (inst, bits)));
    }
    known.get(&condition).map(|&truth| usize::from(truth == 0))
}

/// A copy of a block that jumps to one side. It still uses the original's values.
fn duplicate(
    func: &mut Function,
    block: Block,
    side: usize,
    copies: &mut BTreeMap<Value, Vec<(Block, Value)>>,
) -> Block {
    let (copy, mut data) = (func.new_block(), func.blocks[block].clone());
    for value in data.params.iter_mut().chain(&mut data.insts) {
        let twin = func.values.push(func.values[*value].clone());
        copies.entry(std::mem::replace(value, twin)).or_default().push((copy, twin));
    }
    data.term = Terminator::Jump(data.term.edges()[side].clone());
    func.blocks[copy] = data;
    copy
}
