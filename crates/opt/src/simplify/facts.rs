//! What holds at one point of the walk: the range of each integer, and how pairs compare.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weftcl_ir::{BinOp, Cmp, Entity, Function, Op, Table, Type, Value};

use crate::range::Range;

/// A set of the ways in which two integers may compare.
pub type Outcomes = u8;
pub const LESS: Outcomes = 1;
pub const EQUAL: Outcomes = 2;
pub const GREATER: Outcomes = 4;
const ANY: Outcomes = LESS | EQUAL | GREATER;

fn mirrored(outcomes: Outcomes) -> Outcomes {
    outcomes & EQUAL | (outcomes & LESS) << 2 | (outcomes & GREATER) >> 2
}

/// A comparison of integers, as the outcomes that make it true.
#[derive(Clone, Copy)]
pub struct Relation {
    pub left: Value,
    pub right: Value,
    pub signed: bool,
    pub outcomes: Outcomes,
}

impl Relation {
    pub fn new(cmp: Cmp, left: Value, right: Value) -> Option<Self> {
        let (signed, outcomes) = match cmp {
            Cmp::Eq => (true, EQUAL),
            Cmp::Ne => (true, LESS | GREATER),
            Cmp::SLt => (true, LESS),
            Cmp::SLe => (true, LESS | EQUAL),
            Cmp::ULt => (false, LESS),
            Cmp::ULe => (false, LESS | EQUAL),
            Cmp::FEq | Cmp::FNe | Cmp::FLt | Cmp::FLe => return None,
        };
        Some(Self { left, right, signed, outcomes })
    }

    /// What an instruction says, if it is a comparison of integers with this result.
    pub fn of(func: &Function, condition: Value, truth: bool) -> Option<Self> {
        let (Op::Cmp(cmp), &[left, right]) = (func.op(condition), func.args(condition)) else {
            return None;
        };
        let relation = Self::new(cmp, left, right)?;
        Some(Self { outcomes: relation.outcomes ^ if truth { 0 } else { ANY }, ..relation })
    }

    pub fn mirrored(self) -> Self {
        Self { left: self.right, right: self.left, outcomes: mirrored(self.outcomes), ..self }
    }

    /// Narrows the range of the left side by that of the right.
    pub fn constrain(self, ty: Type, left: Range, right: Range) -> Range {
        let (mut lo, mut hi) = (i128::from(left.lo), i128::from(left.hi));
        let strict = i128::from(self.outcomes & EQUAL == 0);
        if self.outcomes == LESS | GREATER {
            lo += i128::from(right.constant() == Some(left.lo as u64));
            hi -= i128::from(right.constant() == Some(left.hi as u64));
        }
        if self.outcomes & GREATER == 0 && (self.signed || right.lo >= 0) {
            hi = hi.min(i128::from(right.hi) - strict);
            lo = if self.signed { lo } else { lo.max(0) };
        }
        if self.outcomes & LESS == 0 && (self.signed || left.lo >= 0) {
            lo = lo.max(i128::from(right.lo) + strict);
        }
        Range::new(ty, lo, hi, left.bits)
    }
}

/// The truth values that follow from one: itself, and the parts of a conjunction.
pub fn consequences(
    func: &Function,
    condition: Value,
    truth: bool,
) -> SmallVec<[(Value, bool); 8]> {
    let mut found = SmallVec::from_slice(&[(condition, truth)]);
    let mut next = 0;
    while let Some(&(value, truth)) = found.get(next).filter(|_| next < 16) {
        next += 1;
        match (func.op(value), func.args(value), truth) {
            (Op::Binary(BinOp::And), &[a, b], true) | (Op::Binary(BinOp::Or), &[a, b], false) => {
                found.extend([(a, truth), (b, truth)]);
            }
            (Op::Binary(BinOp::Xor), &[a, b], _) if func.as_const(b) == Some(1) => {
                found.push((a, !truth))
            }
            _ => {}
        }
    }
    found
}

type Pair = (Value, Value, bool);

enum Undo {
    Range(Value, Option<Range>),
    Outcomes(Pair, Outcomes),
}

#[derive(Default)]
pub struct Facts {
    ranges: Table<Value, Option<Range>>,
    /// By the lesser value, the greater value and signedness.
    relations: FxHashMap<Pair, Outcomes>,
    undo: Vec<Undo>,
    scopes: Vec<usize>,
}

impl Facts {
    pub fn open_scope(&mut self) {
        self.scopes.push(self.undo.len());
    }

