//! Floating-point arithmetic.
//!
//! A half is computed as a float, and each half of a pair alone. The approximate instructions give
//! what the built-in library gives, which is well within their bounds.

use smallvec::SmallVec;
use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{Cast, Cmp, Op, Type, UnOp, Value};

use super::bits::{join, part};
use super::rounding::{self, Rounding, narrow, widen};
use crate::body::Body;
use crate::form::{Compute, Modifiers, Row, row};
use crate::types::Kind;

/// A row whose function sees floats, with `.ftz`, `.sat` and halves dealt with.
macro_rules! float {
    ($pattern:literal, $operands:literal, $compute:expr) => {
        row($pattern, $operands, |e, m, a| each_lane(e, m, a, $compute))
    };
}

pub const ROWS: &[Row] = &[
    float!("add|sub [ROUND] [ftz] [sat] f32", "TTT", add),
    float!("add|sub [rn] f64", "TTT", add),
    float!("add|sub [rn] [ftz] [sat] HALF", "TTT", add).since(42, 53),
    float!("mul [ROUND] [ftz] [sat] f32", "TTT", multiply),
    float!("mul [rn] f64", "TTT", multiply),
    float!("mul [rn] [ftz] [sat] HALF", "TTT", multiply).since(42, 53),
    float!("fma|mad ROUND [ftz] [sat] f32", "TTTT", fused),
    float!("fma|mad rn f64", "TTTT", fused),
    float!("fma rn [ftz] [sat] HALF", "TTTT", fused).since(42, 53),
    float!("div ROUND|full [ftz] f32", "TTT", divide),
    float!("div approx [ftz] f32", "TTT", divide_quickly),
    float!("div rn f64", "TTT", divide),
    float!("rcp ROUND|approx [ftz] f32", "TT", reciprocal),
    float!("rcp rn f64", "TT", reciprocal),
    float!("rcp approx ftz f64", "TT", reciprocal),
    float!("sqrt ROUND|approx [ftz] f32", "TT", root),
    float!("sqrt rn f64", "TT", root),
    float!("rsqrt approx [ftz] FLOAT", "TT", |e, m, a| {
        let root = root(e, m, a);
        reciprocal(e, m, &[root])
    }),
    float!("sin|cos|lg2|ex2 approx [ftz] f32", "TT", library),
    float!("ex2 approx HALF", "TT", library).since(70, 75),
    float!("tanh approx f32|HALF", "TT", library).since(70, 75),
    float!("neg|abs [ftz] f32", "TT", change_sign),
    float!("neg|abs f64", "TT", change_sign),
    float!("neg [ftz] HALF", "TT", change_sign).since(60, 53),
    float!("abs [ftz] HALF", "TT", change_sign).since(65, 53),
    float!("min|max [ftz] f32", "TTT", extreme),
    float!("min|max f64", "TTT", extreme),
    float!("min|max [ftz] [NaN] f32|HALF", "TTT", extreme).since(70, 80),
    row("copysign FLOAT", "TTT", |e, m, a| {
        let [sign, size] =
            [a[0], a[1]].map(|value| e.cast(Cast::Bitcast, m.ty.ir().as_int(), value));
        let top = 1 << (m.ty.bits - 1);
        let (sign, size) = (e.binary_imm(And, sign, top), e.binary_imm(And, size, !top));
        e.binary(Or, sign, size)
    }),
    row("testp finite|infinite|number|notanumber|normal|subnormal FLOAT", "PT", classify),
];

fn each_lane(e: &mut Body, m: &Modifiers, a: &[Value], compute: Compute) -> Value {
    if m.ty.kind != Kind::Halves {
        return lane(e, m, a, compute);
    }
    let [low, high] = [0, 1].map(|index| {
        let halves: Vec<_> = a.iter().map(|&pair| part(e, pair, Type::I16, index)).collect();
        lane(e, m, &halves, compute)
    });
    join(e, low, high)
}

