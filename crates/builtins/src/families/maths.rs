//! The maths functions. Those that are an instruction or two expand here. The others call a scalar
//! routine in `library/maths/`: `__weft_NAME_f32`, or `__weft_NAME_f64`. A `half` is computed as
//! a `float`, but for the few functions that depend on its format.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Access, Cast, Cmp, Space, Type, UnOp, Value, eval};

use super::convert::narrow;
use crate::emit::Emitter;
use crate::names::Rounding;
use crate::signature::Expand::{Each, Real, Whole};
use crate::signature::*;
use crate::{Pointee, Scalar};

const UNARY: &[Signature] = &[any(FLOATS, &[T], T)];
const BINARY: &[Signature] = &[any(FLOATS, &[T, T], T)];
const TERNARY: &[Signature] = &[any(FLOATS, &[T, T, T], T)];
const QUICK_UNARY: &[Signature] = &[any(&[Scalar::Float], &[T], T)];
const QUICK_BINARY: &[Signature] = &[any(&[Scalar::Float], &[T, T], T)];
const OUT: Shape = |c| c.pointer(Pointee::Number(c.scalar, c.lanes), WRITABLE);
const INTS_OUT: Shape = |c| c.pointer(Pointee::Number(Scalar::Int, c.lanes), WRITABLE);

pub const ROWS: &[Row] = &[
    row("fabs", UNARY, Each(fabs)),
    row("copysign", BINARY, Each(copysign)),
    row("floor", UNARY, Real(|e, a| e.unary(UnOp::Floor, a[0]))),
    row("ceil", UNARY, Real(|e, a| e.unary(UnOp::Ceil, a[0]))),
    row("trunc", UNARY, Real(|e, a| e.unary(UnOp::FTrunc, a[0]))),
    row("rint", UNARY, Real(|e, a| e.unary(UnOp::Rint, a[0]))),
    row("sqrt", UNARY, Real(|e, a| e.unary(UnOp::Sqrt, a[0]))),
    row(
        "rsqrt",
        UNARY,
        Real(|e, a| if e.ty(a[0]) == Type::F32 { routine(e, a) } else { rsqrt(e, a[0]) }),
    ),
    row("fma", TERNARY, Each(fma)),
    row("mad", TERNARY, Real(|e, a| e.fma(a[0], a[1], a[2]))),
    row(
        "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh cospi erf erfc exp \
         exp2 exp10 expm1 lgamma log log2 log10 log1p logb round sin sinh sinpi tan tanh tanpi \
         tgamma",
        UNARY,
        Real(routine),
    ),
    row("atan2 atan2pi fdim fmod hypot maxmag minmag powr remainder", BINARY, Real(routine)),
    row("pow", BINARY, Real(power)),
    row("pown", &[any(FLOATS, &[T, INTS], T)], Real(power)),
    row("rootn", &[any(FLOATS, &[T, INTS], T)], Real(routine)),
    row("ldexp", &[any(FLOATS, &[T, INTS], T), any(FLOATS, &[T, INT], T)], Real(routine)),
    row("ilogb", &[any(FLOATS, &[T], INTS)], Real(|e, a| routine_giving(e, a, Type::I32))),
    row("nan", &[any(FLOATS, &[UNSIGNED], T)], Each(nan)),
    row("nextafter", BINARY, Each(nextafter)),
    row("fract modf sincos", &[any(FLOATS, &[T, OUT], T)], Whole(|e, a| pair(e, a, e.scalar()))),
    row("frexp lgamma_r", &[any(FLOATS, &[T, INTS_OUT], T)], Whole(|e, a| pair(e, a, Scalar::Int))),
    row("remquo", &[any(FLOATS, &[T, T, INTS_OUT], T)], Whole(|e, a| pair(e, a, Scalar::Int))),
    row(
        "half_cos half_exp half_exp2 half_exp10 half_log half_log2 half_log10 half_sin half_tan \
         native_cos native_exp native_exp2 native_exp10 native_log native_log2 native_log10 \
         native_recip native_rsqrt native_sin native_sqrt native_tan",
        QUICK_UNARY,
        Real(routine),
    ),
    row("half_powr native_divide native_powr", QUICK_BINARY, Real(routine)),
    row("half_divide", QUICK_BINARY, Real(|e, a| e.binary(FDiv, a[0], a[1]))),
    row("half_recip", QUICK_UNARY, Real(|e, a| reciprocal(e, a[0]))),
    row("half_sqrt", QUICK_UNARY, Real(|e, a| e.unary(UnOp::Sqrt, a[0]))),
    row("half_rsqrt", QUICK_UNARY, Real(|e, a| rsqrt(e, a[0]))),
];

const HALF_SIGN: i64 = 0x8000;
const HALF_QUIET_NAN: i64 = 0x7E00;
/// The greatest `half` below one.
const HALF_BELOW_ONE: f64 = 1.0 - 1.0 / 2048.0;

