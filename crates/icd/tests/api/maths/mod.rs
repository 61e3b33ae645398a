//! The accuracy of the maths functions, against the host's C library.

mod reference;
mod sweep;

use std::f64::consts::FRAC_PI_2;

use reference::{Arguments, FUNCTIONS, Format};

use crate::kit::*;

const RANDOM_CASES: usize = 20_000;

/// Evaluates an expression of `x`, `y` and `n`, which may use `t` and `i` for second results.
fn evaluate(s: &Setup, format: Format, expression: &str, cases: &[Arguments]) -> Vec<f64> {
    let k = s.kernel(&format!(
        "typedef {} T;
         kernel void k(global const double3 *cases, global double *out) {{
             double3 mine = cases[get_global_id(0)];
             T x = mine.x, y = mine.y, t;
             int n = mine.z, i;
             out[get_global_id(0)] = {expression};
         }}",
        format.name
    ));
    let packed: Vec<_> = cases.iter().map(|a| [a.x, a.y, a.n.into(), 0.0]).collect();
    let (input, out) = (s.buffer(&packed), s.buffer(&vec![0.0; cases.len()]));
    arg(k, 0, input);
    arg(k, 1, out);
    ok!(clReleaseEvent(launch(s.queue, k, &[cases.len()], &[])));
    let results = s.read(out);
    ok!(clReleaseKernel(k));
    ok!(clReleaseMemObject(input));
    ok!(clReleaseMemObject(out));
    results
}

pub struct Random(pub u64);

impl Random {
    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len() as i32) as usize]
    }

    pub fn bits(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    pub fn below(&mut self, limit: i32) -> i32 {
        (self.bits() >> 33) as i32 % limit
    }

    /// Between -1 and 1.
    fn unit(&mut self) -> f64 {
        self.bits() as i64 as f64 / 2_f64.powi(63)
    }

    /// Any number, with favour for the places where methods change or digits cancel.
    fn number(&mut self, format: Format) -> f64 {
        let (unit, range) = (self.unit(), format.max_exponent + format.digits);
        (format.round)(match self.below(7) {
            0 => unit * f64::from(self.below(2 * range) - range).exp2(),
            1 => unit * 2_f64.powi(self.below(70) - 25),
            2 => unit * 1.5,
            3 => unit * 30.0,
            4 => unit * 0.72 * f64::from(range),
            5 => 1.0 + unit / 2_f64.powi(self.below(format.digits)),
            _ => (self.bits() >> (20 + self.below(43))) as f64 * FRAC_PI_2,
        })
    }
}

/// Every pair of special values, then random cases.
fn cases(format: Format) -> Vec<Arguments> {
    let (least, most) = (format.least(), format.most());
    let special = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 1e10, 1e30, f64::INFINITY, f64::NAN]
        .into_iter()
        .chain([least, 77.0 * least, least * 2_f64.powi(format.digits - 1), most])
        .flat_map(|x| [x, -x].map(format.round));
    let mut cases = Vec::new();
    for x in special.clone() {
        cases.extend(special.clone().map(|y| Arguments { x, y, n: y as i32, format }));
    }
    let mut random = Random(0x5eed_0f3a_7b51);
    cases.extend((0..RANDOM_CASES).map(|index| {
        let (x, mut y) = (random.number(format), random.number(format));
        if index % 3 == 0 {
            // Powers all over the range of results.
            let exponent = random.unit() * f64::from(format.max_exponent + format.digits);
            y = (format.round)(exponent / x.abs().log2());
        }
        Arguments { x, y, n: y as i32, format }
    }));
    cases
}