fn lane(e: &mut Body, m: &Modifiers, a: &[Value], compute: Compute) -> Value {
    let flushed = |e: &mut Body, value| if m.has("ftz") { flush(e, value) } else { value };
    let mut values = SmallVec::<[Value; 3]>::new();
    // A double holds any product of halves, and rounds their sums harmlessly.
    let working = if a.len() == 3 { Type::F64 } else { Type::F32 };
    for &operand in a {
        let value = flushed(e, operand);
        values.push(if m.ty.is_half() { widen(e, value, working) } else { value });
    }
    let mut result = compute(e, m, &values);
    if m.has("sat") {
        result = saturate(e, result);
    }
    if m.ty.is_half() {
        result = narrow(e, result, Type::I16, Rounding::Nearest, None);
    }
    flushed(e, result)
}

/// The bits of the exponent of a float, or of a half.
fn exponent_mask(ty: Type) -> i64 {
    match ty.bits() {
        16 => 0x7c00,
        32 => 0xff << 23,
        _ => 0x7ff << 52,
    }
}

/// Makes a subnormal float, or half, a zero of its sign.
pub fn flush(e: &mut Body, value: Value) -> Value {
    let ty = e.ty(value);
    let bits = e.cast(Cast::Bitcast, ty.as_int(), value);
    let exponent = e.binary_imm(And, bits, exponent_mask(ty));
    let (tiny, sign) =
        (e.cmp_imm(Cmp::Eq, exponent, 0), e.binary_imm(And, bits, 1 << (ty.bits() - 1)));
    let bits = e.select(tiny, sign, bits);
    e.cast(Cast::Bitcast, ty, bits)
}

/// Clamps to the range from zero to one. NaN gives zero.
pub fn saturate(e: &mut Body, value: Value) -> Value {
    let [zero, one] = [0.0, 1.0].map(|bound| e.b.float(e.ty(value), bound));
    let (positive, large) = (e.cmp(Cmp::FLt, zero, value), e.cmp(Cmp::FLt, one, value));
    let limited = e.select(large, one, value);
    e.select(positive, limited, zero)
}

/// Replaces the result with PTX's own NaN where `is_nan`.
fn canonical(e: &mut Body, is_nan: Value, result: Value) -> Value {
    let ty = e.ty(result);
    let nan = e.func.constant(ty, ty.mask() >> 1);
    e.select(is_nan, nan, result)
}

fn doubles<const N: usize>(e: &mut Body, a: [Value; N]) -> [Value; N] {
    a.map(|value| widen(e, value, Type::F64))
}

/// A product or quotient of floats is a float only if it is the same as doubles.
fn rounded(e: &mut Body, m: &Modifiers, op: BinOp, a: Value, b: Value) -> Value {
    if m.rounding() == Rounding::Nearest {
        return e.binary(op, a, b);
    }
    let [a, b] = doubles(e, [a, b]);
    let wide = e.binary(op, a, b);
    narrow(e, wide, Type::F32, m.rounding(), None)
}

/// A value before it went through untyped registers.
fn origin(e: &Body, mut value: Value) -> Value {
    while e.func.op(value) == Op::Cast(Cast::Bitcast) {
        value = e.func.args(value)[0];
    }
    value
}

fn add(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let subtracts = m.opcode == "sub";
    let fusable = |index: usize| Some((index, *e.fusable.get(&origin(e, a[index]))?));
    let product = (0..2).filter(|_| !m.has("rn")).find_map(fusable);
    if m.rounding() == Rounding::Nearest && product.is_none() {
        return e.binary(if subtracts { FSub } else { FAdd }, a[0], a[1]);
    }
    let signed = |e: &mut Body, index, value| {
        if subtracts && index == 1 { e.unary(UnOp::FNeg, value) } else { value }
    };
    if let (Some((index, factors)), Rounding::Nearest) = (product, m.rounding()) {
        let (first, other) = (signed(e, index, factors[0]), signed(e, 1 - index, a[1 - index]));
        return e.fma(first, factors[1], other);
    }
    let second = signed(e, 1, a[1]);
    let [a, b] = doubles(e, [a[0], second]);
    rounding::sum(e, a, b, m.rounding())
}

fn multiply(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let product = rounded(e, m, FMul, a[0], a[1]);
    if !m.has("rn") && e.func.op(product) == Op::Binary(FMul) {
        e.fusable.insert(product, [a[0], a[1]]);
    }
    product
}

