//! Unrolls loops whose trips can be counted, completely or not at all.
//!
//! The budget depends on the gain. Above all, a private array whose every index becomes constant
//! moves into registers. Trips are peeled off the front and folding removes the loop that is left,
//! so a wrong count could cost time but never change a result.

use weftcl_ir::cfg::{Flow, LoopId};
use weftcl_ir::{BinOp, Function, Op, Slot, Space, Table, Terminator, Type, Value};

use crate::alias::{Aliasing, Root};
use crate::calls::Effects;
use crate::context::Context;
use crate::copy::Copier;
use crate::edit::size;
use crate::loops::{canonicalize_loops, exits, preheader};
use crate::trips::{Simulation, Trips};

/// The most trips, and the largest size once unrolled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Budget(usize, usize);

/// The body runs once at most.
const NO_GROWTH: Budget = Budget(1, usize::MAX);
const PLAIN: Budget = Budget(32, 512);
/// Loads from a constant table become constants.
const TABLE: Budget = Budget(64, 2048);
/// A private array may move into registers, or the author asked.
const GENEROUS: Budget = Budget(256, 12_000);

/// Each copy of a barrier starts a region that is compiled apart, so only a small body that halves
/// or doubles its counter is worth it: the steps of a reduction or a scan.
const BARRIER_TRIPS: usize = 12;
const BARRIER_BODY: usize = 60;

/// With no other gain, a loop that data may end early is unrolled up to this many trips.
const FEW_TRIPS: usize = 4;

/// Nor is a longer one unrolled into more branches than this.
const MAX_BRANCHES: usize = 27;

/// Unrolling does not take a function beyond this size.
const MAX_SIZE: usize = 60_000;

/// A larger array would live in spill slots anyway.
const MAX_ARRAY_BYTES: u64 = 1024;

