//! Gives some routines of the maths library bodies that use the GPU's approximate instructions.
//!
//! This happens before any pass has run, and nothing folds those instructions, so every variant of
//! a kernel gives the same bits. They are not the CPU's bits.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use weftcl_ir::BinOp::*;
use weftcl_ir::{
    Access, Builder, Cast, Function, Module, Op, RelocTarget, Space, Type, UnOp, Value,
};

use crate::edit::rewrite;
use crate::machine::Machine;

type Body = fn(&mut Builder, &[Value]) -> Value;

/// The first three keep to the specification's limits, and the others have none.
const ROUTINES: &[(&str, Body)] = &[
    ("exp", exp),
    ("exp2", |b, a| apply(b, Machine::EXP2, a[0])),
    ("rsqrt", |b, a| apply(b, Machine::RSQRT, a[0])),
    ("native_rsqrt", |b, a| apply(b, Machine::QUICK_RSQRT, a[0])),
    ("native_sqrt", |b, a| apply(b, Machine::QUICK_SQRT, a[0])),
    ("native_recip", |b, a| apply(b, Machine::QUICK_RECIP, a[0])),
    ("native_divide", |b, a| divide(b, a[0], a[1])),
    ("native_sin", |b, a| apply(b, Machine::QUICK_SIN, a[0])),
    ("native_cos", |b, a| apply(b, Machine::QUICK_COS, a[0])),
    ("native_tan", |b, a| {
        let [sin, cos] = [Machine::QUICK_SIN, Machine::QUICK_COS].map(|op| apply(b, op, a[0]));
        divide(b, sin, cos)
    }),
    ("native_exp", |b, a| power(b, LOG2_E, a[0])),
    ("native_exp2", |b, a| power(b, 1.0, a[0])),
    ("native_exp10", |b, a| power(b, LOG2_10, a[0])),
    ("native_log", |b, a| logarithm(b, LN_2, a[0])),
    ("native_log2", |b, a| logarithm(b, 1.0, a[0])),
    ("native_log10", |b, a| logarithm(b, LOG10_2, a[0])),
    ("native_powr", |b, a| {
        let log = logarithm(b, 1.0, a[0]);
        let product = b.binary(FMul, log, a[1]);
        power(b, 1.0, product)
    }),
];

/// These keep to the limits that the specification sets for relaxed maths.
const RELAXED: &[(&str, Body)] = &[
    ("sin", |b, a| apply(b, Machine::QUICK_SIN, a[0])),
    ("cos", |b, a| apply(b, Machine::QUICK_COS, a[0])),
    ("sincos", |b, a| {
        let cosine = apply(b, Machine::QUICK_COS, a[0]);
        b.store(Access::natural(Space::Private, Type::F32), a[1], cosine);
        apply(b, Machine::QUICK_SIN, a[0])
    }),
    ("exp", |b, a| {
        let scaled = times(b, a[0], LOG2_E);
        apply(b, Machine::EXP2, scaled)
    }),
    ("log2", |b, a| apply(b, Machine::LOG2, a[0])),
    ("log", |b, a| {
        let log2 = apply(b, Machine::LOG2, a[0]);
        times(b, log2, LN_2)
    }),
];

/// Only the kernel's author gets the new bodies: the library's own callers count on the old errors.
pub fn use_hardware(module: &mut Module) {
    replace(module, RELAXED, |caller| caller.relaxed);
    replace(module, ROUTINES, |caller| !caller.name.starts_with("__weft_"));
    for func in module.functions.values_mut().filter(|func| func.relaxed && func.is_defined()) {
        rewrite(func, |b, inst| {
            let op = match (b.func.op(inst), b.ty(inst)) {
                (Op::Binary(FDiv), Type::F32) => Machine::DIVIDE,
                (Op::Unary(UnOp::Sqrt), Type::F32) => Machine::SQRT,
                _ => return None,
            };
            Some(op.build(b, Type::F32, &b.func.values[inst].args.clone()))
        });
    }
}

fn replace(module: &mut Module, routines: &[(&str, Body)], applies: fn(&Function) -> bool) {
    for (name, body) in routines {
        let Some(old) = module.function_named(&format!("__weft_{name}_f32")) else { continue };
        let mut func = module.functions[old].declaration();
        let b = &mut Builder::define(&mut func);
        let params = b.func.blocks[Function::ENTRY].params.clone();
        let result = body(b, &params);
        b.ret(&[result]);
        let [old, new] = [old, module.functions.push(func)].map(RelocTarget::Function);
        for caller in module.functions.values_mut().filter(|func| applies(func)) {
            caller.map_symbols(|symbol| if symbol == old { new } else { symbol });
        }
    }
}

fn apply(b: &mut Builder, op: Machine, x: Value) -> Value {
    op.build(b, Type::F32, &[x])
}

fn times(b: &mut Builder, x: Value, factor: f64) -> Value {
    let factor = b.float(Type::F32, factor);
    b.binary(FMul, x, factor)
}

fn divide(b: &mut Builder, x: Value, y: Value) -> Value {
    let reciprocal = apply(b, Machine::QUICK_RECIP, y);
    b.binary(FMul, x, reciprocal)
}

fn power(b: &mut Builder, log2_of_base: f64, x: Value) -> Value {
    let scaled = times(b, x, log2_of_base);
    apply(b, Machine::QUICK_EXP2, scaled)
}

fn logarithm(b: &mut Builder, log_of_2: f64, x: Value) -> Value {
    let log2 = apply(b, Machine::QUICK_LOG2, x);
    times(b, log2, log_of_2)
}

/// `2^n * 2^r`. Only `n` is clamped, so `r` carries NaN, overflow and underflow to the result.
fn exp(b: &mut Builder, a: &[Value]) -> Value {
    // Adding this rounds to an integer, and leaves its biased exponent in the low bits.
    const ROUND: f64 = 12582912.0 + 127.0;
    let high = f64::from(LOG2_E as f32);
    let [least, most, round, high, low] =
        [-87.3, 88.0, ROUND, high, LOG2_E - high].map(|number| b.float(Type::F32, number));
    let clamped = Machine::MAX.build(b, Type::F32, &[a[0], least]);
    let clamped = Machine::MIN.build(b, Type::F32, &[clamped, most]);
    let sum = b.fma(clamped, high, round);
    let minus_n = b.binary(FSub, round, sum);
    let r = b.fma(a[0], high, minus_n);
    let r = b.fma(a[0], low, r);
    let (bits, fraction) = (b.cast(Cast::Bitcast, Type::I32, sum), power(b, 1.0, r));
    let bits = b.binary_imm(Shl, bits, 23);
    let scale = b.cast(Cast::Bitcast, Type::F32, bits);
    b.binary(FMul, fraction, scale)
}
