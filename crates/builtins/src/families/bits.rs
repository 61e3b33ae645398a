//! Bit fields, bit reversal, and dot products of four bytes.

use weftcl_ir::BinOp::{self, *};
use weftcl_ir::{Cast, Cmp, Type, Value};

use super::integer::saturating_sum;
use crate::Scalar::{self, Char, Int, UChar, UInt};
use crate::emit::Emitter;
use crate::signature::Expand::{Each, Whole};
use crate::signature::*;

const BYTES: &[Scalar] = &[Char, UChar];
/// The product of the chosen bytes with unsigned ones.
const WITH_UNSIGNED: Shape = |c| if c.scalar == UChar { UINT(c) } else { INT(c) };

const fn of_bytes(params: &'static [Shape], result: Shape) -> Signature {
    any(BYTES, params, result).with_lanes(&[4])
}

/// The overloads of `dot` for integers.
pub const DOTS: [Signature; 2] =
    [of_bytes(&[T, SIGNED], INT), of_bytes(&[T, UNSIGNED], WITH_UNSIGNED)];

pub const ROWS: &[Row] = &[
    row("bitfield_insert", &[any(INTEGERS, &[T, T, UINT, UINT], T)], Each(insert)),
    row(
        "bitfield_extract_signed",
        &[any(INTEGERS, &[T, UINT, UINT], SIGNED)],
        Each(|e, a| extract(e, a, AShr)),
    ),
    row(
        "bitfield_extract_unsigned",
        &[any(INTEGERS, &[T, UINT, UINT], UNSIGNED)],
        Each(|e, a| extract(e, a, LShr)),
    ),
    row("bit_reverse", &[any(INTEGERS, &[T], T)], Each(reverse)),
    row(
        "dot_acc_sat",
        &[of_bytes(&[T, SIGNED, INT], INT), of_bytes(&[T, UNSIGNED, WITH_UNSIGNED], WITH_UNSIGNED)],
        Whole(dot),
    ),
    row("dot_4x8packed_uu_uint", &[one(&[UInt], &[UINT, UINT], T)], Each(packed_dot)),
    row(
        "dot_4x8packed_ss_int dot_4x8packed_us_int dot_4x8packed_su_int",
        &[one(&[Int], &[UINT, UINT], T)],
        Each(packed_dot),
    ),
    row("dot_acc_sat_4x8packed_uu_uint", &[one(&[UInt], &[UINT, UINT, T], T)], Each(packed_dot)),
    row(
        "dot_acc_sat_4x8packed_ss_int dot_acc_sat_4x8packed_us_int dot_acc_sat_4x8packed_su_int",
        &[one(&[Int], &[UINT, UINT, T], T)],
        Each(packed_dot),
    ),
];

/// A field's offset, and the number of bits outside it, in the chosen type; and whether it is empty.
fn field(e: &mut Emitter, offset: Value, count: Value) -> (Value, Value, Value) {
    let (ty, is_empty) = (e.scalar().ir(), e.cmp_imm(Cmp::Eq, count, 0));
    let [offset, count] = [offset, count].map(|number| e.resize(ty, number, false));
    let width = e.int(ty, ty.bits().into());
    (offset, e.binary(Sub, width, count), is_empty)
}

fn insert(e: &mut Emitter, a: &[Value]) -> Value {
    let ((offset, outside, is_empty), ones) = (field(e, a[2], a[3]), e.int_like(a[0], -1));
    let low_mask = e.binary(LShr, ones, outside);
    let [mask, moved] = [low_mask, a[1]].map(|bits| e.binary(Shl, bits, offset));
    let differing = e.binary(Xor, a[0], moved);
    let flipped = e.binary(And, differing, mask);
    let inserted = e.binary(Xor, a[0], flipped);
    e.pick(is_empty, a[0], inserted)
}

/// The field is moved to the top, and then down by `shift`, which fills in above it.
fn extract(e: &mut Emitter, a: &[Value], shift: BinOp) -> Value {
    let ((offset, outside, is_empty), zero) = (field(e, a[1], a[2]), e.int_like(a[0], 0));
    let above = e.binary(Sub, outside, offset);
    let raised = e.binary(Shl, a[0], above);
    let extracted = e.binary(shift, raised, outside);
    e.pick(is_empty, zero, extracted)
}

/// Swaps neighbouring bits, then pairs, and so on up to the two halves.
fn reverse(e: &mut Emitter, a: &[Value]) -> Value {
    (0..e.scalar().bits().ilog2()).map(|power| 1 << power).fold(a[0], |bits, run: i64| {
        let lower_runs = (u64::MAX / ((1 << run) + 1)) as i64;
        let (lower, upper) = (e.binary_imm(And, bits, lower_runs), e.binary_imm(LShr, bits, run));
        let (raised, lowered) =
            (e.binary_imm(Shl, lower, run), e.binary_imm(And, upper, lower_runs));
        e.binary(Or, raised, lowered)
    })
}

/// The product of two vectors of bytes, and its saturating sum with a third argument if there is one.
pub fn dot(e: &mut Emitter, args: &[Vec<Value>]) -> Vec<Value> {
    let signed = [0, 1].map(|side| matches!(e.overload.params[side], crate::Type::Number(Char, _)));
    let factors = [&args[0][..], &args[1][..]];
    vec![sum_of_products(e, factors, signed, args.get(2).map(|addend| addend[0]))]
}

fn packed_dot(e: &mut Emitter, a: &[Value]) -> Value {
    let signs = e.name().rsplit('_').nth(1).unwrap_or_default();
    let signed = [signs.starts_with('s'), signs.ends_with('s')];
    let [left, right] = [a[0], a[1]].map(|word| {
        [0, 8, 16, 24].map(|offset| {
            let lowered = e.binary_imm(LShr, word, offset);
            e.cast(Cast::Trunc, Type::I8, lowered)
        })
    });
    sum_of_products(e, [&left, &right], signed, a.get(2).copied())
}

fn sum_of_products(
    e: &mut Emitter,
    factors: [&[Value]; 2],
    signed: [bool; 2],
    addend: Option<Value>,
) -> Value {
    let zero = e.int(Type::I32, 0);
    let sum = (0..4).fold(zero, |sum, lane| {
        let [a, b] = [0, 1].map(|side| e.resize(Type::I32, factors[side][lane], signed[side]));
        let product = e.binary(Mul, a, b);
        e.binary(Add, sum, product)
    });
    addend.map_or(sum, |addend| saturating_sum(e, sum, addend, signed != [false; 2]))
}
