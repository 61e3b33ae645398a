//! The relational functions, and those that choose among their operands: `select` and `shuffle`.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{self as ir, Cast, Cmp, UnOp, Value};

use crate::emit::Emitter;
use crate::signature::Expand::{Each, Real, Whole};
use crate::signature::*;
use crate::{Scalar, Type};

const TRUTH: Shape = |c| if c.lanes == 1 { INT(c) } else { SIGNED(c) };
const TEST: &[Signature] = &[any(FLOATS, &[T], TRUTH)];
const COMPARISON: &[Signature] = &[any(FLOATS, &[T, T], TRUTH)];
const REDUCTION: &[Signature] =
    &[any(&[Scalar::Char, Scalar::Short, Scalar::Int, Scalar::Long], &[T], INT)];

const SHUFFLE_LANES: &[u8] = &[2, 4, 8, 16];
const MASK: Shape = |c| like_mask(c, Scalar::integer(c.scalar.bytes(), false));
const SHUFFLED: Shape = |c| like_mask(c, c.scalar);

pub const ROWS: &[Row] = &[
    row("isequal", COMPARISON, Real(|e, a| compare(e, Cmp::FEq, a[0], a[1]))),
    row("isnotequal", COMPARISON, Real(|e, a| compare(e, Cmp::FNe, a[0], a[1]))),
    row("isless", COMPARISON, Real(|e, a| compare(e, Cmp::FLt, a[0], a[1]))),
    row("islessequal", COMPARISON, Real(|e, a| compare(e, Cmp::FLe, a[0], a[1]))),
    row("isgreater", COMPARISON, Real(|e, a| compare(e, Cmp::FLt, a[1], a[0]))),
    row("isgreaterequal", COMPARISON, Real(|e, a| compare(e, Cmp::FLe, a[1], a[0]))),
    row("islessgreater", COMPARISON, Real(is_less_or_greater)),
    row("isordered", COMPARISON, Real(|e, a| with_themselves(e, a, Cmp::FEq, And))),
    row("isunordered", COMPARISON, Real(|e, a| with_themselves(e, a, Cmp::FNe, Or))),
    row("isnan", TEST, Real(|e, a| compare(e, Cmp::FNe, a[0], a[0]))),
    row("isinf", TEST, Real(|e, a| with_infinity(e, Cmp::FEq, a[0]))),
    row("isfinite", TEST, Real(|e, a| with_infinity(e, Cmp::FLt, a[0]))),
    row("isnormal", TEST, Each(is_normal)),
    row("signbit", TEST, Each(|e, a| sign_bit(e, a[0]))),
    row("any", REDUCTION, Whole(|e, a| reduce_signs(e, &a[0], Or))),
    row("all", REDUCTION, Whole(|e, a| reduce_signs(e, &a[0], And))),
    row("bitselect", &[any(NUMBERS, &[T, T, T], T)], Each(bitselect)),
    row(
        "select",
        &[any(NUMBERS, &[T, T, SIGNED], T), any(NUMBERS, &[T, T, UNSIGNED], T)],
        Each(select),
    ),
    row(
        "shuffle",
        &[any(NUMBERS, &[T, MASK], SHUFFLED).with_lanes(SHUFFLE_LANES)],
        Whole(|e, a| e.map(&a[1], |e, index| lane_at(e, &a[0], index))),
    ),
    row(
        "shuffle2",
        &[any(NUMBERS, &[T, T, MASK], SHUFFLED).with_lanes(SHUFFLE_LANES)],
        Whole(|e, a| e.map(&a[2], |e, index| lane_at(e, &a[..2].concat(), index))),
    ),
];

/// As many lanes as the last argument has.
fn like_mask(choice: &Choice, scalar: Scalar) -> Option<Type> {
    let &Type::Number(_, lanes) = choice.args.last()? else { return None };
    SHUFFLE_LANES.contains(&lanes).then_some(Type::Number(scalar, lanes))
}

/// True is one in a scalar, and all ones in a lane of a vector.
fn truth(e: &mut Emitter, condition: Value) -> Value {
    let (lanes, lane) = (e.lanes(), e.scalar().ir().as_int());
    let (cast, ty) = if lanes == 1 { (Cast::ZExt, ir::Type::I32) } else { (Cast::SExt, lane) };
    e.cast(cast, ty, condition)
}

fn compare(e: &mut Emitter, cmp: Cmp, a: Value, b: Value) -> Value {
    let holds = e.cmp(cmp, a, b);
    truth(e, holds)
}

fn is_less_or_greater(e: &mut Emitter, a: &[Value]) -> Value {
    let (less, greater) = (e.cmp(Cmp::FLt, a[0], a[1]), e.cmp(Cmp::FLt, a[1], a[0]));
    let holds = e.binary(Or, less, greater);
    truth(e, holds)
}

fn with_themselves(e: &mut Emitter, a: &[Value], cmp: Cmp, join: BinOp) -> Value {
    let [first, second] = [a[0], a[1]].map(|each| e.cmp(cmp, each, each));
    let holds = e.binary(join, first, second);
    truth(e, holds)
}

fn with_infinity(e: &mut Emitter, cmp: Cmp, a: Value) -> Value {
    let (magnitude, infinity) = (e.unary(UnOp::FAbs, a), e.float_like(a, f64::INFINITY));
    compare(e, cmp, magnitude, infinity)
}

/// The exponent field is neither all zeros nor all ones.
fn is_normal(e: &mut Emitter, a: &[Value]) -> Value {
    let exponent = match e.scalar() {
        Scalar::Half => 0x7C00,
        Scalar::Float => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits() as i64,
    };
    let bits = e.bits_of(a[0]);
    let field = e.binary_imm(And, bits, exponent);
    let (below, limit) = (e.binary_imm(Sub, field, 1), e.int_like(field, exponent - 1));
    compare(e, Cmp::ULt, below, limit)
}

fn sign_bit(e: &mut Emitter, a: Value) -> Value {
    let set = e.sign_of(a);
    truth(e, set)
}

fn reduce_signs(e: &mut Emitter, lanes: &[Value], join: BinOp) -> Vec<Value> {
    let joined = lanes[1..].iter().fold(lanes[0], |joined, &lane| e.binary(join, joined, lane));
    vec![sign_bit(e, joined)]
}

fn bitselect(e: &mut Emitter, a: &[Value]) -> Value {
    let [zeros, ones, mask] = [a[0], a[1], a[2]].map(|each| e.bits_of(each));
    let differing = e.binary(Xor, zeros, ones);
    let flipped = e.binary(And, differing, mask);
    let bits = e.binary(Xor, zeros, flipped);
    e.bits_as(bits, a[0])
}

fn select(e: &mut Emitter, a: &[Value]) -> Value {
    let second = if e.lanes() == 1 { e.cmp_imm(Cmp::Ne, a[2], 0) } else { e.sign_of(a[2]) };
    e.pick(second, a[1], a[0])
}

/// Each bit of the index halves the lanes that are left. Their number is a power of two.
fn lane_at(e: &mut Emitter, lanes: &[Value], index: Value) -> Value {
    let (mut left, mut bit) = (lanes.to_vec(), 1);
    while left.len() > 1 {
        let masked = e.binary_imm(And, index, bit);
        let odd = e.cmp_imm(Cmp::Ne, masked, 0);
        left = left.chunks(2).map(|pair| e.pick(odd, pair[1], pair[0])).collect();
        bit *= 2;
    }
    left[0]
}
