//! The integer functions against exact arithmetic, on every type.

use weftcl_builtins::Scalar;

use crate::harness::*;

type Reference = fn(Scalar, [i128; 3]) -> i128;

fn saturated(ty: Scalar, value: i128) -> i128 {
    value.clamp(limits(ty).0, limits(ty).1)
}

fn high_product(ty: Scalar, a: i128, b: i128) -> i128 {
    a.wrapping_mul(b) >> ty.bits()
}

fn bits(ty: Scalar, value: i128) -> u64 {
    value as u64 & ty.ir().mask()
}

const FUNCTIONS: &[(&str, Reference)] = &[
    ("abs(a)", |_, [a, ..]| a.abs()),
    ("abs_diff(a, b)", |_, [a, b, _]| (a - b).abs()),
    ("add_sat(a, b)", |ty, [a, b, _]| saturated(ty, a + b)),
    ("sub_sat(a, b)", |ty, [a, b, _]| saturated(ty, a - b)),
    ("hadd(a, b)", |_, [a, b, _]| (a + b) >> 1),
    ("rhadd(a, b)", |_, [a, b, _]| (a + b + 1) >> 1),
    ("min(a, b)", |_, [a, b, _]| a.min(b)),
    ("max(a, b)", |_, [a, b, _]| a.max(b)),
    ("clamp(a, b, c)", |_, [a, b, c]| a.max(b).min(c)),
    ("clz(a)", |ty, [a, ..]| (bits(ty, a).leading_zeros() + ty.bits() - 64).into()),
    ("ctz(a)", |ty, [a, ..]| bits(ty, a).trailing_zeros().min(ty.bits()).into()),
    ("popcount(a)", |ty, [a, ..]| bits(ty, a).count_ones().into()),
    ("rotate(a, b)", |ty, [a, b, _]| {
        let shifted = u128::from(bits(ty, a)) << b.rem_euclid(ty.bits().into());
        (shifted | shifted >> ty.bits()) as i128
    }),
    ("mul_hi(a, b)", |ty, [a, b, _]| high_product(ty, a, b)),
    ("mad_hi(a, b, c)", |ty, [a, b, c]| high_product(ty, a, b) + c),
    ("mad_sat(a, b, c)", |ty, [a, b, c]| saturated(ty, a.saturating_mul(b).saturating_add(c))),
    ("bitselect(a, b, c)", |_, [a, b, c]| a & !c | b & c),
    ("select(a, b, c)", |_, [a, b, c]| if c == 0 { a } else { b }),
];

#[test]
fn every_function_on_every_type() {
    for &ty in INTEGERS {
        let (least, greatest) = limits(ty);
        let root = 1 << (ty.bits() / 2);
        let edges = [0, 1, 2, -1, -2, least, least + 1, greatest, greatest / 2 + 1, root, -root];
        let edges = edges.map(|edge| bits(ty, edge));
        let mut cases = edges.map(|a| edges.map(|b| edges.map(|c| [a, b, c]))).concat().concat();
        let mut next = random(1);
        cases.extend((0..500).map(|_| [(); 3].map(|()| next() >> (next() % 64))));

        let calls: Vec<_> = FUNCTIONS.iter().map(|(call, _)| (ty, call.to_string())).collect();
        for (case, results) in cases.iter().zip(evaluate(ty, &calls, &cases)) {
            let case = case.map(|operand| integer(ty, operand));
            for ((call, reference), got) in FUNCTIONS.iter().zip(results) {
                assert_eq!(got, bits(ty, reference(ty, case)), "{call} of {ty:?} {case:?}");
            }
        }
    }
}

#[test]
fn functions_that_change_the_type() {
    expect("upsample((char2)(-1, 1), (uchar2)(2, 255))", &[-254.0, 511.0]);
    expect("upsample(1u, 0xFFFFFFFFu)", &[8589934591.0]);
    expect("abs((char2)(-128, 5))", &[128.0, 5.0]);
    expect("mad24((int2)(-3, 4096), 4096, 7)", &[-12281.0, 16777223.0]);
    expect("mul24(0xFFFFFFu, 2u)", &[33554430.0]);
}

#[test]
fn vectors_choose_by_the_highest_bit() {
    expect("select((int4)(1), (int4)(2), (int4)(0, 1, -1, INT_MIN))", &[1.0, 1.0, 2.0, 2.0]);
    expect(
        "(int4)(any((char3)(1, 2, -3)), any(1), all((long2)(-1, 0)), all((short2)(-1)))",
        &[1.0, 0.0, 0.0, 1.0],
    );
}

#[test]
fn shuffles_use_only_the_low_bits_of_the_mask() {
    expect("shuffle((float2)(5, 6), (uint4)(1, 0, 7, 8))", &[6.0, 5.0, 6.0, 5.0]);
    let mask = "volatile uchar4 m = (uchar4)(0, 7, 13, 250);";
    expect(
        &format!("{mask} shuffle2((char4)(1, 2, 3, 4), (char4)(5, 6, 7, 8), m)"),
        &[1.0, 8.0, 6.0, 3.0],
    );
}
