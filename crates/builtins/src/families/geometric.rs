//! The geometric functions.
//!
//! `length` and `normalize` must not overflow or underflow on the way. They sum the squares as they
//! come, and start again with a scaled vector only if that sum is out of range.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cmp, Type, UnOp, Value};

use super::bits;
use super::maths::{copysign, rsqrt};
use crate::Scalar;
use crate::emit::Emitter;
use crate::signature::{Expand::Whole, *};

const SINGLE: &[Scalar] = &[Scalar::Float];

const fn short(scalars: &'static [Scalar], params: &'static [Shape], result: Shape) -> Signature {
    any(scalars, params, result).with_lanes(&[1, 2, 3, 4])
}

pub const ROWS: &[Row] = &[
    row(
        "dot",
        &[short(FLOATS, &[T, T], LANE), bits::DOTS[0], bits::DOTS[1]],
        Whole(|e, a| match e.scalar().is_float() {
            true => e.in_float(a, |e, a| vec![dot(e, &a[0], &a[1])]),
            false => bits::dot(e, a),
        }),
    ),
    row(
        "cross",
        &[any(FLOATS, &[T, T], T).with_lanes(&[3, 4])],
        Whole(|e, a| e.in_float(a, cross)),
    ),
    row("length", &[short(FLOATS, &[T], LANE)], Whole(|e, a| e.in_float(a, length))),
    row("distance", &[short(FLOATS, &[T, T], LANE)], Whole(|e, a| e.in_float(a, distance))),
    row("normalize", &[short(FLOATS, &[T], T)], Whole(|e, a| e.in_float(a, normalize))),
    row("fast_length", &[short(SINGLE, &[T], LANE)], Whole(length)),
    row("fast_distance", &[short(SINGLE, &[T, T], LANE)], Whole(distance)),
    row("fast_normalize", &[short(SINGLE, &[T], T)], Whole(normalize)),
];

/// Powers of two for one floating-point type.
struct Range {
    /// A sum of squares below this may have lost digits.
    least_sum: i32,
    /// These bring the squares of a tiny and of a huge vector into range.
    enlarge: i32,
    shrink: i32,
}

impl Range {
    fn of(ty: Type) -> Self {
        match ty {
            Type::F32 => Self { least_sum: -100, enlarge: 100, shrink: -66 },
            _ => Self { least_sum: -900, enlarge: 600, shrink: -600 },
        }
    }
}

fn is_fast(e: &Emitter) -> bool {
    e.name().starts_with("fast_")
}

fn dot(e: &mut Emitter, a: &[Value], b: &[Value]) -> Value {
    let first = e.binary(FMul, a[0], b[0]);
    a.iter().zip(b).skip(1).fold(first, |sum, (&a, &b)| e.fma(a, b, sum))
}

/// Not fused, so that the product of a vector with itself is exactly zero.
fn cross(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let (a, b) = (&args[0], &args[1]);
    let mut product = vec![e.float_like(a[0], 0.0); a.len()];
    for (lane, (i, j)) in product.iter_mut().zip([(1, 2), (2, 0), (0, 1)]) {
        let (plus, minus) = (e.binary(FMul, a[i], b[j]), e.binary(FMul, a[j], b[i]));
        *lane = e.binary(FSub, plus, minus);
    }
    product
}

fn out_of_range(e: &mut Emitter, sum: Value) -> Value {
    let least = e.float_like(sum, 2f64.powi(Range::of(e.ty(sum)).least_sum));
    let infinity = e.float_like(sum, f64::INFINITY);
    let (tiny, huge) = (e.cmp(Cmp::FLt, sum, least), e.cmp(Cmp::FEq, sum, infinity));
    e.binary(Or, tiny, huge)
}

/// The factor for a vector whose sum of squares is out of range, and its reciprocal.
fn scale_for(e: &mut Emitter, sum: Value) -> [Value; 2] {
    let Range { enlarge, shrink, .. } = Range::of(e.ty(sum));
    let one = e.float_like(sum, 1.0);
    let tiny = e.cmp(Cmp::FLt, sum, one);
    [1, -1].map(|sign| {
        let [up, down] = [enlarge, shrink].map(|power| e.float_like(sum, 2f64.powi(sign * power)));
        e.select(tiny, up, down)
    })
}

fn scaled(e: &mut Emitter, vector: &[Value], factor: Value) -> Vec<Value> {
    e.map(vector, |e, lane| e.binary(FMul, lane, factor))
}

fn length(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let vector = &args[0];
    if let [lane] = vector[..] {
        return vec![e.unary(UnOp::FAbs, lane)];
    }
    let sum = dot(e, vector, vector);
    let root = e.unary(UnOp::Sqrt, sum);
    if is_fast(e) || e.unit.relaxed_math || e.scalar() == Scalar::Half {
        return vec![root];
    }
    let rescale = |e: &mut Emitter| {
        let [factor, back] = scale_for(e, sum);
        let vector = scaled(e, vector, factor);
        let sum = dot(e, &vector, &vector);
        let root = e.unary(UnOp::Sqrt, sum);
        vec![e.binary(FMul, root, back)]
    };
    let rare = out_of_range(e, sum);
    e.either(rare, rescale, |_| vec![root])
}

fn distance(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let lanes = args[0].iter().zip(&args[1]);
    let difference = lanes.map(|(&a, &b)| e.binary(FSub, a, b)).collect();
    length(e, &[difference])
}

fn normalize(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let vector = &args[0];
    let sum = dot(e, vector, vector);
    if is_fast(e) || e.unit.relaxed_math {
        let factor = rsqrt_unless_zero(e, sum);
        return scaled(e, vector, factor);
    }
    let (factor, rare) = (rsqrt(e, sum), out_of_range(e, sum));
    let unit = scaled(e, vector, factor);
    e.either(rare, |e| normalize_extreme(e, vector, sum), |_| unit)
}

/// One for zero, so that a zero vector is normalised to itself.
fn rsqrt_unless_zero(e: &mut Emitter, sum: Value) -> Value {
    let [zero, one] = [0.0, 1.0].map(|value| e.float_like(sum, value));
    let is_zero = e.cmp(Cmp::FEq, sum, zero);
    let sum = e.select(is_zero, one, sum);
    rsqrt(e, sum)
}

/// Infinite lanes count as ones, and beside them all others as zeros. A tiny vector is enlarged
/// before it is divided, but a huge one is shrunk afterwards, or its small lanes would underflow.
fn normalize_extreme(e: &mut Emitter, vector: &[Value], sum: Value) -> Vec<Value> {
    let [zero, one] = [0.0, 1.0].map(|value| e.float_like(sum, value));
    let infinite = e.map(vector, Emitter::is_infinite);
    let any = infinite[1..].iter().fold(infinite[0], |any, &lane| e.binary(Or, any, lane));
    let [factor, _] = scale_for(e, sum);
    let (enlarge, shrink) = (e.at_least(factor, one), e.at_most(factor, one));
    let (before, after) = (e.select(any, zero, enlarge), e.select(any, one, shrink));
    let lanes = vector.iter().zip(infinite).map(|(&lane, infinite)| {
        let (unit, finite) = (copysign(e, &[one, lane]), e.binary(FMul, lane, before));
        e.select(infinite, unit, finite)
    });
    let vector: Vec<_> = lanes.collect();
    let in_range = scaled(e, &vector, after);
    let sum = dot(e, &in_range, &in_range);
    let factor = rsqrt_unless_zero(e, sum);
    let divided = scaled(e, &vector, factor);
    scaled(e, &divided, after)
}
