//! Rules for truth values: comparisons, logic and selections.

use weftcl_ir::{BinOp, Cast, Cmp, Op, Type, Value, eval};

use super::facts::{EQUAL, GREATER, LESS, Relation};
use super::folder::Folder;

impl Folder<'_> {
    /// The truth value that this one is the complement of.
    pub fn negated(&self, value: Value) -> Option<Value> {
        self.as_immediate(BinOp::Xor, value).filter(|each| each.1 == 1).map(|each| each.0)
    }

    /// A value as a condition, and the constants that it is when that is true and false.
    fn as_choice(&self, value: Value) -> Option<(Value, [u64; 2])> {
        match (self.func.op(value), self.func.args(value)) {
            (Op::Select, &[c, a, b]) => Some((c, [self.constant(a)?, self.constant(b)?])),
            (Op::Cast(Cast::ZExt), &[c]) if self.ty(c) == Type::I1 => Some((c, [1, 0])),
            (Op::Cast(Cast::SExt), &[c]) if self.ty(c) == Type::I1 => {
                Some((c, [self.ty(value).mask(), 0]))
            }
            _ => None,
        }
    }

    /// An operation on constants and one choice between constants is such a choice. This undoes
    /// C's habit of turning truth into integers and back.
    pub fn apply_to_choice(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let mut open = args.iter().filter(|&&arg| self.constant(arg).is_none());
        let (condition, cases) = self.as_choice(*open.next().filter(|_| open.next().is_none())?)?;
        let [a, b] = cases.map(|case| {
            let mut bits = [0; 3];
            bits.iter_mut()
                .zip(args)
                .for_each(|(bits, &x)| *bits = self.constant(x).unwrap_or(case));
            Some(self.func.constant(ty, eval::apply(op, ty, self.ty(args[0]), bits)?))
        });
        Some(self.select(condition, a?, b?))
    }

    pub fn logic(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let opposed = self.negated(a) == Some(b) || self.negated(b) == Some(a);
        match (op, self.constant(b)) {
            (BinOp::And, Some(1)) | (BinOp::Or | BinOp::Xor, Some(0)) => Some(a),
            (BinOp::And | BinOp::Or, Some(_)) => Some(b),
            (_, Some(_)) => self.complement(a),
            _ if opposed => Some(self.func.constant(Type::I1, (op != BinOp::And).into())),
            _ => self.absorbed(op, a, b).or_else(|| self.absorbed(op, b, a)),
        }
    }

    fn complement(&mut self, a: Value) -> Option<Value> {
        let (Op::Cmp(cmp), &[x, y]) = (self.func.op(a), self.func.args(a)) else {
            return self.negated(a);
        };
        Some(match cmp {
            Cmp::Eq => self.compare(Cmp::Ne, x, y),
            Cmp::Ne => self.compare(Cmp::Eq, x, y),
            Cmp::FEq => self.compare(Cmp::FNe, x, y),
            Cmp::FNe => self.compare(Cmp::FEq, x, y),
            Cmp::SLt => self.compare(Cmp::SLe, y, x),
            Cmp::SLe => self.compare(Cmp::SLt, y, x),
            Cmp::ULt => self.compare(Cmp::ULe, y, x),
            Cmp::ULe => self.compare(Cmp::ULt, y, x),
            Cmp::FLt | Cmp::FLe => return None,
        })
    }

    pub fn integer_compare(&mut self, cmp: Cmp, a: Value, b: Value) -> Option<Value> {
        if let Some(truth) = self.facts.decide(self.func, Relation::new(cmp, a, b)?) {
            return Some(self.func.constant(Type::I1, truth.into()));
        }
        let equality = matches!(cmp, Cmp::Eq | Cmp::Ne).then(|| self.equality(cmp, a, b));
        equality.flatten().or_else(|| self.narrow_compare(cmp, a, b))
    }

    fn equality(&mut self, cmp: Cmp, a: Value, b: Value) -> Option<Value> {
        if let (Some((x, first)), Some((y, second))) = (self.as_choice(a), self.as_choice(b))
            && first == second
            && first[0] != first[1]
        {
            let differ = self.binary(BinOp::Xor, x, y);
            return Some(if cmp == Cmp::Ne { differ } else { self.not(differ) });
        }
        let (ty, bits) = (self.ty(a), self.constant(b)?);
        let (Op::Binary(op), &[x, y]) = (self.func.op(a), self.func.args(a)) else { return None };
        let (x, y) = match (op, self.constant(y)) {
            (BinOp::Sub | BinOp::Xor, _) if bits == 0 => (x, y),
            (BinOp::Add, Some(addend)) => (x, self.func.constant(ty, bits.wrapping_sub(addend))),
            (BinOp::SRem, Some(divisor)) if bits == 0 && divisor.is_power_of_two() => {
                (self.immediate(BinOp::And, x, divisor - 1), b)
            }
            _ => return None,
        };
        Some(self.compare(cmp, x, y))
    }

    /// Compares what was extended in the width that it had, or in 32 bits.
    fn narrow_compare(&mut self, cmp: Cmp, a: Value, b: Value) -> Option<Value> {
        for cast in [Cast::SExt, Cast::ZExt] {
            if let (Some(x), Some(y)) = (self.as_cast(cast, a), self.as_cast(cast, b))
                && self.ty(x) == self.ty(y)
                && self.ty(x).is_int()
            {
                let cmp = match (cast, cmp) {
                    (Cast::ZExt, Cmp::SLt) => Cmp::ULt,
                    (Cast::ZExt, Cmp::SLe) => Cmp::ULe,
                    _ => cmp,
                };
                return Some(self.compare(cmp, x, y));
            }
        }
        let extended = |x| matches!(self.func.op(x), Op::Cast(Cast::ZExt | Cast::SExt));
        let widened = |x| {
            let operands = self.func.args(x).iter();
            extended(x) || self.narrows_freely(x, 2) && operands.copied().any(extended)
        };
        if self.ty(a) != Type::I64 || !(widened(a) || widened(b)) {
            return None;
        }
        let both_fit = |signed| [a, b].iter().all(|&x| self.range(x).fits(Type::I32, signed));
        let cmp = match cmp {
            _ if both_fit(true) => cmp,
            _ if !both_fit(false) => return None,
            Cmp::SLt => Cmp::ULt,
            Cmp::SLe => Cmp::ULe,
            _ => cmp,
        };
        let [a, b] = [a, b].map(|x| self.cast(Cast::Trunc, Type::I32, x));
        Some(self.compare(cmp, a, b))
    }

    pub fn selection(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(truth) = self.constant(condition).or((a == b).then_some(1)) {
            return Some(if truth != 0 { a } else { b });
        }
        if let Some(opposite) = self.negated(condition) {
            return Some(self.select(opposite, b, a));
        }
        let as_select = |value| match (self.func.op(value), self.func.args(value)) {
            (Op::Select, &[c, x, y]) => Some((c, x, y)),
            _ => None,
        };
        match (as_select(a), as_select(b)) {
            (Some((c, x, _)), _) if c == condition => Some(self.select(condition, x, b)),
            (_, Some((c, _, y))) if c == condition => Some(self.select(condition, a, y)),
            _ if self.ty(a).is_float() => None,
            _ if let (Some(x), Some(y)) =
                (self.as_cast(Cast::ZExt, a), self.as_cast(Cast::ZExt, b))
                && [x, y].map(|each| self.ty(each)) == [Type::I1; 2] =>
            {
                let truth = self.select(condition, x, y);
                Some(self.cast(Cast::ZExt, self.ty(a), truth))
            }
            _ => self.selected_truth(condition, a, b).or_else(|| self.extremum(condition, a, b)),
        }
    }

    /// Selections that are logic, or a truth value made wider.
    fn selected_truth(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        for (x, y, inverted) in [(a, b, false), (b, a, true)] {
            let truth = |this: &mut Self| if inverted { this.not(condition) } else { condition };
            // Logic on one side may be on truth values that were made wider, as `a && b` is in C.
            let ones = self.constant(x).filter(|&bits| bits == 1 || bits == ty.mask());
            let (op, other, extend) =
                match (ones, self.constant(y), self.func.op(x), self.func.op(y)) {
                    (Some(1), Some(0), ..) => {
                        let truth = truth(self);
                        return Some(self.cast(Cast::ZExt, ty, truth));
                    }
                    (Some(_), Some(0), ..) => {
                        let truth = truth(self);
                        return Some(self.cast(Cast::SExt, ty, truth));
                    }
                    (Some(_), ..) if ty == Type::I1 => (BinOp::Or, y, Cast::ZExt),
                    (_, Some(0), ..) if ty == Type::I1 => (BinOp::And, x, Cast::ZExt),
                    (Some(1), _, _, Op::Cast(Cast::ZExt)) => {
                        (BinOp::Or, self.func.args(y)[0], Cast::ZExt)
                    }
                    (_, Some(0), Op::Cast(cast @ (Cast::ZExt | Cast::SExt)), _) => {
                        (BinOp::And, self.func.args(x)[0], cast)
                    }
                    _ => continue,
                };
            if self.ty(other) == Type::I1 {
                let truth = truth(self);
                let both = self.binary(op, truth, other);
                return Some(self.cast(extend, ty, both));
            }
        }
        None
    }

    /// A selection between the two sides of its own comparison.
    fn extremum(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let mut relation = Relation::of(self.func, condition, true)?;
        // C compares small integers as `int`.
        for (extend, signed) in [(Cast::ZExt, false), (Cast::SExt, relation.signed)] {
            if let Some((left, right)) =
                self.as_cast(extend, relation.left).zip(self.as_cast(extend, relation.right))
                && self.ty(left) == self.ty(a)
                && self.ty(right) == self.ty(a)
                && self.ty(a).is_int()
            {
                relation = Relation { left, right, signed, ..relation };
            }
        }
        let sides = [relation, relation.mirrored()];
        let Relation { signed, outcomes, .. } =
            *sides.iter().find(|r| (r.left, r.right) == (a, b))?;
        Some(match (outcomes & !EQUAL, signed) {
            (LESS, true) => self.binary(BinOp::SMin, a, b),
            (LESS, false) => self.binary(BinOp::UMin, a, b),
            (GREATER, true) => self.binary(BinOp::SMax, a, b),
            (GREATER, false) => self.binary(BinOp::UMax, a, b),
            // Equal pointers may still come from different objects.
            _ if self.ty(a) == Type::PTR => return None,
            (0, _) => b,
            _ => a,
        })
    }
}