/// The routine for the call. The `half_` functions are the precise ones.
fn symbol(e: &Emitter) -> String {
    format!("__weft_{}_f{}", e.name().trim_start_matches("half_"), e.scalar().bits().max(32))
}

fn routine_giving(e: &mut Emitter, a: &[Value], result: Type) -> Value {
    e.library(&symbol(e), a, &[result])[0]
}

fn routine(e: &mut Emitter, a: &[Value]) -> Value {
    routine_giving(e, a, e.ty(a[0]))
}

/// Squares are often written as powers, and a product is right for every operand.
fn power(e: &mut Emitter, a: &[Value]) -> Value {
    let ty = e.ty(a[1]);
    let is_two = |bits| if ty.is_float() { eval::float(ty, bits) == 2.0 } else { bits == 2 };
    if e.func.as_const(a[1]).is_some_and(is_two) {
        e.binary(FMul, a[0], a[0])
    } else {
        routine(e, a)
    }
}

/// A function with a second result of type `second`, which goes where the last argument points.
/// The routine puts it into private memory.
fn pair(e: &mut Emitter, args: &[Vec<Value>], second: Scalar) -> Vec<Value> {
    let last = args.len() - 1;
    let computed = if second == Scalar::Half { Type::F32 } else { second.ir() };
    let slot = e.slot("", computed.bytes().into(), computed.bytes());
    let access = Access::natural(e.space(last), second.ir());
    let mut offset = 0;
    let lane = |e: &mut Emitter, a: &[Value]| {
        let mut first = routine(e, &[&a[..last], &[slot]].concat());
        let mut value = e.load(computed, Access::natural(Space::Private, computed), slot);
        if second == Scalar::Half {
            value = e.round_to_half(value);
            if e.name() == "fract" {
                let limit = e.float_like(first, HALF_BELOW_ONE);
                first = e.at_most(limit, first);
            }
        }
        let address = e.offset(a[last], offset);
        e.store(access, address, value);
        offset += i64::from(second.bytes());
        first
    };
    e.in_float(args, |e, args| e.each_lane(args, lane))
}

fn reciprocal(e: &mut Emitter, a: Value) -> Value {
    let one = e.float_like(a, 1.0);
    e.binary(FDiv, one, a)
}

pub fn rsqrt(e: &mut Emitter, a: Value) -> Value {
    let root = e.unary(UnOp::Sqrt, a);
    reciprocal(e, root)
}

fn fabs(e: &mut Emitter, a: &[Value]) -> Value {
    match e.scalar() {
        Scalar::Half => e.binary_imm(And, a[0], !HALF_SIGN),
        _ => e.unary(UnOp::FAbs, a[0]),
    }
}

pub fn copysign(e: &mut Emitter, a: &[Value]) -> Value {
    let sign_bit = 1 << (e.ty(a[0]).bits() - 1);
    let [magnitude, sign] = [(a[0], !sign_bit), (a[1], sign_bit)].map(|(value, mask)| {
        let bits = e.bits_of(value);
        e.binary_imm(And, bits, mask)
    });
    let bits = e.binary(Or, magnitude, sign);
    e.bits_as(bits, a[0])
}

fn fma(e: &mut Emitter, a: &[Value]) -> Value {
    if e.scalar() != Scalar::Half {
        return e.fma(a[0], a[1], a[2]);
    }
    // A float would round twice. A double is inexact only far from any tie between two halves.
    let wide = e.map(a, |e, half| {
        let float = e.widen_half(half);
        e.cast(Cast::FExt, Type::F64, float)
    });
    let sum = e.fma(wide[0], wide[1], wide[2]);
    narrow(e, sum, Scalar::Half, Rounding::Even)
}

fn nan(e: &mut Emitter, a: &[Value]) -> Value {
    match e.scalar() {
        Scalar::Half => e.binary_imm(Or, a[0], HALF_QUIET_NAN),
        scalar => routine_giving(e, a, scalar.ir()),
    }
}

fn nextafter(e: &mut Emitter, a: &[Value]) -> Value {
    if e.scalar() != Scalar::Half {
        return routine(e, a);
    }
    let [from, to] = [a[0], a[1]].map(|half| e.widen_half(half));
    let (rises, negative) = (e.cmp(Cmp::FLt, from, to), e.sign_of(a[0]));
    let grows = e.binary(Xor, rises, negative);
    let [larger, smaller] = [1, -1].map(|step| e.binary_imm(Add, a[0], step));
    let next = e.select(grows, larger, smaller);

    let (least, zero) = (e.int(Type::I16, 1), e.float(Type::F32, 0.0));
    let exceptions = [
        (e.cmp(Cmp::FEq, from, zero), copysign(e, &[least, a[1]])),
        (e.cmp(Cmp::FEq, from, to), a[1]),
        (e.is_nan(to), a[1]),
        (e.is_nan(from), a[0]),
    ];
    exceptions.into_iter().fold(next, |result, (applies, value)| e.select(applies, value, result))
}
