//! The common functions, and all that take a minimum or a maximum.

use std::f64::consts::PI;

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cmp, Value};

use super::maths::copysign;
use crate::emit::Emitter;
use crate::signature::{Expand::Real, *};

const UNARY: &[Signature] = &[any(FLOATS, &[T], T)];
const BOUND: &[Signature] = &[any(NUMBERS, &[T, T], T), any(NUMBERS, &[T, LANE], T)];
const FLOAT_BOUND: &[Signature] = &[any(FLOATS, &[T, T], T), any(FLOATS, &[T, LANE], T)];

pub const ROWS: &[Row] = &[
    row("min", BOUND, Real(|e, a| min_or_max(e, Side::Least, a[0], a[1]))),
    row("max", BOUND, Real(|e, a| min_or_max(e, Side::Greatest, a[0], a[1]))),
    row("fmin", FLOAT_BOUND, Real(|e, a| bound_of_numbers(e, Side::Least, a[0], a[1]))),
    row("fmax", FLOAT_BOUND, Real(|e, a| bound_of_numbers(e, Side::Greatest, a[0], a[1]))),
    row("clamp", &[any(NUMBERS, &[T, T, T], T), any(NUMBERS, &[T, LANE, LANE], T)], Real(clamp)),
    row("degrees", UNARY, Real(|e, a| e.binary_float(FMul, a[0], 180.0 / PI))),
    row("radians", UNARY, Real(|e, a| e.binary_float(FMul, a[0], PI / 180.0))),
    row("sign", UNARY, Real(sign)),
    row("mix", &[any(FLOATS, &[T, T, T], T), any(FLOATS, &[T, T, LANE], T)], Real(mix)),
    row("step", &[any(FLOATS, &[T, T], T), any(FLOATS, &[LANE, T], T)], Real(step)),
    row(
        "smoothstep",
        &[any(FLOATS, &[T, T, T], T), any(FLOATS, &[LANE, LANE, T], T)],
        Real(smoothstep),
    ),
];

#[derive(Clone, Copy)]
enum Side {
    Least,
    Greatest,
}

/// A constant goes second, where it wins over a NaN.
fn constant_last(e: &Emitter, a: Value, b: Value) -> (Value, Value) {
    if e.func.as_const(a).is_some() { (b, a) } else { (a, b) }
}

/// Of two floats that are not in order, such as the two zeros, the specification asks for `x`.
/// A constant `y` wins instead, so that `max(x, 0.0f)` is one instruction and never a NaN.
fn min_or_max(e: &mut Emitter, side: Side, x: Value, y: Value) -> Value {
    let swapped = e.scalar().is_float() && e.func.as_const(y).is_none();
    if swapped { bound(e, side, y, x) } else { bound(e, side, x, y) }
}

/// Of two floats that are not in order, gives a constant if there is one, and otherwise `b`.
fn bound(e: &mut Emitter, side: Side, a: Value, b: Value) -> Value {
    let (a, b) = constant_last(e, a, b);
    let op = match side {
        Side::Least if e.scalar().is_float() => return e.at_most(a, b),
        Side::Greatest if e.scalar().is_float() => return e.at_least(a, b),
        Side::Least => e.by_sign(SMin, UMin),
        Side::Greatest => e.by_sign(SMax, UMax),
    };
    e.binary(op, a, b)
}

/// `fmin` and `fmax`, which pass over a NaN. That costs nothing if an operand is a constant.
fn bound_of_numbers(e: &mut Emitter, side: Side, a: Value, b: Value) -> Value {
    let result = bound(e, side, a, b);
    if !e.scalar().is_float() {
        return result;
    }
    let (a, b) = constant_last(e, a, b);
    let missing = e.is_nan(b);
    e.pick(missing, a, result)
}

fn clamp(e: &mut Emitter, a: &[Value]) -> Value {
    let raised = bound_of_numbers(e, Side::Greatest, a[0], a[1]);
    bound_of_numbers(e, Side::Least, raised, a[2])
}

fn sign(e: &mut Emitter, a: &[Value]) -> Value {
    let [zero, one] = [0.0, 1.0].map(|value| e.float_like(a[0], value));
    let (unit, is_zero) = (copysign(e, &[one, a[0]]), e.cmp(Cmp::FEq, a[0], zero));
    let (of_number, is_nan) = (e.select(is_zero, a[0], unit), e.is_nan(a[0]));
    e.select(is_nan, zero, of_number)
}

fn mix(e: &mut Emitter, a: &[Value]) -> Value {
    let span = e.binary(FSub, a[1], a[0]);
    e.fma(span, a[2], a[0])
}

fn step(e: &mut Emitter, a: &[Value]) -> Value {
    let [zero, one] = [0.0, 1.0].map(|value| e.float_like(a[0], value));
    let below = e.cmp(Cmp::FLt, a[1], a[0]);
    e.select(below, zero, one)
}

fn smoothstep(e: &mut Emitter, a: &[Value]) -> Value {
    let [zero, one, minus_two, three] = [0.0, 1.0, -2.0, 3.0].map(|x| e.float_like(a[0], x));
    let [distance, span] = [a[2], a[1]].map(|end| e.binary(FSub, end, a[0]));
    let t = e.binary(FDiv, distance, span);
    let t = clamp(e, &[t, zero, one]);
    let (square, slope) = (e.binary(FMul, t, t), e.fma(t, minus_two, three));
    e.binary(FMul, square, slope)
}
