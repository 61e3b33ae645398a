//! Folding, value numbering and the removal of branches whose outcome is known, in one walk.
//!
//! The walk follows the dominator tree and rebuilds each block through a [`Folder`], which rewrites
//! every instruction into its simplest form and reuses an equal one that dominates it. [`Facts`]
//! follows along with the range of every integer and what the branches above have settled. Blocks
//! that only dead edges lead to are skipped, so a constant runs through any number of branches.
//!
//! Every rewrite keeps the exact bits, NaN payloads aside.

mod arithmetic;
mod casts;
mod choices;
mod facts;
mod floats;
mod folder;
mod induction;
mod widened;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weftcl_ir::cfg::{Cfg, Dominators};
use weftcl_ir::{Args, BinOp, Block, Cast, FuncId, Function, Op, Table, Terminator, Type, Value};

use self::facts::Facts;
pub use self::facts::{GREATER, LESS, Relation, consequences};
use self::folder::Folder;
use crate::calls::Effects;
use crate::context::Context;
use crate::edit::{EdgeId, Replacements, Step, incoming, outgoing, walk};
use crate::range::Range;
use crate::sweep::sweep;
use crate::tidy::tidy;

/// Walks up to `rounds` times: a branch or a parameter that one walk removes may help the next.
pub fn simplify(func: &mut Function, cx: Context, rounds: usize) {
    tidy(func);
    for _ in 0..rounds {
        let folded_branch = fold(func, cx);
        sweep(func, cx);
        if !tidy(func) && !folded_branch {
            break;
        }
    }
}

fn fold(func: &mut Function, cx: Context) -> bool {
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(&cfg);
    let mut pass = Pass {
        cfg: &cfg,
        replacements: Replacements::new(func),
        in_address: find_address_arithmetic(func, &cfg),
        states: Table::filled(func.blocks.len(), State::Ahead),
        arriving: Table::filled(func.blocks.len(), Vec::new()),
        calls: FxHashMap::default(),
        folded_branch: false,
        folder: Folder::new(func, cx, &dominators),
    };
    for step in walk(&dominators) {
        match step {
            Step::Enter(block) => {
                pass.folder.facts.open_scope();
                pass.visit(block);
            }
            Step::Leave => pass.folder.facts.close_scope(),
        }
    }
    pass.folded_branch
}

/// The integer arithmetic that offsets are made of. There it pays to move constants outwards,
/// because neighbouring accesses then share all but a displacement.
fn find_address_arithmetic(func: &Function, cfg: &Cfg) -> Table<Value, bool> {
    let mut marks = Table::filled(func.values.len(), false);
    for data in cfg.order.iter().rev().map(|&block| &func.blocks[block]) {
        // LLVM merges the stores of two branches, and a parameter chooses between their indices.
        for edge in data.term.edges() {
            for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                marks[arg] |= marks[param] && func.ty(param) == Type::I64;
            }
        }
        for &inst in data.insts.iter().rev() {
            let spreads = match func.op(inst) {
                Op::Binary(BinOp::PtrAdd) => true,
                Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl) => marks[inst],
                Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) => marks[inst],
                _ => false,
            };
            if spreads {
                func.args(inst).iter().for_each(|&arg| marks[arg] = true);
            }
        }
    }
    marks
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ahead,
    Live,
    Dead,
}

struct Pass<'a> {
    folder: Folder<'a>,
    cfg: &'a Cfg,
    replacements: Replacements,
    in_address: Table<Value, bool>,
    states: Table<Block, State>,
    /// The ranges of each block's parameters, over the live edges seen so far.
    arriving: Table<Block, Vec<Range>>,
    /// The calls without effects, with their block and their `Result` instructions.
    calls: FxHashMap<(FuncId, Args), (Block, Args)>,
    folded_branch: bool,
}

