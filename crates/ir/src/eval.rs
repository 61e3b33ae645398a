//! The meaning of every arithmetic operation, on zero-extended bits.

use crate::{BinOp, Cast, Cmp, Function, Op, Type, UnOp, Value};

/// The result of an arithmetic operation whose operands are all constants.
pub fn fold(func: &Function, op: Op, ty: Type, args: &[Value]) -> Option<u64> {
    let first = *args.first()?;
    let mut bits = [0; 3];
    for (bits, &arg) in bits.iter_mut().zip(args) {
        *bits = func.as_const(arg)?;
    }
    apply(op, ty, func.ty(first), bits)
}

/// The result of type `ty`, where the first operand has type `from`; `None` if `op` is no
/// arithmetic.
pub fn apply(op: Op, ty: Type, from: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    Some(match op {
        Op::Unary(op) => unary(op, ty, a),
        Op::Binary(op) => binary(op, ty, a, b),
        Op::Cmp(cmp) => compare(cmp, from, a, b).into(),
        Op::Cast(op) => cast(op, from, ty, a),
        Op::Fma if ty == Type::F32 => single(a).mul_add(single(b), single(c)).to_bits().into(),
        Op::Fma => float(ty, a).mul_add(float(ty, b), float(ty, c)).to_bits(),
        Op::Select => [c, b][usize::from(a != 0)],
        _ => return None,
    })
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// The value of an `F32` or `F64`.
pub fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { single(bits).into() } else { f64::from_bits(bits) }
}

/// A double holds more than twice a float's digits, so rounding twice is harmless for the basic
/// operations.
fn round(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

pub fn unary(op: UnOp, ty: Type, a: u64) -> u64 {
    match op {
        UnOp::FNeg => a ^ sign_bit(ty),
        UnOp::FAbs => a & !sign_bit(ty),
        UnOp::Sqrt => round(ty, float(ty, a).sqrt()),
        UnOp::Floor => round(ty, float(ty, a).floor()),
        UnOp::Ceil => round(ty, float(ty, a).ceil()),
        UnOp::FTrunc => round(ty, float(ty, a).trunc()),
        UnOp::Rint => round(ty, float(ty, a).round_ties_even()),
        UnOp::Clz => (a.leading_zeros() - (64 - ty.bits())).into(),
        UnOp::Ctz => a.trailing_zeros().min(ty.bits()).into(),
        UnOp::Popcnt => a.count_ones().into(),
    }
}

pub fn binary(op: BinOp, ty: Type, a: u64, b: u64) -> u64 {
    let (width, sa, sb) = (ty.bits(), ty.signed(a), ty.signed(b));
    let count = b as u32 & (width - 1);
    let signed_divisor = if b == 0 || (a == sign_bit(ty) && sb == -1) { 1 } else { sb };
    let result = match op {
        BinOp::Add | BinOp::PtrAdd => a.wrapping_add(b),
        BinOp::Sub => a.wrapping_sub(b),
        BinOp::Mul => a.wrapping_mul(b),
        BinOp::SMulHi => ((i128::from(sa) * i128::from(sb)) >> width) as u64,
        BinOp::UMulHi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        BinOp::SDiv => (sa / signed_divisor) as u64,
        BinOp::SRem => (sa % signed_divisor) as u64,
        BinOp::UDiv => a / b.max(1),
        BinOp::URem => a % b.max(1),
        BinOp::And => a & b,
        BinOp::Or => a | b,
        BinOp::Xor => a ^ b,
        BinOp::Shl => a << count,
        BinOp::LShr => a >> count,
        BinOp::AShr => (sa >> count) as u64,
        BinOp::RotL => a << count | a >> ((width - count) % width),
        BinOp::SMin => sa.min(sb) as u64,
        BinOp::SMax => sa.max(sb) as u64,
        BinOp::UMin => a.min(b),
        BinOp::UMax => a.max(b),
        BinOp::FAdd => round(ty, float(ty, a) + float(ty, b)),
        BinOp::FSub => round(ty, float(ty, a) - float(ty, b)),
        BinOp::FMul => round(ty, float(ty, a) * float(ty, b)),
        BinOp::FDiv => round(ty, float(ty, a) / float(ty, b)),
    };
    result & ty.mask()
}

pub fn compare(cmp: Cmp, ty: Type, a: u64, b: u64) -> bool {
    match cmp {
        Cmp::Eq => a == b,
        Cmp::Ne => a != b,
        Cmp::SLt => ty.signed(a) < ty.signed(b),
        Cmp::SLe => ty.signed(a) <= ty.signed(b),
        Cmp::ULt => a < b,
        Cmp::ULe => a <= b,
        Cmp::FEq => float(ty, a) == float(ty, b),
        Cmp::FNe => float(ty, a) != float(ty, b),
        Cmp::FLt => float(ty, a) < float(ty, b),
        Cmp::FLe => float(ty, a) <= float(ty, b),
    }
}

pub fn cast(op: Cast, from: Type, to: Type, a: u64) -> u64 {
    let limit = sign_bit(to) as f64;
    let to_signed = |x: f64| if x >= -limit && x < limit { x as i64 as u64 } else { sign_bit(to) };
    let result = match op {
        Cast::Trunc | Cast::ZExt | Cast::Bitcast => a,
        Cast::SExt => from.signed(a) as u64,
        Cast::FExt | Cast::FDemote => round(to, float(from, a)),
        Cast::SToF if to == Type::F32 => (from.signed(a) as f32).to_bits().into(),
        Cast::SToF => (from.signed(a) as f64).to_bits(),
        Cast::UToF if to == Type::F32 => (a as f32).to_bits().into(),
        Cast::UToF => (a as f64).to_bits(),
        Cast::FToU if float(from, a) >= limit => to_signed(float(from, a) - limit) ^ sign_bit(to),
        Cast::FToS | Cast::FToU => to_signed(float(from, a)),
        Cast::HalfToF => half::f16::from_bits(a as u16).to_f32().to_bits().into(),
        Cast::FToHalf => half::f16::from_f32(single(a)).to_bits().into(),
    };
    result & to.mask()
}