fn fused(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    if m.rounding() == Rounding::Nearest {
        return e.fma(a[0], a[1], a[2]);
    }
    let [a, b, c] = doubles(e, [a[0], a[1], a[2]]);
    let product = e.binary(FMul, a, b);
    rounding::sum(e, product, c, m.rounding())
}

fn divide(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    rounded(e, m, FDiv, a[0], a[1])
}

/// The hardware multiplies by the reciprocal, and takes that as zero for a divisor above 2^126.
fn divide_quickly(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let quotient = divide(e, m, a);
    let (size, limit) = (e.unary(UnOp::FAbs, a[1]), e.float(Type::F32, 2f64.powi(126)));
    let (huge, zero) = (e.cmp(Cmp::FLt, limit, size), e.float(Type::F32, 0.0));
    let zero = e.binary(FDiv, zero, a[1]);
    let vanished = e.binary(FMul, a[0], zero);
    e.select(huge, vanished, quotient)
}

fn reciprocal(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let one = e.float(m.ty.ir(), 1.0);
    divide(e, m, &[one, a[0]])
}

fn root(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    if m.rounding() == Rounding::Nearest {
        return e.unary(UnOp::Sqrt, a[0]);
    }
    let wide = widen(e, a[0], Type::F64);
    let root = e.unary(UnOp::Sqrt, wide);
    narrow(e, root, Type::F32, m.rounding(), None)
}

fn library(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let name = match m.opcode {
        "lg2" => "log2",
        "ex2" => "exp2",
        same => same,
    };
    let routine = e.unit.external(&format!("__weft_{name}_f32"), &[Type::F32], &[Type::F32]);
    e.call(routine, a, &[Type::F32])[0]
}

fn change_sign(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let result = e.unary(if m.opcode == "neg" { UnOp::FNeg } else { UnOp::FAbs }, a[0]);
    if !e.is_strict() {
        return result;
    }
    // Which NaN comes of a NaN is unspecified.
    let is_nan = e.cmp(Cmp::FNe, a[0], a[0]);
    canonical(e, is_nan, result)
}

/// A number wins over NaN, unless `.NaN` says otherwise, and -0 is less than +0.
fn extreme(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let (ty, least) = (e.ty(a[0]), m.opcode == "min");
    let [x, y] = [a[0], a[1]].map(|value| e.cast(Cast::Bitcast, ty.as_int(), value));
    let merged = e.binary(if least { Or } else { And }, x, y);
    let (merged, equal) = (e.cast(Cast::Bitcast, ty, merged), e.cmp(Cmp::FEq, a[0], a[1]));
    let first = if least { e.cmp(Cmp::FLt, a[0], a[1]) } else { e.cmp(Cmp::FLt, a[1], a[0]) };
    let nans = [a[0], a[1]].map(|value| e.cmp(Cmp::FNe, value, value));
    let first = e.binary(Or, first, nans[1]);
    let chosen = e.select(first, a[0], a[1]);
    let result = e.select(equal, merged, chosen);
    if !m.has("NaN") {
        return result;
    }
    let either = e.binary(Or, nans[0], nans[1]);
    canonical(e, either, result)
}

fn classify(e: &mut Body, m: &Modifiers, a: &[Value]) -> Value {
    let infinity = exponent_mask(m.ty.ir());
    let least_normal = infinity & -infinity;
    // A class is a range of the magnitude's bits.
    let ranges = [
        ("finite", (0, infinity - 1)),
        ("infinite", (infinity, infinity)),
        ("number", (0, infinity)),
        ("subnormal", (1, least_normal - 1)),
        ("normal", (least_normal, infinity - 1)),
    ];
    let (first, last) = m.pick(&ranges).unwrap_or((infinity + 1, (m.ty.ir().mask() >> 1) as i64));
    let size = e.unary(UnOp::FAbs, a[0]);
    let bits = e.cast(Cast::Bitcast, m.ty.ir().as_int(), size);
    let distance = e.binary_imm(Sub, bits, first);
    let within = e.cmp_imm(Cmp::ULe, distance, last - first);
    if !m.has("normal") {
        return within;
    }
    // PTX counts the zeros as normal.
    let is_zero = e.cmp_imm(Cmp::Eq, bits, 0);
    e.binary(Or, within, is_zero)
}
