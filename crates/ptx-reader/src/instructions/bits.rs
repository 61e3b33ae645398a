//! Logic, shifts and bit fields. PTX clamps a shift's count, where the IR wraps it.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{Cast, Cmp, Type, UnOp, Value};

use crate::Result;
use crate::body::Body;
use crate::form::{Modifiers, Row, custom, exactly, row};
use crate::lex::Number;
use crate::syntax::Operand;

pub const ROWS: &[Row] = &[
    row("and pred|BITS", "TTT", |e, _, a| e.binary(And, a[0], a[1])),
    row("or pred|BITS", "TTT", |e, _, a| e.binary(Or, a[0], a[1])),
    row("xor pred|BITS", "TTT", |e, _, a| e.binary(Xor, a[0], a[1])),
    row("not pred|BITS", "TT", |e, _, a| e.not(a[0])),
    row("cnot BITS", "TT", |e, m, a| {
        let is_zero = e.cmp_imm(Cmp::Eq, a[0], 0);
        e.cast(Cast::ZExt, m.ty.ir(), is_zero)
    }),
    custom("lop3 b32", by_truth_table).since(43, 50),
    row("shl BITS", "TTU", |e, _, a| shift(e, Shl, a[0], a[1])),
    row("shr BITS|INT", "TTU", |e, m, a| shift(e, m.by_sign(AShr, LShr), a[0], a[1])),
    row("shf l|r clamp|wrap b32", "TTTU", funnel_shift).since(31, 32),
    row("popc b32|b64", "UT", |e, _, a| count(e, UnOp::Popcnt, a[0])),
    row("clz b32|b64", "UT", |e, _, a| count(e, UnOp::Clz, a[0])),
    row("bfind [shiftamt] WORD", "UT", find),
    row("brev b32|b64", "TT", reverse),
    row("bfe WORD", "TTUU", extract),
    row("bfi b32|b64", "TTTUU", insert),
    row("prmt b32", "TTTT", permute),
];

fn shift(e: &mut Body, op: BinOp, value: Value, count: Value) -> Value {
    let ty = e.ty(value);
    let last = i64::from(ty.bits()) - 1;
    let limited = if op == AShr { e.binary_imm(UMin, count, last) } else { count };
    let limited = e.resize(ty, limited, false);
    let shifted = e.binary(op, value, limited);
    if op == AShr {
        return shifted;
    }
    let (within, zero) = (e.cmp_imm(Cmp::ULe, count, last), e.int(ty, 0));
    e.select(within, shifted, zero)
}

/// Two words as one value, the first in the low half.
pub fn join(e: &mut Body, low: Value, high: Value) -> Value {
    let bits = e.ty(low).bits();
    let ty = Type::int(bits / 4).unwrap_or(Type::I64);
    let [low, high] = [low, high].map(|half| e.reshape(half, ty, false));
    let high = e.binary_imm(Shl, high, bits.into());
    e.binary(Or, low, high)
}

/// The part of an integer that has this type and this index, counted from the low end.
pub fn part(e: &mut Body, whole: Value, ty: Type, index: u32) -> Value {
    let moved =
        if index == 0 { whole } else { e.binary_imm(LShr, whole, (index * ty.bits()).into()) };
    e.reshape(moved, ty, false)
}

fn funnel_shift(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let left = m.has("l");
    if a[0] == a[1] && m.has("wrap") {
        let count = if left { a[2] } else { e.binary_imm(Mul, a[2], -1) };
        return e.binary(RotL, a[0], count);
    }
    let count =
        if m.has("wrap") { e.binary_imm(And, a[2], 31) } else { e.binary_imm(UMin, a[2], 32) };
    let whole = e.int(Type::I32, 32);
    let rest = e.binary(Sub, whole, count);
    let (down, up) = if left { (rest, count) } else { (count, rest) };
    let (low, high) = (shift(e, LShr, a[0], down), shift(e, Shl, a[1], up));
    e.binary(Or, low, high)
}

