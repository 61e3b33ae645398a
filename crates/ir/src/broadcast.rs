//! Supplies a barrier that programs written for a GPU often leave out.
//!
//! One work-item puts a word in local memory, all meet at a barrier and read it, and later the first
//! replaces it, with no barrier in between. That is a race, which a GPU all but never loses, since its
//! warps leave a barrier together. On the CPU the first work-item gets to its store before the
//! others have loaded.
//!
//! The new barrier follows the loads, and no branch lies between it and the program's own. So the
//! same work-items reach both, and a program without the race gives the same results.

use rustc_hash::FxHashSet;

use crate::cfg::Cfg;
use crate::{BinOp, Block, Builder, FuncId, Function, Module, Op, Space, Type, Value};

/// A place that is the same for the whole work-group: a variable or a parameter, and an offset.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word {
    base: (Op, Option<Value>),
    offset: u64,
}

impl Module {
    /// Keeps a word that a whole work-group reads after a barrier from being replaced too soon.
    pub fn protect_broadcasts(&mut self, kernel: FuncId) {
        for id in self.functions_of(kernel) {
            if self.functions[id].is_defined() {
                protect(&mut self.functions[id]);
            }
        }
    }
}

fn protect(func: &mut Function) {
    let cfg = Cfg::new(func);
    let is_boundary = |op| matches!(op, Op::Barrier | Op::Call(_) | Op::CallIndirect);
    // The blocks that all who have passed a barrier leave by one edge.
    let mut leading = FxHashSet::default();
    let mut places = Vec::new();
    // The first round finds the barriers at the ends of loops.
    for is_last_round in [false, true] {
        for &block in &cfg.order {
            let (insts, preds) = (&func.blocks[block].insts, &cfg.preds[block]);
            let boundary = insts.iter().rposition(|&inst| is_boundary(func.op(inst)));
            let follows_barrier = match boundary {
                Some(at) => func.op(insts[at]) == Op::Barrier,
                None => !preds.is_empty() && preds.iter().all(|pred| leading.contains(pred)),
            };
            if follows_barrier && func.successors(block).count() == 1 {
                leading.insert(block);
            }
            if follows_barrier && is_last_round {
                let load = last_racing_load(func, block, boundary.unwrap_or(0));
                places.extend(load.map(|at| (block, at)));
            }
        }
    }
    for (block, at) in places {
        let loc = func.values[func.blocks[block].insts[at]].loc;
        let rest = func.blocks[block].insts.split_off(at + 1);
        Builder { func, block, loc }.inst(Op::Barrier, Type::Void, &[]);
        func.blocks[block].insts.extend(rest);
    }
}

/// The position, from `start` on, of the last load of a word that a later block may replace.
fn last_racing_load(func: &Function, block: Block, start: usize) -> Option<usize> {
    let insts = func.blocks[block].insts.iter().enumerate().skip(start);
    let loads = insts.filter(|&(_, &inst)| matches!(func.op(inst), Op::Load(_)));
    let loads: Vec<_> = loads.filter_map(|(at, &inst)| Some((at, word(func, inst)?))).collect();
    let stored = (!loads.is_empty()).then(|| stored_before_a_barrier(func, block))?;
    loads.iter().rfind(|(_, word)| stored.contains(word)).map(|load| load.0)
}

fn stored_before_a_barrier(func: &Function, after: Block) -> FxHashSet<Word> {
    let (mut stored, mut seen) = (FxHashSet::default(), FxHashSet::default());
    let mut pending: Vec<_> = func.successors(after).collect();
    'blocks: while let Some(block) = pending.pop() {
        if !seen.insert(block) {
            continue;
        }
        for &inst in &func.blocks[block].insts {
            match func.op(inst) {
                Op::Barrier => continue 'blocks,
                Op::Store(_) => stored.extend(word(func, inst)),
                _ => {}
            }
        }
        pending.extend(func.successors(block));
    }
    stored
}

/// The word of local memory that a load or a store reaches, if its address is that plain.
fn word(func: &Function, access: Value) -> Option<Word> {
    let (Op::Load(how) | Op::Store(how)) = func.op(access) else { return None };
    let (mut address, mut offset) = (func.args(access)[0], 0_u64);
    while let (Op::Binary(BinOp::PtrAdd), &[base, step]) = (func.op(address), func.args(address)) {
        (address, offset) = (base, offset.wrapping_add(func.as_const(step)?));
    }
    let is_argument =
        func.kernel.is_some() && func.blocks[Function::ENTRY].params.contains(&address);
    let is_common = is_argument || matches!(func.op(address), Op::GlobalAddr(_));
    let base = (func.op(address), is_argument.then_some(address));
    (how.space == Space::Local && is_common).then_some(Word { base, offset })
}
