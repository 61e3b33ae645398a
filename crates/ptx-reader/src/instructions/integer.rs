//! Integer arithmetic.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{Cast, Cmp, Type, Value};

use crate::body::Body;
use crate::form::{Modifiers, Row, row};

pub const ROWS: &[Row] = &[
    row("add INT", "TTT", |e, _, a| e.binary(Add, a[0], a[1])),
    row("sub INT", "TTT", |e, _, a| e.binary(Sub, a[0], a[1])),
    row("add sat s32", "TTT", |e, _, a| saturating(e, Add, a[0], a[1])),
    row("sub sat s32", "TTT", |e, _, a| saturating(e, Sub, a[0], a[1])),
    row("add|sub cc WORD", "TTT", |e, m, a| carrying(e, m, a[0], a[1])),
    row("addc|subc [cc] WORD", "TTT", |e, m, a| carrying(e, m, a[0], a[1])),
    row("mul lo|hi INT", "TTT", product),
    row("mul wide u16|u32|s16|s32", "WTT", product),
    row("mad lo|hi INT", "TTTT", multiply_add),
    row("mad wide u16|u32|s16|s32", "WTTW", multiply_add),
    row("mad hi sat s32", "TTTT", multiply_add),
    row("mad lo|hi cc WORD", "TTTT", multiply_add),
    row("madc lo|hi [cc] WORD", "TTTT", multiply_add),
    row("mul24 lo|hi u32|s32", "TTT", product),
    row("mad24 lo|hi u32|s32", "TTTT", multiply_add),
    row("mad24 hi sat s32", "TTTT", multiply_add),
    row("div INT", "TTT", |e, m, a| divide(e, m.by_sign(SDiv, UDiv), a)),
    row("rem INT", "TTT", |e, m, a| divide(e, m.by_sign(SRem, URem), a)),
    row("min INT", "TTT", |e, m, a| e.binary(m.by_sign(SMin, UMin), a[0], a[1])),
    row("max INT", "TTT", |e, m, a| e.binary(m.by_sign(SMax, UMax), a[0], a[1])),
    row("neg s16|s32|s64", "TT", |e, _, a| negate(e, a[0])),
    row("abs s16|s32|s64", "TT", |e, _, a| {
        let negated = negate(e, a[0]);
        e.binary(SMax, a[0], negated)
    }),
    row("sad INT", "TTTT", |e, m, a| {
        let [high, low] = m.by_sign([SMax, SMin], [UMax, UMin]).map(|op| e.binary(op, a[0], a[1]));
        let distance = e.binary(Sub, high, low);
        e.binary(Add, distance, a[2])
    }),
    row("dp4a u32|s32 u32|s32", "UTSU", dot).since(50, 61),
    row("dp2a lo|hi u32|s32 u32|s32", "UTSU", dot).since(50, 61),
];

fn negate(e: &mut Body, a: Value) -> Value {
    let zero = e.b.int(e.ty(a), 0);
    e.binary(Sub, zero, a)
}

fn saturating(e: &mut Body, op: BinOp, a: Value, b: Value) -> Value {
    let [a, b] = [a, b].map(|narrow| e.cast(Cast::SExt, Type::I64, narrow));
    let exact = e.binary(op, a, b);
    let raised = e.binary_imm(SMax, exact, i32::MIN.into());
    let clamped = e.binary_imm(SMin, raised, i32::MAX.into());
    e.cast(Cast::Trunc, Type::I32, clamped)
}

/// An addition or subtraction that takes the carry flag, sets it, or both.
fn carrying(e: &mut Body, m: &Modifiers, a: Value, b: Value) -> Value {
    let op = if m.opcode.starts_with("sub") { Sub } else { Add };
    let step = |e: &mut Body, a, b| {
        let result = e.binary(op, a, b);
        (result, if op == Add { e.cmp(Cmp::ULt, result, a) } else { e.cmp(Cmp::ULt, a, b) })
    };
    let (mut result, mut carry) = step(e, a, b);
    if m.opcode.ends_with('c') {
        let flag = e.get(e.carry);
        let flag = e.cast(Cast::ZExt, m.ty.ir(), flag);
        let second;
        (result, second) = step(e, result, flag);
        carry = e.binary(Or, carry, second);
    }
    if m.has("cc") {
        e.set(e.carry, carry);
    }
    result
}

/// `bits` bits of a 32-bit value, from `start` on, extended.
fn field(e: &mut Body, value: Value, start: i64, bits: i64, signed: bool) -> Value {
    let top = e.binary_imm(Shl, value, 32 - start - bits);
    e.binary_imm(if signed { AShr } else { LShr }, top, 32 - bits)
}

fn product(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let (signed, mut a) = (m.ty.is_signed(), [a[0], a[1]]);
    let short = m.opcode.ends_with("24");
    if short {
        a = a.map(|factor| field(e, factor, 0, 24, signed));
    }
    if m.has("lo") {
        return e.binary(Mul, a[0], a[1]);
    }
    if m.has("hi") && !short {
        return e.binary(m.by_sign(SMulHi, UMulHi), a[0], a[1]);
    }
    let wide = if m.ty.bits == 16 { Type::I32 } else { Type::I64 };
    a = a.map(|factor| e.resize(wide, factor, signed));
    let whole = e.binary(Mul, a[0], a[1]);
    if !short {
        return whole;
    }
    let high = e.binary_imm(LShr, whole, 16);
    e.cast(Cast::Trunc, Type::I32, high)
}

fn multiply_add(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let product = product(e, m, a);
    if m.has("sat") {
        saturating(e, Add, product, a[2])
    } else if m.has("cc") || m.opcode == "madc" {
        carrying(e, m, product, a[2])
    } else {
        e.binary(Add, a[2], product)
    }
}

fn divide(e: &mut Body, op: BinOp, a: &[Value]) -> Value {
    let result = e.binary(op, a[0], a[1]);
    if !e.is_strict() {
        return result;
    }
    let (by_zero, ones) = (e.cmp_imm(Cmp::Eq, a[1], 0), e.b.int(e.ty(result), -1));
    e.select(by_zero, ones, result)
}

/// The products of four bytes with four, or of two half words with two bytes, and a sum so far.
fn dot(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let (count, first) = m.pick(&[("lo", (2, 0)), ("hi", (2, 2))]).unwrap_or((4, 0));
    (0..count).fold(a[2], |sum, index| {
        let left = field(e, a[0], index * 32 / count, 32 / count, m.ty.is_signed());
        let right = field(e, a[1], (first + index) * 8, 8, m.source.is_signed());
        let product = e.binary(Mul, left, right);
        e.binary(Add, sum, product)
    })
}
