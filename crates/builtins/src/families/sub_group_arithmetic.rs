//! Reductions and scans over a sub-group.
//!
//! Narrow integers are combined as `int`s, and a `half` as a `float` that is rounded once.

use weftcl_ir::sub_group::{MAX_WIDTH, identity};
use weftcl_ir::{BinOp, Cast, Cmp, SubGroupOp, Type, Value};

use super::sub_group::{self, Lanes, offered, together};
use crate::emit::Emitter;
use crate::signature::Expand::Real;
use crate::signature::*;

pub const ROWS: &[Row] = &[
    offered(
        "sub_group_reduce_add sub_group_reduce_min sub_group_reduce_max \
         sub_group_scan_inclusive_add sub_group_scan_inclusive_min sub_group_scan_inclusive_max \
         sub_group_scan_exclusive_add sub_group_scan_exclusive_min sub_group_scan_exclusive_max",
        &[one(NUMBERS, &[T], T)],
        Real(|e, a| named(e, Lanes::All, a)),
    ),
    offered(
        "sub_group_non_uniform_reduce_add sub_group_non_uniform_reduce_mul \
         sub_group_non_uniform_reduce_min sub_group_non_uniform_reduce_max \
         sub_group_non_uniform_scan_inclusive_add sub_group_non_uniform_scan_inclusive_mul \
         sub_group_non_uniform_scan_inclusive_min sub_group_non_uniform_scan_inclusive_max \
         sub_group_non_uniform_scan_exclusive_add sub_group_non_uniform_scan_exclusive_mul \
         sub_group_non_uniform_scan_exclusive_min sub_group_non_uniform_scan_exclusive_max",
        &[one(NUMBERS, &[T], T)],
        Real(|e, a| named(e, Lanes::Active, a)),
    ),
    offered(
        "sub_group_non_uniform_reduce_and sub_group_non_uniform_reduce_or \
         sub_group_non_uniform_reduce_xor sub_group_non_uniform_scan_inclusive_and \
         sub_group_non_uniform_scan_inclusive_or sub_group_non_uniform_scan_inclusive_xor \
         sub_group_non_uniform_scan_exclusive_and sub_group_non_uniform_scan_exclusive_or \
         sub_group_non_uniform_scan_exclusive_xor",
        &[one(INTEGERS, &[T], T)],
        Real(|e, a| named(e, Lanes::Active, a)),
    ),
    offered(
        "sub_group_non_uniform_reduce_logical_and sub_group_non_uniform_reduce_logical_or \
         sub_group_non_uniform_reduce_logical_xor \
         sub_group_non_uniform_scan_inclusive_logical_and \
         sub_group_non_uniform_scan_inclusive_logical_or \
         sub_group_non_uniform_scan_inclusive_logical_xor \
         sub_group_non_uniform_scan_exclusive_logical_and \
         sub_group_non_uniform_scan_exclusive_logical_or \
         sub_group_non_uniform_scan_exclusive_logical_xor",
        &[plain(&[INT], INT)],
        Real(|e, a| named(e, Lanes::Active, a)),
    ),
    offered(
        "sub_group_clustered_reduce_add sub_group_clustered_reduce_mul \
         sub_group_clustered_reduce_min sub_group_clustered_reduce_max",
        &[one(NUMBERS, &[T, UINT], T)],
        Real(|e, a| named(e, Lanes::Active, a)),
    ),
    offered(
        "sub_group_clustered_reduce_and sub_group_clustered_reduce_or \
         sub_group_clustered_reduce_xor",
        &[one(INTEGERS, &[T, UINT], T)],
        Real(|e, a| named(e, Lanes::Active, a)),
    ),
    offered(
        "sub_group_clustered_reduce_logical_and sub_group_clustered_reduce_logical_or \
         sub_group_clustered_reduce_logical_xor",
        &[plain(&[INT, UINT], INT)],
        Real(|e, a| named(e, Lanes::Active, a)),
    ),
];

/// The collective that the function's name describes. A second argument is the cluster's size.
fn named(e: &mut Emitter, lanes: Lanes, a: &[Value]) -> Value {
    let (name, op, mut value) = (e.name(), named_operation(e), a[0]);
    if name.contains("_logical_") {
        let holds = e.cmp_imm(Cmp::Ne, value, 0);
        value = e.cast(Cast::ZExt, Type::I32, holds);
    }
    let result = match a.get(1) {
        Some(&cluster) => clustered(e, op, value, cluster, 1),
        None if name.contains("_reduce_") => reduce(e, lanes, op, value),
        None if name.contains("_inclusive_") => scan(e, lanes, op, value),
        None => exclusive_scan(e, lanes, op, value),
    };
    if name.ends_with("_logical_and") { e.binary_imm(BinOp::And, result, 1) } else { result }
}

