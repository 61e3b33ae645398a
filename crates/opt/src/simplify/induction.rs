//! Ranges for the parameters of a loop's header, which the walk meets before their next values.

use weftcl_ir::cfg::{Cfg, Dominators};
use weftcl_ir::{BinOp, Block, Function, Op, Terminator, Value};

use super::facts::{Facts, Relation, consequences};
use crate::edit::{EdgeId, Replacements};
use crate::range::{Range, above};

/// Besides the header, so many blocks at a loop's end are searched for its test.
const LAST_BLOCKS: usize = 2;

pub struct Header<'a> {
    pub func: &'a Function,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub facts: &'a Facts,
    pub replacements: &'a Replacements,
    pub block: Block,
}

impl Header<'_> {
    /// The range of a parameter that starts within `start` and goes round by the edges `back`.
    pub fn range(&self, index: usize, start: Range, back: &[EdgeId]) -> Range {
        let mut range = start;
        // Each edge may go on from where another has left the parameter. That settles, since bounds
        // only widen, and only to those of the loop's constants and tests.
        loop {
            let ends = back.iter().map(|&edge| self.range_along(index, range, edge));
            let wider = ends.fold(range, Range::union);
            if wider == range || back.len() == 1 {
                return wider;
            }
            range = wider;
        }
    }

    /// Where any number of trips by one edge may take a parameter from `start`. That is known for
    /// one that halves, and for one that steps towards the bound that the loop tests.
    fn range_along(&self, index: usize, start: Range, back: EdgeId) -> Range {
        let func = self.func;
        let (param, next) = (func.blocks[self.block].params[index], back.get(func).args[index]);
        let (ty, full) = (func.ty(param), Range::full(func.ty(param)));
        let (op, step) = match (func.op(next), func.args(next)) {
            _ if next == param => return start,
            (Op::Const(bits), _) => return Range::exactly(ty, bits),
            (Op::Binary(op), &[a, b]) if a == param => (op, self.outside(b)),
            (Op::Binary(BinOp::Add), &[a, b]) if b == param => (BinOp::Add, self.outside(a)),
            _ => return full,
        };
        match op {
            BinOp::LShr | BinOp::AShr | BinOp::UDiv if start.lo >= 0 => {
                Range::between(ty, 0, start.hi)
            }
            BinOp::SDiv if start.lo >= 0 && step.lo >= 0 => Range::between(ty, 0, start.hi),
            BinOp::Add => {
                let tested = self.tested(param, back);
                let (lo, hi) = (tested.lo.checked_add(step.lo), tested.hi.checked_add(step.hi));
                // A test of the next value serves too, if no step from below its bound wraps.
                let highest = self.tested(next, back).hi.max(start.hi);
                let holds = highest.checked_add(step.hi).is_some_and(|end| end <= full.hi);
                let (lo, hi) = match (lo, hi) {
                    (_, Some(hi)) if step.lo >= 0 && hi <= full.hi => (start.lo, hi.max(start.hi)),
                    (Some(lo), _) if step.hi <= 0 && lo >= full.lo => (lo.min(start.lo), start.hi),
                    _ if step.lo >= 0 && holds => (start.lo, highest),
                    _ => (full.lo, full.hi),
                };
                Range::new(
                    ty,
                    lo.into(),
                    hi.into(),
                    above((start.bits | step.bits).trailing_zeros()),
                )
            }
            _ => full,
        }
    }

    /// What is known before the loop: nothing, for a value that is defined in it.
    fn outside(&self, value: Value) -> Range {
        if self.func.blocks[self.block].params.contains(&value) {
            return Range::full(self.func.ty(value));
        }
        self.facts.range(self.func, self.replacements.get(value))
    }

    /// What the tests that every trip passes on the way to `back` say about a value.
    fn tested(&self, tested: Value, back: EdgeId) -> Range {
        let (func, ty) = (self.func, self.func.ty(tested));
        let mut range = Range::full(ty);
        let parent = |&block: &Block| (block != self.block).then(|| self.dominators.parent[block]);
        let later = std::iter::successors(Some(back.from), parent).filter(|&it| it != self.block);
        for from in later.take(LAST_BLOCKS).chain([self.block]) {
            let Terminator::Branch(condition, edges) = &func.blocks[from].term else { continue };
            let leads_back = |index: &usize| {
                let to = edges[*index].to;
                back == EdgeId { from, index: *index }
                    || (self.cfg.preds[to].len() == 1 && self.dominators.dominates(to, back.from))
            };
            let Some(taken) = (0..2).find(leads_back) else { continue };
            for (value, truth) in consequences(func, *condition, taken == 0) {
                let sides =
                    Relation::of(func, value, truth).into_iter().flat_map(|r| [r, r.mirrored()]);
                for side in sides.filter(|side| side.left == tested) {
                    range = side.constrain(ty, range, self.outside(side.right));
                }
            }
        }
        range
    }
}