/// Unrolls the innermost loops that qualify, and says whether there were any. Leaves loops in
/// canonical form.
pub fn unroll(func: &mut Function, cx: Context) -> bool {
    canonicalize_loops(func);
    let flow = Flow::new(func);
    if flow.loops.loops.is_empty() {
        return false;
    }
    let survey = Survey::new(func, cx, &flow);
    let mut simulation = Simulation::new(func, &flow, cx.known);
    let mut room = MAX_SIZE.saturating_sub(size(func));
    let mut waits = Table::filled(flow.loops.loops.len(), false);
    let mut chosen = Vec::new();
    for id in flow.loops.loops.keys().rev() {
        if !waits[id]
            && let Some(budget) = survey.budget(id)
            && let Some(trips) = simulation.run(id, budget.0, budget.1.min(room))
            && (func.blocks[flow.loops.loops[id].header].unroll.is_some()
                || is_welcome(&trips, budget))
        {
            room -= trips.size;
            flow.loops.around(flow.loops.loops[id].header).for_each(|outer| waits[outer] = true);
            chosen.push((id, trips.entries));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let source = func.clone();
    let mut copier = Copier::within(&source, cx);
    chosen.into_iter().for_each(|(id, entries)| peel(func, &mut copier, &flow, id, entries));
    true
}

/// Whether a loop that the author did not ask about leaves code straight enough to gain anything.
fn is_welcome(trips: &Trips, budget: Budget) -> bool {
    let ends_clearly = trips.exact || budget != PLAIN;
    trips.entries <= FEW_TRIPS + 1 || (ends_clearly && trips.branches <= MAX_BRANCHES)
}

/// Copies a loop's first trips in front of it. After the last trip nothing leads to the loop.
fn peel(func: &mut Function, copier: &mut Copier, flow: &Flow, id: LoopId, count: usize) {
    let body = &flow.loops.loops[id];
    let mut end = preheader(flow, id);
    for _ in 0..count {
        let args = func.blocks[end].term.edges()[0].args.clone();
        let pairs = copier.copy(func, (body.header, &args), end, |b| flow.loops.contains(id, b));
        let Some(latch) = pairs.iter().find(|pair| pair.0 == body.latches[0]) else { return };
        end = latch.1;
    }
}

/// Decides what unrolling a loop is worth.
struct Survey<'a> {
    func: &'a Function,
    cx: Context<'a>,
    flow: &'a Flow,
    aliasing: Aliasing,
    /// The values that no unrolling makes constant. An object's address counts as constant.
    dynamic: Table<Value, bool>,
    /// The slots that no unrolling moves into registers.
    pinned: Table<Slot, bool>,
}

impl<'a> Survey<'a> {
    fn new(func: &'a Function, cx: Context<'a>, flow: &'a Flow) -> Self {
        let aliasing = Aliasing::new(func, cx.known);
        let pinned =
            func.slots.iter().map(|(id, slot)| aliasing.escapes(id) || slot.size > MAX_ARRAY_BYTES);
        let (pinned, dynamic) = (pinned.collect(), Table::filled(func.values.len(), false));
        let mut this = Self { func, cx, flow, aliasing, dynamic, pinned };
        func.blocks[Function::ENTRY].params.iter().for_each(|&param| this.dynamic[param] = true);
        while this.spread_dynamic() {}
        for inst in flow.cfg.insts(func) {
            if let Some(Root::Slot(slot)) = this.aliasing.place(inst).map(|place| place.root) {
                this.pinned[slot] |= this.dynamic[func.args(inst)[0]];
            }
        }
        this
    }

    /// One pass over the function. Says whether another is needed.
    fn spread_dynamic(&mut self) -> bool {
        let (func, flow) = (self.func, self.flow);
        let mut again = false;
        for &block in &flow.cfg.order {
            for &inst in &func.blocks[block].insts {
                let mut args = func.args(inst).iter().map(|&arg| self.dynamic[arg]);
                self.dynamic[inst] = match func.op(inst) {
                    Op::Binary(BinOp::And | BinOp::Or) if func.ty(inst) == Type::I1 => {
                        args.all(|is| is)
                    }
                    Op::Query(..) => true,
                    // An array of indices may be promoted first.
                    Op::Load(access)
                        if matches!(access.space, Space::Constant | Space::Private) =>
                    {
                        args.any(|is| is)
                    }
                    op => !op.is_pure() || args.any(|is| is),
                };
            }
            for edge in func.blocks[block].term.edges() {
                let goes_back = flow.cfg.position(edge.to) <= flow.cfg.position(block);
                let endless =
                    goes_back && flow.loops.headed_by(edge.to).is_none_or(|id| self.is_open(id));
                for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    if (endless || self.dynamic[arg])
                        && !std::mem::replace(&mut self.dynamic[param], true)
                    {
                        again |= goes_back;
                    }
                }
            }
        }
        again
    }

    /// Whether every way out of a loop depends on data.
    fn is_open(&self, id: LoopId) -> bool {
        exits(self.func, self.flow, id).all(|edge| match self.func.blocks[edge.from].term {
            Terminator::Branch(condition, _) => self.dynamic[condition],
            _ => true,
        })
    }

    /// Whether a loop is small, and scales one of its parameters on each trip.
    fn is_small_tree(&self, id: LoopId) -> bool {
        use BinOp::*;
        let (func, body) = (self.func, &self.flow.loops.loops[id]);
        let size: usize = body.blocks.iter().map(|&block| func.blocks[block].insts.len()).sum();
        let next = &func.blocks[body.latches[0]].term.edges()[0].args;
        let scales = |(&param, &next): (&Value, &Value)| {
            matches!(func.op(next), Op::Binary(Shl | LShr | AShr | Mul | SDiv | UDiv))
                && func.args(next)[0] == param
        };
        size <= BARRIER_BODY && func.blocks[body.header].params.iter().zip(next).any(scales)
    }

    fn budget(&self, id: LoopId) -> Option<Budget> {
        let (func, Flow { loops, dominators, .. }) = (self.func, self.flow);
        let body = &loops.loops[id];
        let hint = func.blocks[body.header].unroll;

        let nests = body.blocks.iter().any(|&block| loops.innermost[block] != Some(id));
        let mut waits = false;
        let mut budget = if nests { NO_GROWTH } else { PLAIN };
        let mut varies: rustc_hash::FxHashSet<Value> =
            func.blocks[body.header].params.iter().copied().collect();
        for &block in &body.blocks {
            // Work-items that pass a barrier on different trips must still meet at one instruction.
            let every_trip =
                loops.innermost[block] == Some(id) && dominators.dominates(block, body.latches[0]);
            for &inst in &func.blocks[block].insts {
                if self.cx.effects(func.op(inst)) == Effects::Waits {
                    waits = every_trip.then_some(true)?;
                }
                if func.args(inst).iter().any(|arg| varies.contains(arg)) {
                    varies.insert(inst);
                }
                if let Some(place) = self.aliasing.place(inst)
                    && varies.contains(&place.base)
                    && !self.dynamic[place.base]
                {
                    budget = budget.max(match place.root {
                        Root::Slot(slot) if !self.pinned[slot] => GENEROUS,
                        Root::Global(_) if place.space == Space::Constant && !nests => TABLE,
                        _ => NO_GROWTH,
                    });
                }
            }
            for edge in func.blocks[block].term.edges() {
                for (arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                    varies.extend(varies.contains(arg).then_some(param));
                }
            }
        }
        Some(match hint {
            Some(1) => NO_GROWTH,
            _ if waits && !nests && self.is_small_tree(id) => Budget(BARRIER_TRIPS, usize::MAX),
            _ if waits => NO_GROWTH,
            // Only ranges can end such a loop, and indices stay open.
            _ if self.is_open(id) => budget.min(PLAIN),
            Some(count) => budget.max(Budget((count as usize).min(GENEROUS.0), GENEROUS.1)),
            None => budget,
        })
    }
}
