//! `convert_*`, with every rounding mode and with saturation.
//!
//! The IR rounds only to the nearest. A directed rounding converts that way, sees on which side of
//! the exact value it landed, and steps to the neighbouring number if that was the wrong one.

use weftcl_ir::BinOp::*;
use weftcl_ir::{Cast, Cmp, Type, UnOp, Value};

use crate::Scalar;
use crate::emit::Emitter;
use crate::names::Rounding;
use crate::signature::{Expand::Each, *};

const NAMED: Shape = |c| c.of(c.suffix.scalar?);

pub const STEM: Row = row("convert_", &[any(NUMBERS, &[T], NAMED)], Each(convert));

fn convert(e: &mut Emitter, a: &[Value]) -> Value {
    let (from, suffix) = (e.scalar(), e.overload.builtin.suffix);
    let to = suffix.scalar.unwrap_or(from);
    if from == to {
        return a[0];
    }
    let value = if from == Scalar::Half { e.widen_half(a[0]) } else { a[0] };
    let default = if to.is_float() { Rounding::Even } else { Rounding::Zero };
    let rounding = suffix.rounding.unwrap_or(default);
    match (from.is_float(), to.is_float()) {
        (false, false) if suffix.saturate => saturate(e, value, from, to),
        (false, false) => e.resize(to.ir(), value, from.is_signed()),
        (false, true) => integer_to_float(e, value, from, to, rounding),
        (true, false) => float_to_integer(e, value, to, rounding, suffix.saturate),
        (true, true) if to > from => e.cast(Cast::FExt, to.ir(), value),
        (true, true) => narrow(e, value, to, rounding),
    }
}

