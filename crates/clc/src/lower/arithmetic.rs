//! Operators and conversions on scalars. A `half` is computed as a `float` and rounded back, which
//! gives the correctly rounded result of each basic operation.

use weftcl_builtins::Scalar;
use weftcl_ir::{Args, BinOp, Cast, Cmp, Type, UnOp, Value};

use super::Lowerer;
use crate::ast::{Operator, Relation};
use crate::types::Ty;

/// The type that a value's lanes compute as. Pointers and handles are unsigned integers.
pub fn element(ty: Ty) -> Scalar {
    ty.number().map_or(Scalar::ULong, |(scalar, _)| scalar)
}

impl Lowerer<'_> {
    fn widen(&mut self, value: Value, scalar: Scalar) -> Value {
        if scalar == Scalar::Half { self.b.cast(Cast::HalfToF, Type::F32, value) } else { value }
    }

    fn narrow(&mut self, value: Value, scalar: Scalar) -> Value {
        if scalar == Scalar::Half { self.b.cast(Cast::FToHalf, Type::I16, value) } else { value }
    }

    pub(super) fn operate(&mut self, operator: Operator, of: Scalar, a: Value, b: Value) -> Value {
        let pick = |float, signed, unsigned| match of {
            _ if of.is_float() => float,
            _ if of.is_signed() => signed,
            _ => unsigned,
        };
        let op = match operator {
            Operator::Add => pick(BinOp::FAdd, BinOp::Add, BinOp::Add),
            Operator::Sub => pick(BinOp::FSub, BinOp::Sub, BinOp::Sub),
            Operator::Mul => pick(BinOp::FMul, BinOp::Mul, BinOp::Mul),
            Operator::Div => pick(BinOp::FDiv, BinOp::SDiv, BinOp::UDiv),
            Operator::Rem if of.is_signed() => BinOp::SRem,
            Operator::Rem => BinOp::URem,
            Operator::Shr if of.is_signed() => BinOp::AShr,
            Operator::Shr => BinOp::LShr,
            Operator::Shl => BinOp::Shl,
            Operator::And => BinOp::And,
            Operator::Or => BinOp::Or,
            Operator::Xor => BinOp::Xor,
        };
        let (a, b) = (self.widen(a, of), self.widen(b, of));
        let (a, b) = if op == BinOp::Sub { self.relative(a, b) } else { (a, b) };
        let result = self.b.binary(op, a, b);
        self.narrow(result, of)
    }

    pub(super) fn negate(&mut self, value: Value, of: Scalar) -> Value {
        match of {
            Scalar::Half => self.b.binary_imm(BinOp::Xor, value, 0x8000),
            Scalar::Float | Scalar::Double => self.b.unary(UnOp::FNeg, value),
            _ => {
                let zero = self.b.int(of.ir(), 0);
                self.b.binary(BinOp::Sub, zero, value)
            }
        }
    }

    pub(super) fn compare(&mut self, relation: Relation, of: Scalar, a: Value, b: Value) -> Value {
        let [equal, unequal, less, at_most] = match of {
            _ if of.is_float() => [Cmp::FEq, Cmp::FNe, Cmp::FLt, Cmp::FLe],
            _ if of.is_signed() => [Cmp::Eq, Cmp::Ne, Cmp::SLt, Cmp::SLe],
            _ => [Cmp::Eq, Cmp::Ne, Cmp::ULt, Cmp::ULe],
        };
        let (a, b) = (self.widen(a, of), self.widen(b, of));
        let (a, b) = self.comparable(a, b);
        match relation {
            Relation::Eq => self.b.cmp(equal, a, b),
            Relation::Ne => self.b.cmp(unequal, a, b),
            Relation::Lt => self.b.cmp(less, a, b),
            Relation::Le => self.b.cmp(at_most, a, b),
            Relation::Gt => self.b.cmp(less, b, a),
            Relation::Ge => self.b.cmp(at_most, b, a),
        }
    }

    pub(super) fn compare_with_zero(&mut self, relation: Relation, of: Scalar, a: Value) -> Value {
        let zero = self.b.int(self.b.ty(a), 0);
        self.compare(relation, of, a, zero)
    }

    /// Converts each lane, or one scalar for all lanes.
    pub(super) fn convert(&mut self, mut values: Args, from: Ty, to: Ty) -> Args {
        if from.id == to.id || (from.number().is_none() && to.number().is_none()) {
            return values;
        }
        let sampler = self.unit.types.size(to) == 4 && to.number().is_none();
        let scalar = if sampler { Scalar::UInt } else { element(to) };
        values.iter_mut().for_each(|v| *v = self.convert_scalar(*v, element(from), scalar));
        if let (Some((_, lanes)), &[value]) = (to.number(), &values[..]) {
            values.resize(lanes.into(), value);
        }
        values
    }

    fn convert_scalar(&mut self, value: Value, from: Scalar, to: Scalar) -> Value {
        if from == to {
            return value;
        }
        if to == Scalar::Bool {
            let truth = self.compare_with_zero(Relation::Ne, from, value);
            return self.b.cast(Cast::ZExt, Type::I8, truth);
        }
        let computed = if to == Scalar::Half { Type::F32 } else { to.ir() };
        let at_least_int = |scalar: Scalar| if scalar.bits() < 64 { Type::I32 } else { Type::I64 };
        let value = self.widen(value, from);
        let result = match (from.is_float(), to.is_float()) {
            (false, false) => self.b.resize(computed, value, from.is_signed()),
            (false, true) => {
                let wide = self.b.resize(at_least_int(from), value, from.is_signed());
                let signed = from.is_signed() || from.bits() < 32;
                self.b.cast(if signed { Cast::SToF } else { Cast::UToF }, computed, wide)
            }
            (true, false) => {
                let signed = to.is_signed() || to.bits() < 32;
                let cast = if signed { Cast::FToS } else { Cast::FToU };
                let wide = self.b.cast(cast, at_least_int(to), value);
                self.b.resize(computed, wide, signed)
            }
            _ if to == Scalar::Double => self.b.cast(Cast::FExt, computed, value),
            _ if (from, to) == (Scalar::Double, Scalar::Half) => self.demote_to_odd(value),
            _ => self.b.cast(Cast::FDemote, computed, value),
        };
        self.narrow(result, to)
    }

    /// A `double` cut to a `float` whose last bit says whether anything was cut. Rounding that to a
    /// `half` is the same as rounding the `double`.
    fn demote_to_odd(&mut self, value: Value) -> Value {
        const CUT: i64 = (1 << 29) - 1;
        let bits = self.b.cast(Cast::Bitcast, Type::I64, value);
        let cut = self.b.binary_imm(BinOp::And, bits, CUT);
        let carried = self.b.binary_imm(BinOp::Add, cut, CUT);
        let sticky = self.b.binary(BinOp::Or, bits, carried);
        let odd = self.b.binary_imm(BinOp::And, sticky, !CUT);
        let odd = self.b.cast(Cast::Bitcast, Type::F64, odd);
        self.b.cast(Cast::FDemote, Type::F32, odd)
    }

    /// The lanes of type `to` that have the same bytes, on a little-endian device.
    pub(super) fn reinterpret(&mut self, values: &[Value], to: Ty) -> Args {
        let (scalar, lanes) = to.number().unwrap_or((Scalar::ULong, 1));
        let (from, integer) = (self.b.ty(values[0]), scalar.ir().as_int());
        let mut result = Args::new();
        for lane in 0..u32::from(lanes) {
            let start = lane * scalar.bits();
            let mut whole = None;
            for bit in (start..start + scalar.bits()).step_by(from.bits() as usize) {
                let Some(&source) = values.get((bit / from.bits()) as usize) else { break };
                if from == scalar.ir() {
                    whole = Some(source);
                    break;
                }
                let source = self.b.cast(Cast::Bitcast, from.as_int(), source);
                let piece = self.shift(BinOp::LShr, source, bit % from.bits());
                let piece = self.b.resize(integer, piece, false);
                let piece = self.shift(BinOp::Shl, piece, bit - start);
                whole = Some(whole.map_or(piece, |low| self.b.binary(BinOp::Or, low, piece)));
            }
            let whole = whole.unwrap_or_else(|| self.b.int(integer, 0));
            result.push(self.b.cast(Cast::Bitcast, scalar.ir(), whole));
        }
        result
    }

    fn shift(&mut self, op: BinOp, value: Value, bits: u32) -> Value {
        if bits == 0 { value } else { self.b.binary_imm(op, value, bits.into()) }
    }
}
