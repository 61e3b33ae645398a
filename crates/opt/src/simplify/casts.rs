//! Rules for conversions. They lean towards 32 bits, where vectors hold twice as many lanes.

use weftcl_ir::{BinOp, Cast, Op, Type, Value};

use super::folder::Folder;
use crate::range::Range;

impl Folder<'_> {
    pub fn conversion(&mut self, cast: Cast, ty: Type, a: Value) -> Option<Value> {
        let range = self.range(a);
        match cast {
            Cast::Trunc => self.truncation(ty, a),
            Cast::ZExt | Cast::SExt => self.extension(cast, ty, a),
            Cast::Bitcast => self.as_cast(Cast::Bitcast, a),
            Cast::FToHalf => self.as_cast(Cast::HalfToF, a),
            Cast::FDemote => self.demotion(a),
            Cast::UToF if range.lo >= 0 => Some(self.cast(Cast::SToF, ty, a)),
            Cast::SToF if self.ty(a) == Type::I64 && range.fits(Type::I32, true) => {
                let narrow = self.cast(Cast::Trunc, Type::I32, a);
                Some(self.cast(Cast::SToF, ty, narrow))
            }
            Cast::FToS => {
                let x = self.as_cast(Cast::SToF, a)?;
                let exact = self.range(x).lo >= -(1 << 24) && self.range(x).hi <= 1 << 24;
                exact.then(|| self.resize(Cast::SExt, ty, x))
            }
            _ => None,
        }
    }

    fn truncation(&mut self, ty: Type, a: Value) -> Option<Value> {
        let needed = self.demanded(a, ty.mask());
        if needed != a {
            return Some(self.cast(Cast::Trunc, ty, needed));
        }
        match (self.func.op(a), self.func.args(a)) {
            (Op::Cast(cast @ (Cast::ZExt | Cast::SExt | Cast::Trunc)), &[x]) => {
                Some(self.resize(cast, ty, x))
            }
            (Op::Binary(op), &[x, y]) if ty == Type::I32 && self.narrows_freely(a, 4) => {
                let [x, y] = [x, y].map(|operand| self.cast(Cast::Trunc, ty, operand));
                Some(self.binary(op, x, y))
            }
            _ => None,
        }
    }

    /// Whether the low half of an `I64` can be computed from leaves that cost nothing to truncate.
    pub fn narrows_freely(&self, value: Value, depth: u32) -> bool {
        use BinOp::*;
        let narrows = |x| depth > 0 && self.narrows_freely(x, depth - 1);
        match (self.func.op(value), self.func.args(value)) {
            (Op::Const(_) | Op::Query(..) | Op::Cast(Cast::ZExt | Cast::SExt), _) => true,
            (Op::Binary(Add | Sub | Mul | And | Or | Xor), &[x, y]) => narrows(x) && narrows(y),
            (Op::Binary(Shl), &[x, y]) => self.constant(y).is_some_and(|n| n < 32) && narrows(x),
            _ => false,
        }
    }

    fn extension(&mut self, cast: Cast, ty: Type, a: Value) -> Option<Value> {
        let (from, signed) = (self.ty(a), cast == Cast::SExt);
        match (self.func.op(a), self.func.args(a)) {
            (Op::Cast(inner), &[x]) if inner == cast || inner == Cast::ZExt => {
                Some(self.cast(inner, ty, x))
            }
            (Op::Cast(Cast::Trunc), &[x]) if self.range(x).fits(from, signed) => {
                Some(self.resize(cast, ty, x))
            }
            (Op::Binary(BinOp::Add), &[x, y]) if self.in_address => {
                let addend = from.signed(self.constant(y)?);
                let (range, full) = (self.range(x), Range::full(from));
                let least = if signed { full.lo } else { 0 };
                let holds = |bound: i64| (least..=full.hi).contains(&(bound + addend));
                let fills_zeros = addend >= 0 && range.bits & addend as u64 == 0;
                (fills_zeros || (range.lo >= least && holds(range.lo) && holds(range.hi))).then(
                    || {
                        let wide = self.cast(cast, ty, x);
                        self.immediate(BinOp::Add, wide, addend as u64)
                    },
                )
            }
            _ => None,
        }
    }
}