fn check_limits(format: Format) {
    let (s, cases) = (Setup::new(), cases(format));
    let mut failures = Vec::new();
    for &(expression, limit, reference) in FUNCTIONS {
        let results = evaluate(&s, format, expression, &cases);
        let errors = cases.iter().zip(results).filter_map(|(case, got)| {
            let want = reference(*case)?;
            let want = if limit == 0.0 { (format.round)(want) } else { want };
            Some((format.ulps(got, want), case, got, want))
        });
        let (worst, at, got, want) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        if worst > limit {
            let Arguments { x, y, n, .. } = at;
            failures.push(format!("{expression} at x={x:e} y={y:e} n={n}: {got:e}, not {want:e}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn floats_are_within_the_specified_limits() {
    check_limits(Format::FLOAT);
}

/// The references have errors of their own here, which the functions leave room for.
#[test]
fn doubles_are_within_the_specified_limits() {
    check_limits(Format::DOUBLE);
}

/// The specification allows more, but programs compare it with their host's to within 2e-7.
#[test]
fn atan_is_close_where_it_exceeds_one() {
    let format = Format::FLOAT;
    let arguments = (1_600..20_000).map(|k| (format.round)(f64::from(k) / 1000.0));
    let cases: Vec<_> = arguments.map(|x| Arguments { x, y: 0.0, n: 0, format }).collect();
    for (case, got) in cases.iter().zip(evaluate(&Setup::new(), format, "atan(x)", &cases)) {
        assert!(format.ulps(got, case.x.atan()) < 1.1, "atan({}) gives {got}", case.x);
    }
}

/// The specification asks for few of these, but programs that cast a result to an integer do.
#[test]
fn whole_results_are_exact() {
    type Case = fn(i32) -> (i32, i32, i32);
    let tables: [(&str, i32, Case); 9] = [
        ("pow(x, y)", 31, |k| (2, k, 1 << k)),
        ("pow(x, y)", 7, |k| (10, k, 10_i32.pow(k as u32))),
        ("pow(x, y)", 100, |k| (-k, 3, -k * k * k)),
        ("pow(x, 1 / y)", 100, |k| (k * k, 2, k)),
        ("cbrt(x)", 200, |k| (k * k * k, 0, k)),
        ("log2(x) + exp2(y)", 20, |k| (1 << k, k, k + (1 << k))),
        ("log10(x) + exp10(y)", 8, |k| (10_i32.pow(k as u32), k, k + 10_i32.pow(k as u32))),
        ("tgamma(x)", 13, |k| (k + 1, 0, (1..=k).product())),
        ("4 * atan(x) == acos(-x) && 4 * atan2pi(y, y) == 1", 3, |k| (1, k + 1, 1)),
    ];
    let s = Setup::new();
    for format in [Format::FLOAT, Format::DOUBLE] {
        for (expression, count, case) in tables {
            let (cases, want): (Vec<_>, Vec<_>) = (0..count)
                .map(case)
                .map(|(x, y, z)| {
                    (Arguments { x: x.into(), y: y.into(), n: 0, format }, f64::from(z))
                })
                .unzip();
            assert_eq!(evaluate(&s, format, expression, &cases), want, "{expression}");
        }
    }
}

#[test]
fn native_functions_are_within_their_documented_errors() {
    // An expression, the largest argument, and the error relative to the result.
    type Row = (&'static str, f64, f64, fn(f64) -> f64);
    let rows: [Row; 5] = [
        ("native_exp(x)", 87.0, 5e-7, f64::exp),
        ("native_exp2(x)", 126.0, 3e-7, f64::exp2),
        ("native_sin(x) + 2.0", 6.3, 1e-6, |x| x.sin() + 2.0),
        ("native_cos(x) + 2.0", 6.3, 1e-6, |x| x.cos() + 2.0),
        ("native_powr(fabs(x), 2.25f)", 10.0, 3e-6, |x| x.abs().powf(2.25)),
    ];
    let (s, format, mut random) = (Setup::new(), Format::FLOAT, Random(0x5eed));
    let on_gpu = info!(u64, clGetDeviceInfo(s.device, CL_DEVICE_TYPE)) == CL_DEVICE_TYPE_GPU;
    for (expression, range, limit, reference) in rows {
        // A GPU rounds the exponent of two first, so the error grows with the argument.
        let limit =
            limit + if on_gpu && expression == "native_exp(x)" { 1e-7 * range } else { 0.0 };
        let cases: Vec<_> = (0..RANDOM_CASES)
            .map(|_| Arguments { x: (format.round)(random.unit() * range), y: 0.0, n: 0, format })
            .collect();
        for (case, got) in cases.iter().zip(evaluate(&s, format, expression, &cases)) {
            let want = reference(case.x);
            assert!((got / want - 1.0).abs() < limit, "{expression} at {}: {got}", case.x);
        }
    }
}
