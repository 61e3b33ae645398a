//! What each operation gives for one lane, as the OpenCL C specification has it.

use super::Checked;
use crate::ast::Op;
use crate::types::Scalar;

/// `ty` is the type of the operands. Comparisons give zero or one.
pub fn apply(op: Op, ty: Scalar, args: [u64; 3]) -> Checked<u64> {
    if ty.is_float() { real(op, ty, args.map(|bits| ty.real(bits))) } else { integer(op, ty, args) }
}

fn compare<T: PartialOrd>(op: Op, a: T, b: T) -> u64 {
    u64::from(match op {
        Op::Eq => a == b,
        Op::Ne => a != b,
        Op::Lt => a < b,
        Op::Le => a <= b,
        Op::Gt => a > b,
        Op::Ge => a >= b,
        _ => unreachable!("{op:?} does not apply to this type"),
    })
}

fn integer(op: Op, ty: Scalar, bits: [u64; 3]) -> Checked<u64> {
    let (a, b, c) = (ty.integer(bits[0]), ty.integer(bits[1]), ty.integer(bits[2]));
    let (least, greatest) = ty.limits();
    let width = ty.bits();
    let shift = bits[1] as u32 % width;
    let exact = match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Mul24 if (0..1 << 23).contains(&(a | b)) => a * b,
        Op::Mul24 => return Err("mul24 of a large number"),
        Op::Div | Op::Rem if b == 0 || a / b > greatest => return Err("undefined division"),
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << shift,
        Op::Shr => a >> shift,
        Op::Neg => -a,
        Op::Complement => !a,
        Op::Not => (a == 0).into(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Clamp if b > c => return Err("clamp to an empty range"),
        Op::Clamp => a.clamp(b, c),
        // Both are undefined for a result that the signed type cannot hold.
        Op::Abs => a.abs(),
        Op::AbsDiff => (a - b).abs(),
        Op::AddSat => (a + b).clamp(least, greatest),
        Op::SubSat => (a - b).clamp(least, greatest),
        Op::Hadd => (a + b) >> 1,
        Op::Rhadd => (a + b + 1) >> 1,
        Op::MulHi => a.wrapping_mul(b) >> width,
        Op::Rotate => {
            let wide = i128::from(bits[0]) << shift;
            return Ok(ty.wrap(wide | wide >> width));
        }
        Op::Clz => (bits[0].leading_zeros() + width - 64).into(),
        Op::Popcount => bits[0].count_ones().into(),
        Op::Bitselect => a & !c | b & c,
        _ => return Ok(compare(op, a, b)),
    };
    if ty.is_signed() && !(least..=greatest).contains(&exact) {
        return Err("signed overflow");
    }
    Ok(ty.wrap(exact))
}

/// A `double` has more than twice the digits of a `float`, so for the basic operations rounding
/// twice gives what rounding once would.
fn real(op: Op, ty: Scalar, [a, b, c]: [f64; 3]) -> Checked<u64> {
    Ok(ty.round(match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Neg => -a,
        Op::Fmin | Op::Fmax if a == b && a.to_bits() != b.to_bits() => {
            return Err("either zero may be chosen");
        }
        Op::Fmin => a.min(b),
        Op::Fmax => a.max(b),
        Op::Fabs => a.abs(),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Trunc => a.trunc(),
        Op::Rint => a.round_ties_even(),
        Op::Sqrt => a.sqrt(),
        Op::Fma if ty == Scalar::Float => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::Fma => a.mul_add(b, c),
        _ => return Ok(compare(op, a, b)),
    }))
}

pub fn convert(from: Scalar, to: Scalar, saturate: bool, bits: u64) -> Checked<u64> {
    let value = match (from.is_float(), to) {
        (true, Scalar::Float | Scalar::Double) => return Ok(to.round(from.real(bits))),
        (false, Scalar::Float) => return Ok((from.integer(bits) as f32).to_bits().into()),
        (false, Scalar::Double) => return Ok((from.integer(bits) as f64).to_bits()),
        (true, _) => from.real(bits) as i128,
        (false, _) => from.integer(bits),
    };
    let (least, greatest) = to.limits();
    let clamped = value.clamp(least, greatest);
    if !saturate && from.is_float() && (clamped != value || from.real(bits).is_nan()) {
        return Err("conversion out of range");
    }
    Ok(to.wrap(if saturate { clamped } else { value }))
}

/// Fails for a NaN, whose bits are not specified.
pub fn observable(ty: Scalar, bits: u64) -> Checked<u64> {
    if ty.is_float() && ty.real(bits).is_nan() { Err("the bits of a NaN") } else { Ok(bits) }
}