/// The operation that the function's name ends with. `SMin` and `SMax` serve floats too.
pub fn named_operation(e: &Emitter) -> BinOp {
    let (is_float, is_signed) = (e.scalar().is_float(), e.scalar().is_signed());
    match e.name().rsplit('_').next() {
        Some("min") if is_float || is_signed => BinOp::SMin,
        Some("max") if is_float || is_signed => BinOp::SMax,
        Some("min") => BinOp::UMin,
        Some("max") => BinOp::UMax,
        Some("and" | "all") => BinOp::And,
        Some("or" | "any") => BinOp::Or,
        Some("xor") => BinOp::Xor,
        Some("mul") if is_float => BinOp::FMul,
        Some("mul") => BinOp::Mul,
        _ if is_float => BinOp::FAdd,
        _ => BinOp::Add,
    }
}

pub fn reduce(e: &mut Emitter, lanes: Lanes, op: BinOp, value: Value) -> Value {
    combine(e, lanes, op, SubGroupOp::Reduce(op, MAX_WIDTH as u8), value)
}

pub fn scan(e: &mut Emitter, lanes: Lanes, op: BinOp, value: Value) -> Value {
    combine(e, lanes, op, SubGroupOp::Scan(op), value)
}

/// Tries each size from `size` on. The tests fold, at the latest once the kernel is optimised.
fn clustered(e: &mut Emitter, op: BinOp, value: Value, cluster: Value, size: u8) -> Value {
    let reduce = |e: &mut Emitter| match size {
        1 => value,
        _ => combine(e, Lanes::Active, op, SubGroupOp::Reduce(op, size), value),
    };
    if u32::from(size) == MAX_WIDTH {
        return reduce(e);
    }
    let fits = e.cmp_imm(Cmp::ULe, cluster, size.into());
    e.either(fits, |e| vec![reduce(e)], |e| vec![clustered(e, op, value, cluster, 2 * size)])[0]
}

pub fn exclusive_scan(e: &mut Emitter, lanes: Lanes, op: BinOp, value: Value) -> Value {
    let inclusive = scan(e, lanes, op, value);
    let previous = match (op, lanes) {
        (BinOp::Add, _) => return e.binary(BinOp::Sub, inclusive, value),
        (BinOp::Xor, _) => return e.binary(BinOp::Xor, inclusive, value),
        (_, Lanes::All) => {
            let lane = sub_group::lane(e);
            e.binary_imm(BinOp::Sub, lane, 1)
        }
        (_, Lanes::Active) => {
            let active = sub_group::active(e);
            sub_group::highest(e, active, sub_group::below)
        }
    };
    let ty = e.ty(value);
    let start = match op {
        BinOp::FAdd => e.float(ty, 0.0),
        BinOp::SMin if ty.is_float() => e.float(ty, f64::INFINITY),
        BinOp::SMax if ty.is_float() => e.float(ty, f64::NEG_INFINITY),
        _ => e.func.constant(ty, identity(op, ty).unwrap_or(0)),
    };
    let before = sub_group::shuffle(e, lanes, inclusive, previous);
    let is_first = e.cmp_imm(Cmp::SLt, previous, 0);
    e.select(is_first, start, before)
}

fn combine(e: &mut Emitter, lanes: Lanes, op: BinOp, how: SubGroupOp, value: Value) -> Value {
    let (ty, is_signed) = (e.ty(value), matches!(op, BinOp::SMin | BinOp::SMax));
    if ty.is_float() && is_signed {
        // As with `fmin` and `fmax`, a NaN counts only if there is nothing else. The identities
        // are the keys of NaNs.
        let (bits, is_nan) = (e.bits_of(value), e.is_nan(value));
        let absent = e.func.constant(ty.as_int(), identity(op, ty.as_int()).unwrap_or(0));
        let key = reorder(e, bits);
        let key = e.select(is_nan, absent, key);
        let best = together(e, lanes, how, ty.as_int(), &[key]);
        let bits = reorder(e, best);
        return e.bits_as(bits, value);
    }
    let word = if ty.bits() < 32 { Type::I32 } else { ty };
    let value = e.resize(word, value, is_signed);
    let result = together(e, lanes, how, word, &[value]);
    e.cast(Cast::Trunc, ty, result)
}

/// Turns the bits of floats into integers of the same order, and back.
pub fn reorder(e: &mut Emitter, bits: Value) -> Value {
    let sign = e.binary_imm(BinOp::AShr, bits, -1);
    let magnitude = e.binary_imm(BinOp::LShr, sign, 1);
    e.binary(BinOp::Xor, bits, magnitude)
}
