//! Rounding in a direction. The IR rounds to the nearest, so a result is made that way first, and
//! moved to its neighbour if it fell on the wrong side of the exact value.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cast, Cmp, Type, UnOp, Value};

use crate::body::Body;
use crate::form::Modifiers;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Modifiers<'_> {
    pub fn rounding(&self) -> Rounding {
        let directed = [("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];
        self.pick(&directed).unwrap_or(Rounding::Nearest)
    }
}

/// On which side of the exact value a rounded one lies, if either.
#[derive(Clone, Copy)]
pub struct Side {
    pub above: Value,
    pub below: Value,
}

impl Side {
    pub fn of(e: &mut Body, rounded: Value, exact: Value) -> Self {
        Self { above: e.cmp(Cmp::FLt, exact, rounded), below: e.cmp(Cmp::FLt, rounded, exact) }
    }

    /// This side, or `finer` where this one sees no difference.
    fn or(self, e: &mut Body, finer: Self) -> Self {
        let differs = e.binary(Or, self.above, self.below);
        let above = e.select(differs, self.above, finer.above);
        Self { above, below: e.select(differs, self.below, finer.below) }
    }
}

/// Moves a float, or the bits of a half, so that it is rounded as asked.
pub fn direct(e: &mut Body, nearest: Value, side: Side, rounding: Rounding) -> Value {
    let ty = e.ty(nearest);
    let bits = e.cast(Cast::Bitcast, ty.as_int(), nearest);
    let negative = e.cmp_imm(Cmp::SLt, bits, 0);
    let (wrong, grows) = match rounding {
        Rounding::Nearest => return nearest,
        Rounding::Zero => (e.select(negative, side.below, side.above), e.int(Type::I1, 0)),
        Rounding::Down => (side.above, negative),
        Rounding::Up => (side.below, e.not(negative)),
    };
    let [larger, smaller] = [1, -1].map(|step| e.binary_imm(Add, bits, step));
    let moved = e.select(grows, larger, smaller);
    let bits = e.select(wrong, moved, bits);
    e.cast(Cast::Bitcast, ty, bits)
}

/// A half's bits or a float as a float of at least its width.
pub fn widen(e: &mut Body, value: Value, ty: Type) -> Value {
    let value =
        if e.ty(value) == Type::I16 { e.cast(Cast::HalfToF, Type::F32, value) } else { value };
    e.cast(Cast::FExt, ty, value)
}

/// Rounds a float to a narrower one, or to the bits of a half, once. `finer` tells on which side
/// of the exact value the float itself lies.
pub fn narrow(
    e: &mut Body,
    wide: Value,
    ty: Type,
    rounding: Rounding,
    finer: Option<Side>,
) -> Value {
    let from = e.ty(wide);
    let mut nearest = e.cast(Cast::FDemote, Type::F32, wide);
    if ty == Type::I16 {
        if from == Type::F64 {
            nearest = to_odd(e, nearest, wide);
        }
        nearest = e.cast(Cast::FToHalf, ty, nearest);
    }
    if rounding == Rounding::Nearest {
        return nearest;
    }
    let back = widen(e, nearest, from);
    let side = Side::of(e, back, wide);
    let side = finer.map_or(side, |finer| side.or(e, finer));
    direct(e, nearest, side, rounding)
}

/// The neighbour with an odd last bit, unless `nearest` is exact. Rounding that again is harmless.
fn to_odd(e: &mut Body, nearest: Value, exact: Value) -> Value {
    let back = widen(e, nearest, Type::F64);
    let side = Side::of(e, back, exact);
    let cut = direct(e, nearest, side, Rounding::Zero);
    let inexact = e.binary(Or, side.above, side.below);
    let [bits, last] = [cut, inexact].map(|value| e.reshape(value, Type::I32, false));
    let odd = e.binary(Or, bits, last);
    e.cast(Cast::Bitcast, Type::F32, odd)
}

/// The sum of two doubles, rounded once to a float.
pub fn sum(e: &mut Body, mut a: Value, mut b: Value, rounding: Rounding) -> Value {
    // Terms that cancel give -0 only when rounding down, which is rounding up with the signs turned.
    if rounding == Rounding::Down {
        [a, b] = [a, b].map(|term| e.unary(UnOp::FNeg, term));
        let turned = sum(e, a, b, Rounding::Up);
        return e.unary(UnOp::FNeg, turned);
    }
    // Knuth's two-sum gives what the addition lost.
    let total = e.binary(FAdd, a, b);
    let b_part = e.binary(FSub, total, a);
    let a_part = e.binary(FSub, total, b_part);
    let (a_lost, b_lost) = (e.binary(FSub, a, a_part), e.binary(FSub, b, b_part));
    let (lost, zero) = (e.binary(FAdd, a_lost, b_lost), e.float(Type::F64, 0.0));
    let side = Side::of(e, zero, lost);
    narrow(e, total, Type::F32, rounding, Some(side))
}