    /// Forgets all but definitions since the scope was opened.
    pub fn close_scope(&mut self) {
        for undo in self.undo.drain(self.scopes.pop().unwrap_or(0)..).rev() {
            match undo {
                Undo::Range(value, range) => self.ranges[value] = range,
                Undo::Outcomes(pair, outcomes) => _ = self.relations.insert(pair, outcomes),
            }
        }
    }

    pub fn range(&self, func: &Function, value: Value) -> Range {
        let data = &func.values[value];
        match (data.op, self.ranges.get(value)) {
            (Op::Const(bits), _) => Range::exactly(data.ty, bits),
            (_, Some(Some(range))) => *range,
            _ => Range::full(data.ty),
        }
    }

    /// Gives a value the range that it has wherever it is available.
    pub fn define(&mut self, value: Value, range: Range) {
        self.ranges.grow(value.index() + 1, None);
        self.ranges[value] = Some(range);
    }

    /// Notes that a value is within `range` for the rest of the scope.
    pub fn narrow(&mut self, func: &Function, value: Value, range: Range) {
        let old = self.range(func, value);
        let new = old.intersection(range, func.ty(value));
        if new != old && func.as_const(value).is_none() {
            self.undo.push(Undo::Range(value, self.ranges.get(value).copied().flatten()));
            self.define(value, new);
        }
    }

    /// Notes the outcome of a branch for the rest of the scope.
    pub fn assume(&mut self, func: &Function, condition: Value, truth: bool) {
        for (value, truth) in consequences(func, condition, truth) {
            self.narrow(func, value, Range::exactly(Type::I1, truth.into()));
            let Some(relation) = Relation::of(func, value, truth) else { continue };
            for side in [relation, relation.mirrored()] {
                let (left, right) = (self.range(func, side.left), self.range(func, side.right));
                self.narrow(func, side.left, side.constrain(func.ty(side.left), left, right));
                if side.left < side.right {
                    let pair = (side.left, side.right, side.signed);
                    let outcomes = self.relations.entry(pair).or_insert(ANY);
                    self.undo.push(Undo::Outcomes(pair, *outcomes));
                    *outcomes &= side.outcomes;
                }
            }
        }
    }

    fn recorded(&self, a: Value, b: Value, signed: bool) -> Outcomes {
        let outcomes = self.relations.get(&(a.min(b), a.max(b), signed)).copied().unwrap_or(ANY);
        if a < b { outcomes } else { mirrored(outcomes) }
    }

    /// How two integers may compare.
    pub fn outcomes(&self, func: &Function, a: Value, b: Value, signed: bool) -> Outcomes {
        if a == b {
            return EQUAL;
        }
        let (ty, left, right) = (func.ty(a), self.range(func, a), self.range(func, b));
        let bounds = |range: Range| -> (i128, i128) {
            let (lo, hi) = range.unsigned(ty);
            if signed { (range.lo.into(), range.hi.into()) } else { (lo.into(), hi.into()) }
        };
        let ((alo, ahi), (blo, bhi)) = (bounds(left), bounds(right));
        let lacks_bit =
            right.constant().is_some() && right.bits & right.lo as u64 & !left.bits != 0;
        let mut outcomes = if alo < bhi { LESS } else { 0 } | if ahi > blo { GREATER } else { 0 };
        outcomes |= if alo <= bhi && blo <= ahi && !lacks_bit { EQUAL } else { 0 };
        outcomes &= self.recorded(a, b, signed);
        outcomes &= match self.recorded(a, b, !signed) {
            other if other == EQUAL || (left.lo >= 0 && right.lo >= 0) => other,
            other => other | LESS | GREATER,
        };
        // `x < n` settles a clamp to `n - 1`, and `n - 1` cannot have wrapped.
        let at_most = |x: Value, last: Value| match (func.op(last), func.args(last)) {
            (Op::Binary(BinOp::Add), &[n, step]) if func.as_const(step) == Some(ty.mask()) => {
                self.recorded(x, n, signed) == LESS
            }
            _ => false,
        };
        outcomes &= if at_most(a, b) { !GREATER } else { ANY };
        outcomes & if at_most(b, a) { !LESS } else { ANY }
    }

    /// The result of a comparison, if the facts settle it.
    pub fn decide(&self, func: &Function, relation: Relation) -> Option<bool> {
        let possible = self.outcomes(func, relation.left, relation.right, relation.signed);
        let (can_hold, can_fail) =
            (possible & relation.outcomes != 0, possible & !relation.outcomes != 0);
        (can_hold != can_fail).then_some(can_hold)
    }
}
