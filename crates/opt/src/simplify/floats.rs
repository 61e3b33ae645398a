//! Rules for floats. Each holds for every operand, signed zeros and infinities included.

use weftcl_ir::{BinOp, Cast, Cmp, Op, Type, UnOp, Value, eval};

use super::folder::Folder;

impl Folder<'_> {
    fn float(&self, value: Value) -> Option<f64> {
        Some(eval::float(self.ty(value), self.constant(value)?))
    }

    /// Whether a value is this very constant: the zeros differ.
    fn is(&self, value: Value, number: f64) -> bool {
        self.float(value).is_some_and(|x| x.to_bits() == number.to_bits())
    }

    pub fn float_unary(&mut self, op: UnOp, a: Value) -> Option<Value> {
        use UnOp::*;
        match (op, self.func.op(a)) {
            (FNeg, Op::Unary(FNeg)) => Some(self.func.args(a)[0]),
            (FAbs, Op::Unary(FNeg | FAbs)) => Some(self.unary(FAbs, self.func.args(a)[0])),
            (
                Floor | Ceil | FTrunc | Rint,
                Op::Unary(Floor | Ceil | FTrunc | Rint) | Op::Cast(Cast::SToF | Cast::UToF),
            ) => Some(a),
            _ => None,
        }
    }

    pub fn float_binary(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        use BinOp::*;
        Some(match (op, self.as_unary(UnOp::FNeg, a), self.as_unary(UnOp::FNeg, b)) {
            (FAdd, ..) if self.is(b, -0.0) => a,
            (FSub, ..) if self.is(b, 0.0) => a,
            (FMul, ..) if self.is(b, 1.0) => a,
            (FMul, ..) if self.is(b, -1.0) => self.unary(UnOp::FNeg, a),
            (FAdd, _, Some(y)) => self.binary(FSub, a, y),
            (FAdd, Some(x), _) => self.binary(FSub, b, x),
            (FSub, _, Some(y)) => self.binary(FAdd, a, y),
            (FMul | FDiv, Some(x), Some(y)) => self.binary(op, x, y),
            (FDiv, ..) => {
                let divisor = self.float(b)?;
                let is_power_of_two = divisor.to_bits() << 12 == 0;
                if !is_power_of_two || !(1e-30..1e30).contains(&divisor.abs()) {
                    return None;
                }
                let one = self.func.constant(Type::F64, 1f64.to_bits());
                let one = self.cast(Cast::FDemote, self.ty(a), one);
                let reciprocal = self.binary(FDiv, one, b);
                self.binary(FMul, a, reciprocal)
            }
            _ => return None,
        })
    }

    pub fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Option<Value> {
        // The constant is second unless both factors are, and then either may be a unit or a zero.
        let is_exact = |x| self.float(x).is_some_and(|x| x.abs() == 1.0);
        let is_zero = |x| self.float(x) == Some(0.0);
        let both = self.constant(a).is_some();
        let exact = is_exact(b) || is_exact(a) || (both && (is_zero(a) || is_zero(b)));
        (exact || self.is(c, -0.0)).then(|| {
            let product = self.binary(BinOp::FMul, a, b);
            self.binary(BinOp::FAdd, product, c)
        })
    }

    pub fn float_compare(&mut self, cmp: Cmp, a: Value, b: Value) -> Option<Value> {
        let (a, b) = (self.as_single(a)?, self.as_single(b)?);
        Some(self.compare(cmp, a, b))
    }

    /// The `F32` that an `F64` is exactly.
    fn as_single(&mut self, value: Value) -> Option<Value> {
        self.as_cast(Cast::FExt, value).or_else(|| {
            let exact = |x: &f64| self.ty(value) == Type::F64 && f64::from(*x as f32) == *x;
            let number = self.float(value).filter(exact)?;
            Some(self.func.constant(Type::F32, (number as f32).to_bits().into()))
        })
    }

    /// One basic operation on singles, done in double and rounded, is that operation in single:
    /// what `0.5 * x` means when the author left out the `f`.
    pub fn demotion(&mut self, a: Value) -> Option<Value> {
        match (self.func.op(a), self.func.args(a)) {
            (Op::Cast(Cast::FExt), &[x]) => Some(x),
            (Op::Unary(op), &[x]) => self.as_single(x).map(|x| self.unary(op, x)),
            (Op::Binary(op), &[x, y]) => {
                let (x, y) = (self.as_single(x)?, self.as_single(y)?);
                Some(self.binary(op, x, y))
            }
            _ => None,
        }
    }
}
