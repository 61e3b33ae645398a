//! Moves constants to the outside of index arithmetic.
//!
//! The work-items of a thread, like the trips of an unrolled loop, compute one expression of `x + 0`,
//! `x + 1` and so on. Written as one expression of `x`, plus a constant, it is computed once, and
//! their accesses are seen to be neighbours. A constant that fits in the low zeros of `x` carries
//! nothing, so it also passes through masks, shifts, extensions and comparisons.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Builder, Cast, Cmp, Function, Op, Type, Value, eval};

use crate::analysis::zeros::Zeros;
use crate::analysis::{from_memory, immediate, scaled};
use crate::edit::rewrite;

/// Leaves values that depend on memory alone: in those, a constant is data and no offset.
pub fn expose_constants(func: &mut Function) {
    let (data, mut zeros) = (from_memory(func), Zeros::new(func, false));
    rewrite(func, |b, inst| {
        let is_number = b.func.args(inst).first().is_some_and(|&arg| b.ty(arg).is_int());
        zeros.catch_up(b.func);
        (is_number && !data[inst]).then(|| expose(b, &zeros, inst))?
    });
}

/// A value as another plus a constant.
fn parts(func: &Function, value: Value) -> (Value, i64) {
    immediate(func, Add, value).unwrap_or((value, 0))
}

fn plus(b: &mut Builder, value: Value, constant: i64) -> Value {
    let (x, inner) = parts(b.func, value);
    match constant.wrapping_add(inner) {
        0 => x,
        sum => b.binary_imm(Add, x, sum),
    }
}

/// A value as a multiple of a power of two, a constant below that power, and the power less one.
fn carryless(b: &mut Builder, zeros: &Zeros, value: Value) -> Option<(Value, i64, i64)> {
    let (x, constant) = parts(b.func, value);
    let low = (1 << zeros.of(b.func, x).min(b.ty(x).bits() - 2)) - 1;
    (low > 0).then(|| (plus(b, x, constant & !low), constant & low, low))
}

fn expose(b: &mut Builder, zeros: &Zeros, inst: Value) -> Option<Value> {
    let (op, ty, args) = (b.func.op(inst), b.ty(inst), b.func.values[inst].args.clone());
    let (x, c) = parts(b.func, args[0]);
    let second = args.get(1).and_then(|&arg| b.func.as_const(arg));
    let (moved, constant) = match (op, second) {
        (Op::Binary(Add), Some(d)) => (args[0], d as i64),
        (Op::Binary(Sub), Some(d)) => (args[0], (d as i64).wrapping_neg()),
        (Op::Binary(Add), None) if let Some(c) = b.func.as_const(args[0]) => (args[1], c as i64),
        (Op::Binary(op @ (Add | Sub)), None) => {
            let (y, d) = parts(b.func, args[1]);
            let constant = eval::binary(op, Type::I64, c as u64, d as u64) as i64;
            ((c | d != 0).then(|| b.binary(op, x, y))?, constant)
        }
        (Op::Binary(op @ (Mul | Shl)), Some(_)) if c != 0 => {
            let factor = scaled(b.func, inst)?.1;
            (b.binary(op, x, args[1]), c.wrapping_mul(factor))
        }
        (Op::Cast(Cast::Trunc), _) if c != 0 => (b.cast(Cast::Trunc, ty, x), c),
        (Op::Cast(cast @ (Cast::ZExt | Cast::SExt)), _) if c != 0 => {
            let (high, rest, _) = carryless(b, zeros, args[0])?;
            (b.cast(cast, ty, high), rest)
        }
        (Op::Binary(op @ (And | LShr | AShr)), Some(bits)) if c != 0 => {
            // What a constant has above a mask cannot reach the result.
            let reach = if op == And { u64::MAX >> (bits | 1).leading_zeros() } else { u64::MAX };
            let value = plus(b, x, c & reach as i64);
            let (high, rest, _) = carryless(b, zeros, value).unwrap_or((value, 0, 0));
            (b.binary(op, high, args[1]), eval::binary(op, ty, rest as u64, bits) as i64)
        }
        (Op::Binary(Xor), Some(bits)) => {
            let (high, rest, low) = carryless(b, zeros, args[0])?;
            (b.binary_imm(Xor, high, bits as i64 & !low), (rest ^ bits as i64) & low)
        }
        (Op::Cmp(cmp), _) => return compare(b, zeros, cmp, args[0], args[1]),
        _ => return None,
    };
    Some(plus(b, moved, ty.signed(constant as u64)))
}

/// Compares the multiple with a rounded bound, which neighbours share and which is a tight range.
fn compare(b: &mut Builder, zeros: &Zeros, cmp: Cmp, left: Value, right: Value) -> Option<Value> {
    let (signed, strict) = match cmp {
        Cmp::SLt | Cmp::SLe => (true, cmp == Cmp::SLt),
        Cmp::ULt | Cmp::ULe => (false, cmp == Cmp::ULt),
        _ => return None,
    };
    let (value, bound, below) = match (b.func.as_const(left), b.func.as_const(right)) {
        (None, Some(bound)) => (left, bound, true),
        (Some(bound), None) => (right, bound, false),
        _ => return None,
    };
    let ty = b.ty(value);
    let (high, rest, low) = carryless(b, zeros, value)?;
    let bound = if signed { i128::from(ty.signed(bound)) } else { bound.into() };
    // The comparison, or its opposite, is `high <= last`.
    let last = (bound - i128::from(strict == below) - i128::from(rest)) & !i128::from(low);
    let least = if signed { -(1i128 << (ty.bits() - 1)) } else { 0 };
    let last = (last >= least).then(|| b.int(ty, last as i64))?;
    Some(match below {
        true => b.cmp(if signed { Cmp::SLe } else { Cmp::ULe }, high, last),
        false => b.cmp(if signed { Cmp::SLt } else { Cmp::ULt }, last, high),
    })
}
