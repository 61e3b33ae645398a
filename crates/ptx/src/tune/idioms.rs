//! Replaces slow operations by sequences that give the same bits.

use weftcl_ir::BinOp::*;
use weftcl_ir::{BinOp, Builder, Cast, Cmp, Function, Op, Type, Value, eval};

use crate::analysis::immediate;
use crate::analysis::positive::is_normal;
use crate::edit::rewrite;
use crate::machine::Machine;

/// The bits of 2^23, the float whose last digit counts ones.
const UNIT_FLOAT: i64 = 0x4B00_0000;

/// `normal_args` are the arguments that are positive floats and no denormals.
pub fn use_idioms(func: &mut Function, normal_args: &[usize]) {
    rewrite(func, |b, inst| match (b.func.op(inst), b.ty(inst), b.func.args(inst)) {
        (Op::Cast(Cast::SToF | Cast::UToF), Type::F32, &[number]) => {
            small_to_float(b, number, b.func.op(inst) == Op::Cast(Cast::SToF))
        }
        (Op::Binary(op @ (SDiv | UDiv | SRem | URem)), Type::I32 | Type::I64, &[x, divisor]) => {
            divide(b, op, x, b.func.as_const(divisor)?)
        }
        // Denormals take three more instructions, which a softened distance never needs.
        (op, _, &[x]) if Machine::of(op) == Some(Machine::RSQRT) => {
            is_normal(b.func, x, normal_args)
                .then(|| Machine::QUICK_RSQRT.build(b, Type::F32, &[x]))
        }
        (Op::Select, Type::F32, &[condition, x, y]) => clamp(b, condition, x, y),
        _ => None,
    });
}

/// A choice of `x` if it is on the right side of a constant, and else of that constant.
fn clamp(b: &mut Builder, condition: Value, x: Value, bound: Value) -> Option<Value> {
    let number = Some(eval::float(Type::F32, b.func.as_const(bound)?)).filter(|n| !n.is_nan())?;
    // The instructions order the two zeros, which a comparison does not.
    let op = match (b.func.op(condition), b.func.args(condition)) {
        (Op::Cmp(Cmp::FLt), args) if args == [x, bound] && number != 0.0 => Machine::MIN,
        (Op::Cmp(Cmp::FLt), args) if args == [bound, x] && number.to_bits() != 1 << 63 => {
            Machine::MAX
        }
        _ => return None,
    };
    Some(op.build(b, Type::F32, &[x, bound]))
}

/// Conversions have a quarter of the rate of arithmetic. A small number needs none: it is put into
/// the last digits of 2^23, which is then subtracted.
fn small_to_float(b: &mut Builder, number: Value, signed: bool) -> Option<Value> {
    let sum = immediate(b.func, Add, number).filter(|sum| signed && sum.1.abs() < 1 << 22);
    let (field, addend) = sum.unwrap_or((number, 0));
    let (word, shift, mask) = bit_field(b.func, field).filter(|_| b.ty(number) == Type::I32)?;
    let bits = match (shift % 8, mask) {
        (_, 0x80_0000..) => return None,
        (0, 0xFF) => {
            let [unit, digits] = [UNIT_FLOAT, 0x7650 + shift / 8].map(|n| b.int(Type::I32, n));
            Machine::PERMUTE.build(b, Type::I32, &[word, unit, digits])
        }
        _ => {
            let moved = b.binary_imm(LShr, word, shift);
            let masked = b.binary_imm(And, moved, mask);
            b.binary_imm(Or, masked, UNIT_FLOAT)
        }
    };
    let float = b.cast(Cast::Bitcast, Type::F32, bits);
    let excess = b.float(Type::F32, ((1 << 23) - addend) as f64);
    Some(b.binary(FSub, float, excess))
}

/// A value as `word >> shift & mask`, for an `I32` word.
fn bit_field(func: &Function, value: Value) -> Option<(Value, i64, i64)> {
    let ones = func.ty(value).mask() as i64;
    let inner = |x: Value| bit_field(func, x);
    if let Some((x, bits)) = immediate(func, And, value) {
        return inner(x).map(|(word, shift, mask)| (word, shift, mask & bits & ones));
    }
    if let Some((x, count @ 0..32)) = immediate(func, LShr, value) {
        let field =
            inner(x).filter(|field| count < func.ty(x).bits().into() && field.1 + count < 32);
        return field.map(|(word, shift, mask)| (word, shift + count, mask >> count));
    }
    match (func.op(value), func.args(value)) {
        (Op::Cast(Cast::ZExt), &[x]) if func.ty(value) == Type::I32 => {
            inner(x).or(Some((value, 0, func.ty(x).mask() as i64)))
        }
        (Op::Cast(Cast::Trunc), &[x]) if func.ty(x) == Type::I32 => {
            inner(x).map(|(word, shift, mask)| (word, shift, mask & ones))
        }
        _ => (func.ty(value) == Type::I32).then_some((value, 0, ones)),
    }
}

/// Multiplies by a scaled reciprocal, after Granlund and Montgomery.
fn divide(b: &mut Builder, op: BinOp, x: Value, divisor: u64) -> Option<Value> {
    let ty = b.ty(x);
    let (bits, divisor) = (ty.bits(), Some(divisor).filter(|&d| ty.signed(d) > 1)?);
    let log = (divisor - 1).ilog2() + 1;
    let reciprocal = |shift: u32| (1u128 << (bits + shift)) / u128::from(divisor) + 1;
    let quotient = if matches!(op, SDiv | SRem) {
        // The factor has one bit too many, for which `x` is added.
        let high = b.binary_imm(SMulHi, x, reciprocal(log - 1) as i64);
        let high = b.binary(Add, high, x);
        let floor = b.binary_imm(AShr, high, (log - 1).into());
        let negative = b.binary_imm(LShr, x, (bits - 1).into());
        b.binary(Add, floor, negative)
    } else if reciprocal(log - 1) * u128::from(divisor) - (1 << (bits + log - 1)) <= 1 << (log - 1)
        && !divisor.is_power_of_two()
    {
        let high = b.binary_imm(UMulHi, x, reciprocal(log - 1) as i64);
        b.binary_imm(LShr, high, (log - 1).into())
    } else {
        let high = b.binary_imm(UMulHi, x, reciprocal(log) as i64);
        let rest = b.binary(Sub, x, high);
        let half = b.binary_imm(LShr, rest, 1);
        let sum = b.binary(Add, half, high);
        b.binary_imm(LShr, sum, (log - 1).into())
    };
    if matches!(op, SDiv | UDiv) {
        return Some(quotient);
    }
    let whole = b.binary_imm(Mul, quotient, divisor as i64);
    Some(b.binary(Sub, x, whole))
}
