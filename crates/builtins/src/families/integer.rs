//! The integer functions. `min`, `max` and `clamp` are with the common functions.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{Cast, Cmp, Type, UnOp, Value};

use super::convert::saturate;
use crate::Scalar;
use crate::emit::Emitter;
use crate::signature::{Expand::Each, *};

const UNARY: &[Signature] = &[any(INTEGERS, &[T], T)];
const BINARY: &[Signature] = &[any(INTEGERS, &[T, T], T)];
const TERNARY: &[Signature] = &[any(INTEGERS, &[T, T, T], T)];
const WORDS: &[Scalar] = &[Scalar::Int, Scalar::UInt];
const BELOW_LONG: &[Scalar] = INTEGERS.split_at(6).0;
const DOUBLED: Shape = |c| c.of(Scalar::integer(2 * c.scalar.bytes(), c.scalar.is_signed()));

pub const ROWS: &[Row] = &[
    row("abs", &[any(INTEGERS, &[T], UNSIGNED)], Each(abs)),
    row("abs_diff", &[any(INTEGERS, &[T, T], UNSIGNED)], Each(abs_diff)),
    row("add_sat", BINARY, Each(|e, a| saturating_sum(e, a[0], a[1], e.scalar().is_signed()))),
    row("sub_sat", BINARY, Each(sub_sat)),
    row("hadd", BINARY, Each(|e, a| mean(e, a, And, Add))),
    row("rhadd", BINARY, Each(|e, a| mean(e, a, Or, Sub))),
    row("clz", UNARY, Each(|e, a| e.unary(UnOp::Clz, a[0]))),
    row("ctz", UNARY, Each(|e, a| e.unary(UnOp::Ctz, a[0]))),
    row("popcount", UNARY, Each(|e, a| e.unary(UnOp::Popcnt, a[0]))),
    row("rotate", BINARY, Each(|e, a| e.binary(RotL, a[0], a[1]))),
    row("mul_hi", BINARY, Each(mul_hi)),
    row("mad_hi", TERNARY, Each(mad_hi)),
    row("mad_sat", TERNARY, Each(mad_sat)),
    row("upsample", &[any(BELOW_LONG, &[T, UNSIGNED], DOUBLED)], Each(upsample)),
    // Operands beyond 24 bits give what the implementation likes, and a full product is cheapest.
    row("mul24", &[any(WORDS, &[T, T], T)], Each(|e, a| e.binary(Mul, a[0], a[1]))),
    row("mad24", &[any(WORDS, &[T, T, T], T)], Each(mad24)),
];

fn abs(e: &mut Emitter, a: &[Value]) -> Value {
    if !e.scalar().is_signed() {
        return a[0];
    }
    let negated = e.negate(a[0]);
    e.binary(SMax, a[0], negated)
}

fn abs_diff(e: &mut Emitter, a: &[Value]) -> Value {
    let [high, low] = e.by_sign([SMax, SMin], [UMax, UMin]).map(|op| e.binary(op, a[0], a[1]));
    e.binary(Sub, high, low)
}

/// The greatest signed value, or the least if `like` is negative.
fn extreme(e: &mut Emitter, like: Value) -> Value {
    let ty = e.ty(like);
    let sign = e.binary_imm(AShr, like, i64::from(ty.bits()) - 1);
    e.binary_imm(Xor, sign, (ty.mask() >> 1) as i64)
}

/// A signed result overflowed if its sign differs from that of `first`, and `suspect` is negative.
fn unless_overflowed(e: &mut Emitter, result: Value, first: Value, suspect: Value) -> Value {
    let changed = e.binary(Xor, first, result);
    let both = e.binary(And, changed, suspect);
    let (overflowed, limit) = (e.sign_of(both), extreme(e, first));
    e.select(overflowed, limit, result)
}

pub fn saturating_sum(e: &mut Emitter, a: Value, b: Value, signed: bool) -> Value {
    if signed {
        let sum = e.binary(Add, a, b);
        let suspect = e.binary(Xor, b, sum);
        return unless_overflowed(e, sum, a, suspect);
    }
    let room = e.not(b);
    let fitting = e.binary(UMin, a, room);
    e.binary(Add, fitting, b)
}

fn sub_sat(e: &mut Emitter, a: &[Value]) -> Value {
    if e.scalar().is_signed() {
        let (difference, suspect) = (e.binary(Sub, a[0], a[1]), e.binary(Xor, a[0], a[1]));
        return unless_overflowed(e, difference, a[0], suspect);
    }
    let enough = e.binary(UMax, a[0], a[1]);
    e.binary(Sub, enough, a[1])
}

/// `a + b` is `2 (a & b) + (a ^ b)` and also `2 (a | b) - (a ^ b)`. Their halves round down and up.
fn mean(e: &mut Emitter, a: &[Value], shared: BinOp, join: BinOp) -> Value {
    let (shared, differing) = (e.binary(shared, a[0], a[1]), e.binary(Xor, a[0], a[1]));
    let shift = e.by_sign(AShr, LShr);
    let halved = e.binary_imm(shift, differing, 1);
    e.binary(join, shared, halved)
}

fn mul_hi(e: &mut Emitter, a: &[Value]) -> Value {
    let op = e.by_sign(SMulHi, UMulHi);
    e.binary(op, a[0], a[1])
}

fn mad_hi(e: &mut Emitter, a: &[Value]) -> Value {
    let high = mul_hi(e, a);
    e.binary(Add, high, a[2])
}

fn mad24(e: &mut Emitter, a: &[Value]) -> Value {
    let product = e.binary(Mul, a[0], a[1]);
    e.binary(Add, product, a[2])
}

fn mad_sat(e: &mut Emitter, a: &[Value]) -> Value {
    let (scalar, signed) = (e.scalar(), e.scalar().is_signed());
    if scalar.bits() < 64 {
        let wide = Scalar::integer((2 * scalar.bytes()).max(4), signed);
        let operands = e.map(a, |e, operand| e.resize(wide.ir(), operand, signed));
        let exact = mad24(e, &operands);
        return saturate(e, exact, wide, scalar);
    }
    // The exact result has two words, and fits if the high one only extends the low one.
    let (low, high) = (mad24(e, a), mul_hi(e, a));
    let carried = e.cmp(Cmp::ULt, low, a[2]);
    let carry = e.cast(Cast::ZExt, Type::I64, carried);
    let high = e.binary(Add, high, carry);
    let (fits, limit) = if signed {
        let [addend_high, extension] = [a[2], low].map(|word| e.binary_imm(AShr, word, 63));
        let high = e.binary(Add, high, addend_high);
        (e.cmp(Cmp::Eq, high, extension), extreme(e, high))
    } else {
        (e.cmp_imm(Cmp::Eq, high, 0), e.int(Type::I64, -1))
    };
    e.select(fits, low, limit)
}

fn upsample(e: &mut Emitter, a: &[Value]) -> Value {
    let half = e.scalar();
    let whole = Scalar::integer(2 * half.bytes(), false).ir();
    let [high, low] = [a[0], a[1]].map(|part| e.cast(Cast::ZExt, whole, part));
    let high = e.binary_imm(Shl, high, half.bits().into());
    e.binary(Or, high, low)
}
