//! Rules for integer and pointer arithmetic.
//!
//! The canonical forms: a constant is on the right, is added and never subtracted, and is outermost
//! in an address; a power of two shifts; a constant shift count is less than the width.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{Cast, Cmp, Op, Type, Value, eval};

use super::facts::{GREATER, LESS};
use super::folder::Folder;

/// A constant this large stays inside its offset, so that every pointer on the way is near its object.
const MAX_DISPLACEMENT: u64 = 1 << 22;

impl Folder<'_> {
    pub fn integer_binary(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        if let Some(bits) = self.constant(b)
            && let Some(value) =
                self.with_constant(op, a, bits).or_else(|| self.widened(op, a, bits))
        {
            return Some(value);
        }
        match op {
            Add => self.sum(a, b).or_else(|| self.sum(b, a)),
            Sub => self.difference(a, b),
            PtrAdd => self.pointer_sum(a, b),
            And | Or | Xor => self.bitwise(op, a, b).or_else(|| self.bitwise(op, b, a)),
            SDiv | SRem | UDiv | URem => self.division(op, a, b),
            Shl | LShr | AShr | RotL => {
                let count = self.demanded(b, u64::from(self.ty(a).bits() - 1));
                (count != b).then(|| self.binary(op, a, count))
            }
            SMin | SMax | UMin | UMax => {
                let outcomes = self.facts.outcomes(self.func, a, b, matches!(op, SMin | SMax));
                let (least, most) = match outcomes {
                    _ if outcomes & GREATER == 0 => (a, b),
                    _ if outcomes & LESS == 0 => (b, a),
                    _ => return None,
                };
                Some(if matches!(op, SMin | UMin) { least } else { most })
            }
            _ => None,
        }
    }

    fn with_constant(&mut self, op: BinOp, a: Value, bits: u64) -> Option<Value> {
        let ty = self.ty(a);
        let (width, log) = (u64::from(ty.bits()), u64::from(bits.trailing_zeros()));
        Some(match (op, bits) {
            (Add | Sub | PtrAdd | Or | Xor | Shl | LShr | AShr | RotL, 0)
            | (SDiv | UDiv, 0 | 1) => a,
            (Shl | LShr | AShr | RotL, _) if bits >= width => self.immediate(op, a, bits % width),
            (Shl | LShr | AShr | RotL, _) => return self.shift(op, a, bits),
            (Sub, _) => self.immediate(Add, a, bits.wrapping_neg()),
            (Mul, _) if bits.is_power_of_two() => self.immediate(Shl, a, log),
            (UDiv, _) if bits.is_power_of_two() => self.immediate(LShr, a, log),
            (URem, _) if bits.is_power_of_two() => self.immediate(And, a, bits - 1),
            (Mul, _) => return self.scale(a, bits),
            (And, _) if self.range(a).bits & !bits == 0 => a,
            (Or, _) if self.range(a).bits & !bits == 0 => self.func.constant(ty, bits),
            (And, _) if self.demanded(a, bits) != a => {
                self.immediate(And, self.demanded(a, bits), bits)
            }
            (Add | PtrAdd | And | Or | Xor | SMin | SMax | UMin | UMax, _) => {
                if let (Add, Some((first, x))) = (op, self.as_binary(Sub, a))
                    && self.constant(first).is_some()
                {
                    let first = self.immediate(Add, first, bits);
                    return Some(self.binary(Sub, first, x));
                }
                let (x, inner) = self.as_immediate(op, a)?;
                self.immediate(op, x, eval::binary(op, ty, inner, bits))
            }
            _ => return None,
        })
    }

    /// A value as another times a constant.
    fn as_scaled(&self, value: Value) -> Option<(Value, u64)> {
        let shifted = self
            .as_immediate(Shl, value)
            .map(|(x, count)| (x, 1 << (count % u64::from(self.ty(x).bits()))));
        shifted.or_else(|| self.as_immediate(Mul, value))
    }

    /// A value as another plus a constant, if constants are to move outwards.
    fn as_displaced(&self, value: Value) -> Option<(Value, u64)> {
        self.as_immediate(Add, value).filter(|_| self.in_address)
    }

    fn scale(&mut self, a: Value, factor: u64) -> Option<Value> {
        if let Some((x, inner)) = self.as_scaled(a) {
            return Some(self.immediate(Mul, x, inner.wrapping_mul(factor)));
        }
        if let Some((x, addend)) = self.as_displaced(a) {
            let scaled = self.immediate(Mul, x, factor);
            return Some(self.immediate(Add, scaled, addend.wrapping_mul(factor)));
        }
        let zero = (factor == self.ty(a).mask()).then(|| self.func.constant(self.ty(a), 0))?;
        Some(self.binary(Sub, zero, a))
    }

    fn shift(&mut self, op: BinOp, a: Value, count: u64) -> Option<Value> {
        let (mask, width) = (self.ty(a).mask(), u64::from(self.ty(a).bits()));
        let needed = match op {
            Shl => mask >> count,
            RotL => mask,
            _ => mask << count & mask,
        };
        if self.demanded(a, needed) != a {
            return Some(self.immediate(op, self.demanded(a, needed), count));
        }
        let inner = |this: &Self, op| this.as_immediate(op, a).filter(|&(_, count)| count < width);
        let undone =
            |this: &Self, op| inner(this, op).filter(|each| each.1 == count).map(|each| each.0);
        match op {
            Shl => match undone(self, LShr).or_else(|| undone(self, AShr)) {
                Some(x) => Some(self.immediate(And, x, mask << count)),
                None => self.scale(a, 1 << count),
            },
            AShr if self.range(a).lo >= 0 => Some(self.immediate(LShr, a, count)),
            LShr if let Some(x) = undone(self, Shl) => Some(self.immediate(And, x, mask >> count)),
            _ => {
                let (x, first) = inner(self, op)?;
                let total = if op == AShr { (first + count).min(width - 1) } else { first + count };
                (op != LShr || total < width).then(|| self.immediate(op, x, total))
            }
        }
    }

    /// A simpler value that has the same bits within `mask`.
    pub fn demanded(&self, mut value: Value, mask: u64) -> Value {
        for _ in 0..8 {
            let is_clear = |x: Value| self.range(x).bits & mask == 0;
            value = match (self.func.op(value), self.func.args(value)) {
                (Op::Binary(Or | Xor), &[x, y]) if is_clear(y) => x,
                (Op::Binary(Or | Xor), &[x, y]) if is_clear(x) => y,
                (Op::Binary(And), &[x, y]) if self.constant(y).is_some_and(|k| mask & !k == 0) => x,
                _ => break,
            };
        }
        value
    }

    fn sum(&mut self, a: Value, b: Value) -> Option<Value> {
        if let Some((x, y)) = self.as_binary(Sub, a) {
            if y == b {
                return Some(x);
            }
            if self.constant(x) == Some(0) && self.constant(b).is_none() {
                return Some(self.binary(Sub, b, y));
            }
        }
        if let Some((x, addend)) = self.as_displaced(a).filter(|_| self.constant(b).is_none()) {
            let sum = self.binary(Add, x, b);
            return Some(self.immediate(Add, sum, addend));
        }
        self.rotation(a, b)
    }

    fn difference(&mut self, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(self.func.constant(self.ty(a), 0));
        }
        // LLVM writes a remainder so when it has the quotient.
        if let Some((_, mask)) = self.as_immediate(And, b).filter(|&(x, _)| x == a) {
            return Some(self.immediate(And, a, !mask));
        }
        match (self.as_binary(Add, a).or_else(|| self.as_binary(PtrAdd, a)), self.as_binary(Sub, b))
        {
            (Some((x, y)), _) if x == b => return Some(y),
            (Some((x, y)), _) if y == b => return Some(x),
            (_, Some((x, y))) if x == a => return Some(y),
            (_, Some((x, y))) if self.constant(x) == Some(0) => {
                return Some(self.binary(Add, a, y));
            }
            _ => {}
        }
        let (x, y, addend) = match (self.as_displaced(a), self.as_displaced(b)) {
            (Some((x, addend)), _) => (x, b, addend),
            (_, Some((y, addend))) => (a, y, addend.wrapping_neg()),
            _ => return None,
        };
        let difference = self.binary(Sub, x, y);
        Some(self.immediate(Add, difference, addend))
    }

    fn pointer_sum(&mut self, pointer: Value, offset: Value) -> Option<Value> {
        let is_near = |&(_, bytes): &(Value, u64)| (bytes as i64).unsigned_abs() < MAX_DISPLACEMENT;
        let (pointer, offset, bytes) = match self.as_immediate(Add, offset).filter(is_near) {
            Some((offset, bytes)) => (pointer, offset, bytes),
            None if self.constant(offset).is_some() => return None,
            None => {
                let (pointer, bytes) = self.as_immediate(PtrAdd, pointer).filter(is_near)?;
                (pointer, offset, bytes)
            }
        };
        let moved = self.binary(PtrAdd, pointer, offset);
        Some(self.immediate(PtrAdd, moved, bytes))
    }

    fn bitwise(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if let Some(value) = self.absorbed(op, a, b) {
            return Some(value);
        }
        for extend in [Cast::ZExt, Cast::SExt] {
            if let (Some(x), Some(y)) = (self.as_cast(extend, a), self.as_cast(extend, b))
                && self.ty(x) == self.ty(y)
                && self.ty(x) == Type::I1
            {
                let truth = self.binary(op, x, y);
                return Some(self.cast(extend, ty, truth));
            }
        }
        if op == And { None } else { self.rotation(a, b).or_else(|| self.rejoined(a, b)) }
    }

    /// The rules of `And`, `Or` and `Xor` in which an operand appears twice.
    pub fn absorbed(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(if op == Xor { self.func.constant(self.ty(a), 0) } else { a });
        }
        let (Op::Binary(inner), &[x, y]) = (self.func.op(a), self.func.args(a)) else {
            return None;
        };
        let other = if x == b { y } else { (y == b).then_some(x)? };
        match (op, inner) {
            (Xor, Xor) => Some(other),
            (And, And) | (Or, Or) => Some(a),
            (And, Or) | (Or, And) => Some(b),
            _ => None,
        }
    }

    /// `x << n` combined with `x >> (width - n)`.
    fn rotation(&mut self, a: Value, b: Value) -> Option<Value> {
        let ((x, left), (y, right)) = (self.as_immediate(Shl, a)?, self.as_immediate(LShr, b)?);
        let whole =
            left > 0 && right > 0 && left.checked_add(right) == Some(self.ty(a).bits().into());
        (x == y && whole).then(|| self.immediate(RotL, x, left))
    }

    /// Two different parts of one value, put together again.
    fn rejoined(&mut self, a: Value, b: Value) -> Option<Value> {
        let ((x, first), (y, second)) = (self.as_part(a)?, self.as_part(b)?);
        (x == y && first & second == 0).then(|| self.immediate(And, x, first | second))
    }

    /// A value as another under a mask.
    fn as_part(&self, value: Value) -> Option<(Value, u64)> {
        self.as_immediate(And, value).or_else(|| {
            let (field, count) = self.as_immediate(Shl, value).unwrap_or((value, 0));
            let narrow = self.as_cast(Cast::ZExt, field)?;
            let mut whole = self.as_cast(Cast::Trunc, narrow)?;
            if count > 0 {
                whole = self.as_immediate(LShr, whole).filter(|each| each.1 == count)?.0;
            }
            let mask = self.ty(narrow).mask().checked_shl(count as u32)?;
            let ty = self.ty(value);
            (self.ty(whole) == ty && count < ty.bits().into()).then_some((whole, mask & ty.mask()))
        })
    }

    fn division(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let (ty, left, right) = (self.ty(a), self.range(a), self.range(b));
        let (signed, remainder) = (matches!(op, SDiv | SRem), matches!(op, SRem | URem));
        let natural = left.lo >= 0 && right.lo >= 0;
        if (left.lo >= 0 || !signed) && self.facts.outcomes(self.func, a, b, signed) == LESS {
            return Some(if remainder { a } else { self.func.constant(ty, 0) });
        }
        if signed && natural && self.constant(b).is_some() {
            return Some(self.binary(if remainder { URem } else { UDiv }, a, b));
        }
        if let Some(divisor) = self.constant(b).filter(|_| natural && right.lo > 0) {
            let least = left.lo as u64 / divisor;
            match left.hi as u64 / divisor - least {
                0 if remainder => return Some(self.immediate(Sub, a, least * divisor)),
                // An index that wraps round once, as at the edge of a periodic grid.
                1 if remainder => {
                    let before = self.immediate(Sub, a, least * divisor);
                    let after = self.immediate(Sub, before, divisor);
                    let within = self.compare(Cmp::SLt, before, b);
                    return Some(self.select(within, before, after));
                }
                _ => {}
            }
        }
        let narrows =
            (natural || !signed) && [left, right].iter().all(|r| r.fits(Type::I32, false));
        (ty == Type::I64 && narrows).then(|| {
            let [a, b] = [a, b].map(|x| self.cast(Cast::Trunc, Type::I32, x));
            let narrow = self.binary(if remainder { URem } else { UDiv }, a, b);
            self.cast(Cast::ZExt, ty, narrow)
        })
    }
}