impl Pass<'_> {
    fn visit(&mut self, block: Block) {
        self.folder.block = block;
        if block != Function::ENTRY && !self.enter(block) {
            self.states[block] = State::Dead;
            return;
        }
        self.states[block] = State::Live;
        let insts = std::mem::take(&mut self.folder.func.blocks[block].insts);
        self.folder.func.blocks[block].insts.reserve(insts.len());
        let mut rest = insts.as_slice();
        while let [inst, later @ ..] = rest {
            for index in 0..self.folder.func.args(*inst).len() {
                let arg = self.operand(self.folder.func.args(*inst)[index]);
                self.folder.func.values[*inst].args[index] = arg;
            }
            rest = later;
            if let Some(results) = self.merge_call(*inst, later) {
                rest = &later[results..];
                continue;
            }
            let value = self.folder.fold(*inst, self.in_address[*inst]);
            if value != *inst {
                self.replacements.set(*inst, value);
            }
        }
        self.leave(block);
    }

    fn operand(&mut self, value: Value) -> Value {
        self.folder.settled(self.replacements.get(value))
    }

    /// Learns from the edges that lead to a block, and says whether it can be reached.
    fn enter(&mut self, block: Block) -> bool {
        let (func, dominators) = (&*self.folder.func, self.folder.dominators);
        if self.states[dominators.parent[block]] == State::Dead {
            return false;
        }
        let (mut live, mut back) = (SmallVec::<[EdgeId; 4]>::new(), SmallVec::<[EdgeId; 2]>::new());
        for edge in incoming(func, self.cfg, block) {
            match self.states[edge.from] {
                State::Live => live.push(edge),
                State::Ahead if dominators.dominates(block, edge.from) => back.push(edge),
                State::Ahead => return true,
                State::Dead => {}
            }
        }
        let Some(&first) = live.first() else { return false };
        let facts = &mut self.folder.facts;
        if let (Terminator::Branch(condition, _), 1) = (&func.blocks[first.from].term, live.len()) {
            facts.assume(func, *condition, first.index == 0);
        }
        for (index, &param) in func.blocks[block].params.iter().enumerate() {
            let passes = |edge: &EdgeId, value| edge.get(func).args[index] == value;
            let (arg, start) = (first.get(func).args[index], self.arriving[block][index]);
            if live.iter().all(|e| passes(e, arg)) && back.iter().all(|e| passes(e, param)) {
                self.replacements.set(param, arg);
            } else if back.is_empty() {
                facts.define(param, start);
            } else {
                let replacements = &self.replacements;
                let header = induction::Header {
                    func,
                    cfg: self.cfg,
                    dominators,
                    facts,
                    replacements,
                    block,
                };
                let range = header.range(index, start, &back);
                facts.define(param, range);
            }
        }
        true
    }

    /// Replaces a call by an equal one without effects, and counts its `Result` instructions.
    fn merge_call(&mut self, call: Value, later: &[Value]) -> Option<usize> {
        let (func, block) = (&*self.folder.func, self.folder.block);
        let op @ Op::Call(callee) = func.op(call) else { return None };
        if self.folder.cx.effects(op) != Effects::None {
            return None;
        }
        let is_result = |inst: &Value| matches!(func.op(*inst), Op::Result(_));
        let results: Args = later.iter().copied().take_while(is_result).collect();
        let key = (callee, func.values[call].args.clone());
        let earlier =
            self.calls.get(&key).filter(|each| self.folder.dominators.dominates(each.0, block));
        let matched = earlier.and_then(|(_, named)| {
            let twin = |&result| named.iter().copied().find(|&n| func.op(n) == func.op(result));
            results.iter().map(twin).collect::<Option<Args>>()
        });
        let Some(matched) = matched else {
            self.calls.insert(key, (block, results));
            return None;
        };
        results.iter().zip(matched).for_each(|(&old, new)| self.replacements.set(old, new));
        Some(results.len())
    }

    fn leave(&mut self, block: Block) {
        let mut term = std::mem::take(&mut self.folder.func.blocks[block].term);
        term.map_uses(|value| self.replacements.get(value));
        if let Terminator::Branch(condition, edges) = &mut term {
            *condition = self.folder.settled(*condition);
            if let Some(opposite) = self.folder.negated(*condition) {
                *condition = opposite;
                edges.swap(0, 1);
            }
            if let Some(truth) = self.folder.func.as_const(*condition) {
                term = Terminator::Jump(edges[usize::from(truth == 0)].clone());
                self.folded_branch = true;
            }
        }
        self.folder.func.blocks[block].term = term;
        let (func, facts): (&Function, &Facts) = (self.folder.func, &self.folder.facts);
        for edge in outgoing(func, block).map(|edge| edge.get(func)) {
            let ranges = edge.args.iter().map(|&arg| facts.range(func, arg));
            let arriving = &mut self.arriving[edge.to];
            if arriving.is_empty() {
                arriving.extend(ranges);
            } else {
                arriving.iter_mut().zip(ranges).for_each(|(all, one)| *all = all.union(one));
            }
        }
    }
}