fn by_truth_table<'a>(e: &mut Body<'a, '_>, m: &Modifiers, operands: &[Operand<'a>]) -> Result<()> {
    let [result, a, b, c, Operand::Number(Number::Integer(table @ 0..256))] = exactly(operands)?
    else {
        bail!("the truth table is a number below 256");
    };
    let inputs = [e.read(c, m.ty)?, e.read(b, m.ty)?, e.read(a, m.ty)?];
    let mut sum = e.int(Type::I32, 0);
    for line in (0..8).filter(|line| table >> line & 1 != 0) {
        let mut term = e.int(Type::I32, -1);
        for (bit, &input) in inputs.iter().enumerate() {
            let factor = if line >> bit & 1 != 0 { input } else { e.not(input) };
            term = e.binary(And, term, factor);
        }
        sum = e.binary(Or, sum, term);
    }
    e.write(result, m.ty, sum)
}

fn count(e: &mut Body, op: UnOp, a: Value) -> Value {
    let count = e.unary(op, a);
    e.cast(Cast::Trunc, Type::I32, count)
}

/// The highest bit that is not a sign bit, or all ones.
fn find(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let (last, mut value) = (i64::from(m.ty.bits) - 1, a[0]);
    if m.ty.is_signed() {
        let signs = e.binary_imm(AShr, value, last);
        value = e.binary(Xor, value, signs);
    }
    let zeros = count(e, UnOp::Clz, value);
    let found = if m.has("shiftamt") { zeros } else { e.binary_imm(Xor, zeros, last) };
    let (is_zero, none) = (e.cmp_imm(Cmp::Eq, value, 0), e.int(Type::I32, -1));
    e.select(is_zero, none, found)
}

fn reverse(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    (0..m.ty.bits.ilog2()).map(|power| 1i64 << power).fold(a[0], |value, step| {
        let lower = (u64::MAX / ((1 << step) + 1)) as i64;
        let (low, high) = (e.binary_imm(And, value, lower), e.binary_imm(LShr, value, step));
        let (up, down) = (e.binary_imm(Shl, low, step), e.binary_imm(And, high, lower));
        e.binary(Or, up, down)
    })
}

/// The low `length` bits.
fn ones(e: &mut Body, ty: Type, length: Value) -> Value {
    let all = e.int(ty, -1);
    let above = shift(e, Shl, all, length);
    e.not(above)
}

/// A field's start or length. The hardware reads one byte of it for 32 bits, and all of it for 64.
fn bound(e: &mut Body, m: &Modifiers, operand: Value) -> Value {
    if m.ty.bits == 32 { e.binary_imm(And, operand, 0xff) } else { operand }
}

fn extract(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let [start, length] = [a[1], a[2]].map(|operand| bound(e, m, operand));
    let moved = shift(e, m.by_sign(AShr, LShr), a[0], start);
    let mask = ones(e, m.ty.ir(), length);
    let field = e.binary(And, moved, mask);
    if !m.ty.is_signed() {
        return field;
    }
    let below = e.binary_imm(LShr, mask, 1);
    let sign = e.binary(Xor, mask, below);
    let flipped = e.binary(Xor, field, sign);
    e.binary(Sub, flipped, sign)
}

fn insert(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let [start, length] = [a[2], a[3]].map(|operand| bound(e, m, operand));
    let mask = ones(e, m.ty.ir(), length);
    let [mask, field] = [mask, a[0]].map(|value| shift(e, Shl, value, start));
    let changes = e.binary(Xor, field, a[1]);
    let changes = e.binary(And, changes, mask);
    e.binary(Xor, a[1], changes)
}

/// Each four bits of the selector choose one of eight bytes, or that byte's sign.
fn permute(e: &mut Body, _: &Modifiers, a: &[Value]) -> Value {
    let zero = e.int(Type::I32, 0);
    (0..4).fold(zero, |result, index| {
        let selector = e.binary_imm(LShr, a[2], 4 * index);
        let [second, signs] = [4, 8].map(|bit| {
            let bit = e.binary_imm(And, selector, bit);
            e.cmp_imm(Cmp::Ne, bit, 0)
        });
        let (word, start) = (e.select(second, a[1], a[0]), e.binary_imm(Shl, selector, 3));
        let moved = e.binary(LShr, word, start);
        let byte = e.cast(Cast::Trunc, Type::I8, moved);
        let sign = e.binary_imm(AShr, byte, 7);
        let byte = e.select(signs, sign, byte);
        let byte = e.cast(Cast::ZExt, Type::I32, byte);
        let placed = e.binary_imm(Shl, byte, 8 * index);
        e.binary(Or, result, placed)
    })
}
