//! The relational, common and geometric functions, and the maths that this crate expands itself.

use weftcl_builtins::Scalar;

use crate::conversions::to_real;
use crate::harness::*;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn least_normal(ty: Scalar) -> f64 {
    match ty {
        Scalar::Half => 2f64.powi(-14),
        Scalar::Float => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}

type Reference = fn(Scalar, f64, f64) -> f64;

const EXACT: &[(&str, Reference)] = &[
    ("isequal(a, b)", |_, a, b| (a == b).into()),
    ("isnotequal(a, b)", |_, a, b| (a != b).into()),
    ("isless(a, b)", |_, a, b| (a < b).into()),
    ("islessequal(a, b)", |_, a, b| (a <= b).into()),
    ("isgreater(a, b)", |_, a, b| (a > b).into()),
    ("isgreaterequal(a, b)", |_, a, b| (a >= b).into()),
    ("islessgreater(a, b)", |_, a, b| a.partial_cmp(&b).is_some_and(|side| side.is_ne()).into()),
    ("isordered(a, b)", |_, a, b| a.partial_cmp(&b).is_some().into()),
    ("isunordered(a, b)", |_, a, b| a.partial_cmp(&b).is_none().into()),
    ("isnan(a)", |_, a, _| a.is_nan().into()),
    ("isinf(a)", |_, a, _| a.is_infinite().into()),
    ("isfinite(a)", |_, a, _| a.is_finite().into()),
    ("isnormal(a)", |ty, a, _| (a.is_finite() && a.abs() >= least_normal(ty)).into()),
    ("signbit(a)", |_, a, _| a.is_sign_negative().into()),
    ("fabs(a)", |_, a, _| a.abs()),
    ("copysign(a, b)", |_, a, b| a.copysign(b)),
    ("floor(a)", |_, a, _| a.floor()),
    ("ceil(a)", |_, a, _| a.ceil()),
    ("trunc(a)", |_, a, _| a.trunc()),
    ("rint(a)", |_, a, _| a.round_ties_even()),
    ("sign(a)", |_, a, _| if a.is_nan() { 0.0 } else { f64::from(a != 0.0).copysign(a) }),
    ("step(a, b)", |_, a, b| if b < a { 0.0 } else { 1.0 }),
    // Adding zero hides which of two zeros was chosen.
    ("fmin(a, b) + 0", |_, a, b| a.min(b) + 0.0),
    ("fmax(a, b) + 0", |_, a, b| a.max(b) + 0.0),
];

#[test]
fn exact_functions_on_special_values() {
    for ty in FLOATS {
        let values = [0.0, least_normal(ty) / 4.0, least_normal(ty), 0.5, 1.0, 2.5, 3.5, INF, NAN];
        let values = values.map(|x| [x, -x].map(|x| real_bits(ty, x))).concat();
        let cases: Vec<_> =
            values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect();
        let calls: Vec<_> =
            EXACT.iter().map(|(call, _)| (Scalar::Double, call.to_string())).collect();
        for (case, results) in cases.iter().zip(evaluate(ty, &calls, &cases)) {
            let [a, b] = case.map(|bits| real(ty, bits));
            for ((call, reference), got) in EXACT.iter().zip(results) {
                let [got, expected] =
                    [f64::from_bits(got), reference(ty, a, b)].map(|x| format!("{x:?}"));
                assert_eq!(got, expected, "{call} of {ty:?} {a}, {b}");
            }
        }
    }
}

#[test]
fn true_is_all_ones_in_a_vector() {
    expect("isless((double2)(1, 2), (double2)(2))", &[-1.0, 0.0]);
    expect("isnan((half3)(1, NAN, INFINITY))", &[0.0, -1.0, 0.0]);
}

#[test]
fn common_functions() {
    expect("clamp((float4)(-1, 0.5f, 2, NAN), 0.0f, 1.0f)", &[0.0, 0.5, 1.0, 0.0]);
    expect("volatile float x = NAN; (float2)(fmax(x, 1.0f), fmin(2.0f, x))", &[1.0, 2.0]);
    expect("mix((float2)(2, 10), (float2)(4, 0), 0.25f)", &[2.5, 7.5]);
    expect("smoothstep(1.0f, 5.0f, (float4)(0, 2, 3, 9))", &[0.0, 0.15625, 0.5, 1.0]);
    expect("(double2)(degrees(M_PI), radians(90.0))", &[180.0, std::f64::consts::FRAC_PI_2]);
    expect("bitselect(1.0f, -2.0f, -0.0f)", &[-1.0]);
}

#[test]
fn min_and_max_keep_their_first_operand_unless_the_second_is_beyond_it() {
    for ty in ["half", "float", "double"] {
        let start = format!("volatile {ty} plus = 0, minus = -0.0f, five = 5, none = NAN;");
        for name in ["min", "max"] {
            let calls = format!("{name}(plus, minus), {name}(minus, plus), {name}(five, none)");
            expect(&format!("{start} ({ty}3)({calls})"), &[0.0, -0.0, 5.0]);
        }
        expect(&format!("{start} ({ty}2)(min(five, plus), max(plus, five))"), &[0.0, 5.0]);
    }
    expect("volatile float x = NAN; (float2)(max(x, 1.0f), min(2.0f, x))", &[1.0, 2.0]);
}

#[test]
fn geometry_survives_the_ends_of_the_range() {
    expect("dot((float4)(1, 2, 3, 4), (float4)(5, 6, 7, 8))", &[70.0]);
    expect("cross((float4)(1, 2, 3, 9), (float4)(4, 5, 6, 9))", &[-3.0, 6.0, -3.0, 0.0]);
    expect(
        "(float2)(distance((float2)(4, 5), (float2)(1)), fast_length((float3)(2, 3, 6)))",
        &[5.0, 7.0],
    );
    for (ty, powers) in
        [("float", [-149, -70, 0, 70, 125]), ("double", [-1074, -540, 0, 540, 1021])]
    {
        for power in powers {
            let vector = format!("({ty}2)(3, -4) * ({ty})0x1p{power}");
            expect(&format!("length({vector}) / 0x1p{power}"), &[5.0]);
            let unit = lanes("", &format!("normalize({vector})"), 2);
            assert!((unit[0] - 0.6).abs().max((unit[1] + 0.8).abs()) < 2e-7, "{vector}: {unit:?}");
        }
    }
    expect(
        "normalize((float2)(0x1p70f, 0x1.000002p-56f)) * 0x1p126f",
        &[2f64.powi(126), 1.0 + 2f64.powi(-23)],
    );
    expect("normalize((double2)(0x1p560, 0x1p-500)).y * 0x1p1000", &[2f64.powi(-60)]);
    expect("length((half2)(30000, 40000))", &[49984.0]);
    expect("(float2)(length((float2)(0)), length((float2)(1, -INFINITY)))", &[0.0, INF]);
    expect("normalize((float3)(0, -0.0f, 0))", &[0.0, -0.0, 0.0]);
    expect("fast_normalize((float2)(0))", &[0.0, 0.0]);
    expect("normalize((float3)(-INFINITY, 5, -5))", &[-1.0, 0.0, -0.0]);
    expect("normalize((float2)(INFINITY, NAN))", &[NAN, NAN]);
}

#[test]
fn half_fma_rounds_once() {
    let (ty, mut next) = (Scalar::Half, random(3));
    // The exact result is just below a tie, and the nearest float is that tie.
    let mut cases = vec![[0x3C01, 0x0FFE, 0x3C01]];
    cases.extend((0..2000).map(|_| [(); 3].map(|()| next() & 0xFFFF)));
    for (case, got) in cases.iter().zip(evaluate(ty, &[(ty, "fma(a, b, c)".into())], &cases)) {
        let [a, b, c] = case.map(|bits| real(ty, bits));
        let expected = to_real(Scalar::Double, a.mul_add(b, c).to_bits(), ty, "");
        assert_eq!(Some(got[0]).filter(|&bits| !real(ty, bits).is_nan()), expected, "{case:x?}");
    }
}

#[test]
fn half_functions_that_depend_on_the_format() {
    let (tiny, ulp) = (2f64.powi(-24), 2f64.powi(-10));
    expect(
        "nextafter((half4)(1, 1, -1, 0), (half4)(2, 0, 0, -1))",
        &[1.0 + ulp, 1.0 - ulp / 2.0, ulp / 2.0 - 1.0, -tiny],
    );
    expect(
        "nextafter((half4)(INFINITY, 0, NAN, 1), (half4)(0, -0.0f, 1, NAN))",
        &[65504.0, -0.0, NAN, NAN],
    );
    expect(
        "half2 i; half2 f = fract((half2)(-0x1p-20f, NAN), &i); (half4)(f, i)",
        &[1.0 - ulp / 2.0, NAN, -1.0, NAN],
    );
    expect("int e; half m = frexp((half)0x1p-24f, &e); (float2)(m, e)", &[0.5, -23.0]);
    expect("nan((ushort2)(0, 0xFFFF))", &[NAN, NAN]);
}

#[test]
fn library_routines_serve_every_lane_and_space() {
    expect(
        "local int3 e; float3 m = frexp((float3)(1, 6, 40), &e); m + convert_float3(e)",
        &[1.5, 3.75, 6.625],
    );
    expect(
        "int2 q; double2 r = remquo((double2)(7, 9), 2.0, &q); (double4)(r, convert_double2(q))",
        &[-1.0, 1.0, 4.0, 4.0],
    );
    expect("ldexp((float2)(1, 3), 4)", &[16.0, 48.0]);
    expect(
        "(float4)(pow(-3.0f, 2), pown(-0.0f, 2), native_exp2(3.0f), half_log2(8.0f))",
        &[9.0, 0.0, 8.0, 3.0],
    );
}
