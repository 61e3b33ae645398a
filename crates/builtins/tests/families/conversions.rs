//! Every conversion in every mode. A floating-point reference is found by bisecting the result
//! type's numbers, which shares nothing with how the conversions work.

use std::cmp::Ordering;

use weftcl_builtins::Scalar;

use crate::harness::*;

const MODES: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];

/// Values at and around the powers of two and the ties of each format, and random ones.
fn operands(ty: Scalar) -> Vec<[u64; 1]> {
    let mut next = random(2);
    let mut centres: Vec<_> = (0..150).map(|_| next() >> (next() % 3 * 20)).collect();
    for power in
        [-150, -149, -126, -25, -24, -14, -1, 0, 1, 7, 8, 12, 15, 16, 25, 31, 32, 54, 63, 64, 128]
    {
        for (digit, sign) in [0, 1, 11, 12, 24, 25, 53].into_iter().flat_map(|d| [(d, 1), (d, -1)])
        {
            for nudge in [1, -1] {
                centres.push(if ty.is_float() {
                    let value = 2f64.powi(power) + f64::from(nudge) * 2f64.powi(power - digit);
                    real_bits(ty, f64::from(sign) * value)
                } else {
                    let [top, low] =
                        [power, power - digit].map(|shift| 1i128 << shift.clamp(0, 64));
                    (i128::from(sign) * (top + i128::from(nudge) * low)) as u64
                });
            }
        }
    }
    if ty.is_float() {
        centres.extend([f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(|x| real_bits(ty, x)));
    }
    let around =
        centres.into_iter().flat_map(|bits| [bits.wrapping_sub(1), bits, bits.wrapping_add(1)]);
    let mut operands: Vec<_> = around.map(|bits| [bits & ty.ir().mask()]).collect();
    operands.sort_unstable();
    operands.dedup();
    operands
}

/// `None` where the result is the implementation's to choose.
fn to_integer(from: Scalar, bits: u64, to: Scalar, saturate: bool, mode: &str) -> Option<u64> {
    let whole = match (from.is_float(), real(from, bits), mode) {
        (false, ..) => integer(from, bits),
        (_, x, _) if x.is_nan() => return saturate.then_some(0),
        (_, x, "_rte") => x.round_ties_even() as i128,
        (_, x, "_rtp") => x.ceil() as i128,
        (_, x, "_rtn") => x.floor() as i128,
        (_, x, _) => x as i128,
    };
    let clamped = whole.clamp(limits(to).0, limits(to).1);
    let defined = saturate || clamped == whole || !from.is_float();
    defined.then_some(if saturate { clamped } else { whole } as u64 & to.ir().mask())
}

/// `None` for a NaN.
pub fn to_real(from: Scalar, bits: u64, to: Scalar, mode: &str) -> Option<u64> {
    // The magnitude is exactly `high + low`, and `high` is the double nearest to it.
    let (negative, high, low) = if from.is_float() {
        (real(from, bits).is_sign_negative(), real(from, bits).abs(), 0.0)
    } else {
        let (value, magnitude) = (integer(from, bits), integer(from, bits).abs());
        (value < 0, magnitude as f64, (magnitude - magnitude as f64 as i128) as f64)
    };
    if high.is_nan() {
        return None;
    }
    let infinity = real_bits(to, f64::INFINITY);
    let (mut below, mut above) = (0, infinity + 1);
    while above - below > 1 {
        let middle = below.midpoint(above);
        *if (real(to, middle), 0.0) <= (high, low) { &mut below } else { &mut above } = middle;
    }
    let floor = real(to, below);
    let step = if above < infinity { real(to, above) - floor } else { floor - real(to, below - 1) };
    let rounds_up = (floor, 0.0) != (high, low)
        && match mode {
            "_rtz" => false,
            "_rtp" => !negative,
            "_rtn" => negative,
            _ => match (high - floor + low).total_cmp(&(step / 2.0)) {
                Ordering::Equal => below % 2 == 1,
                side => side.is_gt(),
            },
        };
    Some((below + u64::from(rounds_up)) | u64::from(negative) << (to.bits() - 1))
}

#[track_caller]
fn check_real(ty: Scalar, got: u64, expected: Option<u64>, call: &str, operand: u64) {
    let got = Some(got).filter(|&bits| !real(ty, bits).is_nan());
    assert_eq!(got, expected, "{call} of {operand:#x}");
}

#[test]
fn to_integers() {
    for &from in &Scalar::ALL[1..] {
        let ways = MODES.into_iter().flat_map(|mode| [(false, mode), (true, mode)]);
        let forms = INTEGERS.iter().flat_map(|&to| ways.clone().map(move |way| (to, way)));
        let call = |(to, (saturate, mode)): (Scalar, (bool, &str))| {
            (to, format!("convert_{}{}{mode}(a)", to.name(), if saturate { "_sat" } else { "" }))
        };
        let (calls, cases): (Vec<_>, _) = (forms.clone().map(call).collect(), operands(from));
        for (&[bits], results) in cases.iter().zip(evaluate(from, &calls, &cases)) {
            for ((to, (saturate, mode)), got) in forms.clone().zip(results) {
                if let Some(expected) = to_integer(from, bits, to, saturate, mode) {
                    assert_eq!(got, expected, "{from:?} {bits:#x} to {to:?} {saturate} {mode}");
                }
            }
        }
    }
}

#[test]
fn to_floating_point() {
    for &from in &Scalar::ALL[1..] {
        let forms = FLOATS.map(|to| MODES.map(|mode| (to, mode))).concat();
        let calls = forms.iter().map(|&(to, mode)| (to, format!("convert_{}{mode}(a)", to.name())));
        let (calls, cases): (Vec<_>, _) = (calls.collect(), operands(from));
        for (&[bits], results) in cases.iter().zip(evaluate(from, &calls, &cases)) {
            for ((&(to, mode), (_, call)), got) in forms.iter().zip(&calls).zip(results) {
                check_real(to, got, to_real(from, bits, to, mode), call, bits);
            }
        }
    }
}

#[test]
fn stores_of_halves() {
    for from in [Scalar::Float, Scalar::Double] {
        let store = |mode| format!("({{ ushort h; vstore_half{mode}(a, 0, (half *)&h); h; }})");
        let (calls, cases) = (MODES.map(|mode| (Scalar::UShort, store(mode))), operands(from));
        for (&[bits], results) in cases.iter().zip(evaluate(from, &calls, &cases)) {
            for (mode, got) in MODES.into_iter().zip(results) {
                check_real(Scalar::Half, got, to_real(from, bits, Scalar::Half, mode), mode, bits);
            }
        }
    }
}