/// The least and the greatest value of an integer type.
fn limits(scalar: Scalar) -> (i128, i128) {
    let count = 1 << scalar.bits();
    if scalar.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// Converts between integer types, to the nearest value that fits.
pub fn saturate(e: &mut Emitter, mut value: Value, from: Scalar, to: Scalar) -> Value {
    let ((from_least, from_greatest), (least, greatest)) = (limits(from), limits(to));
    if from_least < least {
        value = e.binary_imm(SMax, value, least as i64);
    }
    if from_greatest > greatest {
        value = e.binary_imm(if from.is_signed() { SMin } else { UMin }, value, greatest as i64);
    }
    e.resize(to.ir(), value, from.is_signed())
}

fn float_to_integer(e: &mut Emitter, x: Value, to: Scalar, mode: Rounding, clamp: bool) -> Value {
    let (least, greatest) = limits(to);
    let [low, high, beyond] = [least, greatest, greatest + 1].map(|n| e.float_like(x, n as f64));
    let is_narrow = to.bits() < 32;
    // `FToS` gives the least value of its own type for all that is out of range.
    let mut bounded = x;
    if clamp && (is_narrow || !to.is_signed()) {
        bounded = e.at_least(bounded, low);
    }
    if clamp && is_narrow {
        bounded = e.at_most(bounded, high);
    }

    let mut result = if is_narrow && mode == Rounding::Even && e.ty(x) == Type::F32 {
        // The sum has no room for a fraction, so its low bits are the rounded number.
        let sum = e.binary_float(FAdd, bounded, f64::from(3 << 22));
        e.bits_of(sum)
    } else {
        let whole = match mode {
            Rounding::Zero => bounded,
            Rounding::Even => e.unary(UnOp::Rint, bounded),
            Rounding::Up => e.unary(UnOp::Ceil, bounded),
            Rounding::Down => e.unary(UnOp::Floor, bounded),
        };
        let cast = if is_narrow || to.is_signed() { Cast::FToS } else { Cast::FToU };
        let result = e.cast(cast, if is_narrow { Type::I32 } else { to.ir() }, whole);
        if clamp && !is_narrow {
            let too_great = e.cmp(Cmp::FLe, beyond, whole);
            let greatest = e.int_like(result, greatest as i64);
            e.select(too_great, greatest, result)
        } else {
            result
        }
    };
    if clamp && to.is_signed() {
        let (is_nan, zero) = (e.is_nan(x), e.int_like(result, 0));
        result = e.select(is_nan, zero, result);
    }
    e.resize(to.ir(), result, false)
}

fn integer_to_float(e: &mut Emitter, n: Value, from: Scalar, to: Scalar, mode: Rounding) -> Value {
    if to == Scalar::Half {
        // An integer that a float cannot hold is far beyond the greatest half.
        let float = integer_to_float(e, n, from, Scalar::Float, Rounding::Even);
        return narrow(e, float, to, mode);
    }
    let signed = from.is_signed();
    if from.bits() < 32 {
        let word = e.resize(Type::I32, n, signed);
        return e.cast(Cast::SToF, to.ir(), word);
    }
    let digits = if to == Scalar::Float { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    if mode == Rounding::Even || from.bits() <= digits {
        return e.cast(if signed { Cast::SToF } else { Cast::UToF }, to.ir(), n);
    }

    // Without the bits that do not fit, the magnitude converts exactly.
    let negative = if signed { e.sign_of(n) } else { e.int(Type::I1, 0) };
    let negated = e.negate(n);
    let magnitude = e.pick(negative, negated, n);
    let (leading, spare) = (e.unary(UnOp::Clz, magnitude), i64::from(from.bits() - digits));
    let (leading, all_spare) =
        (e.binary_imm(UMin, leading, spare), e.int_like(n, (1 << spare) - 1));
    let excess = e.binary(LShr, all_spare, leading);
    let lost = e.binary(And, magnitude, excess);
    let kept = e.binary(Xor, magnitude, lost);
    let mut result = e.cast(Cast::UToF, to.ir(), kept);
    if mode != Rounding::Zero {
        let inexact = e.cmp_imm(Cmp::Ne, lost, 0);
        let outwards = if mode == Rounding::Up { e.not(negative) } else { negative };
        let (grows, one) = (e.binary(And, inexact, outwards), e.int(to.ir().as_int(), 1));
        result = step_if(e, grows, result, one);
    }
    let negated = e.unary(UnOp::FNeg, result);
    e.pick(negative, negated, result)
}

/// Adds to the bits of a floating-point number, which moves its magnitude by that many numbers.
fn step_if(e: &mut Emitter, condition: Value, x: Value, step: Value) -> Value {
    let bits = e.bits_of(x);
    let stepped = e.binary(Add, bits, step);
    let bits = e.select(condition, stepped, bits);
    e.bits_as(bits, x)
}

/// Rounds a `float` or a `double` to a narrower floating-point type.
pub fn narrow(e: &mut Emitter, x: Value, to: Scalar, mode: Rounding) -> Value {
    let x = if to == Scalar::Half && e.ty(x) == Type::F64 { round_to_odd(e, x) } else { x };
    let (there, back) = match to {
        Scalar::Half => (Cast::FToHalf, Cast::HalfToF),
        _ => (Cast::FDemote, Cast::FExt),
    };
    let (nearest, wide) = (e.cast(there, to.ir(), x), e.ty(x));
    if mode == Rounding::Even {
        return nearest;
    }
    let landed = e.cast(back, wide, nearest);
    let [outwards, inwards] = [1, -1].map(|step| e.int(to.ir().as_int(), step));
    let (wrong, step) = if mode == Rounding::Zero {
        let [exact, landed] = [x, landed].map(|value| e.unary(UnOp::FAbs, value));
        (e.cmp(Cmp::FLt, exact, landed), inwards)
    } else {
        let negative = e.sign_of(nearest);
        match mode {
            Rounding::Up => (e.cmp(Cmp::FLt, landed, x), e.select(negative, inwards, outwards)),
            _ => (e.cmp(Cmp::FLt, x, landed), e.select(negative, outwards, inwards)),
        }
    };
    step_if(e, wrong, nearest, step)
}

/// A `float` whose last bit says whether anything was lost, so that rounding it again to fewer
/// digits gives what rounding the `double` would.
fn round_to_odd(e: &mut Emitter, x: Value) -> Value {
    let cut = narrow(e, x, Scalar::Float, Rounding::Zero);
    let (landed, bits) = (e.cast(Cast::FExt, Type::F64, cut), e.bits_of(cut));
    let inexact = e.cmp(Cmp::FNe, landed, x);
    let sticky = e.cast(Cast::ZExt, Type::I32, inexact);
    let bits = e.binary(Or, bits, sticky);
    e.bits_as(bits, cut)
}
