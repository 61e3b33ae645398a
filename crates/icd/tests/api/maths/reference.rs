//! What each maths function should give, and how far from that the specification lets it be.

use std::cmp::Ordering;
use std::f64::consts::PI;

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub digits: i32,
    /// The least power of two that overflows.
    pub max_exponent: i32,
    pub round: fn(f64) -> f64,
}

impl Format {
    pub const FLOAT: Self =
        Self { name: "float", digits: 24, max_exponent: 128, round: |x| (x as f32).into() };
    pub const DOUBLE: Self = Self { name: "double", digits: 53, max_exponent: 1024, round: |x| x };

    pub fn least(self) -> f64 {
        ldexp(1.0, 3 - self.max_exponent - self.digits)
    }

    pub fn most(self) -> f64 {
        ldexp(self.below_one(), self.max_exponent)
    }

    fn below_one(self) -> f64 {
        1.0 - ldexp(1.0, -self.digits)
    }

    /// The error in units of the last place. NaNs, infinities and the signs of zeros must match.
    pub fn ulps(self, got: f64, want: f64) -> f64 {
        let rounded = (self.round)(want);
        if got.is_finite() && want.is_finite() && (got != 0.0 || rounded != 0.0) {
            let unit = ldexp(1.0, ilogb(want).max(-2000) + 1 - self.digits).max(self.least());
            (got - want).abs() / unit
        } else if got.to_bits() == rounded.to_bits() || (got.is_nan() && want.is_nan()) {
            0.0
        } else {
            f64::INFINITY
        }
    }
}

#[derive(Clone, Copy)]
pub struct Arguments {
    pub x: f64,
    pub y: f64,
    pub n: i32,
    pub format: Format,
}

// SAFETY: these are the C library's signatures, and the functions take any argument.
unsafe extern "C" {
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn fdim(x: f64, y: f64) -> f64;
    safe fn frexp(x: f64, exponent: &mut i32) -> f64;
    safe fn ilogb(x: f64) -> i32;
    safe fn ldexp(x: f64, n: i32) -> f64;
    safe fn lgamma_r(x: f64, sign: &mut i32) -> f64;
    safe fn logb(x: f64) -> f64;
    safe fn nextafter(x: f64, y: f64) -> f64;
    safe fn nextafterf(x: f32, y: f32) -> f32;
    safe fn remainder(x: f64, y: f64) -> f64;
    safe fn tgamma(x: f64) -> f64;
}

/// An expression, its limit in ulps, and its value wherever that is settled.
pub type Function = (&'static str, f64, fn(Arguments) -> Option<f64>);

macro_rules! functions {
    ($x:ident, $y:ident, $n:ident, $format:ident;
     $($text:literal $limit:literal => $value:expr,)*) => {
        &[$(($text, $limit as f64, |Arguments { x: $x, y: $y, n: $n, format: $format }| {
            let _ = ($x, $y, $n, $format);
            $value.into()
        }),)*]
    };
}

pub const FUNCTIONS: &[Function] = functions! { x, y, n, format;
    "exp(x)" 3 => x.exp(),
    "exp2(x)" 3 => x.exp2(),
    "exp10(x)" 3 => 10_f64.powf(x),
    "expm1(x)" 3 => x.exp_m1(),
    "log(x)" 3 => x.ln(),
    "log2(x)" 3 => x.log2(),
    "log10(x)" 3 => x.log10(),
    "log1p(x)" 2 => x.ln_1p(),
    "pow(x, y)" 16 => x.powf(y),
    "powr(x, y)" 16 => powr(x, y),
    "pown(x, n)" 16 => x.powf(n.into()),
    "rootn(x, n)" 16 => rootn(x, n),
    "cbrt(x)" 2 => rootn(x, 3),
    "sqrt(x)" 0 => x.sqrt(),
    "rsqrt(x)" 2 => 1.0 / x.sqrt(),
    "hypot(x, y)" 4 => x.hypot(y),
    "sin(x)" 4 => x.sin(),
    "cos(x)" 4 => x.cos(),
    "tan(x)" 5 => x.tan(),
    "sincos(x, &t)" 4 => x.sin(),
    "(sincos(x, &t), t)" 4 => x.cos(),
    "sinpi(x)" 4 => sinpi(x),
    "cospi(x)" 4 => cospi(x),
    "tanpi(x)" 6 => sinpi(x) / cospi(x),
    "asin(x)" 4 => x.asin(),
    "acos(x)" 4 => x.acos(),
    "atan(x)" 5 => x.atan(),
    "atan2(x, y)" 6 => x.atan2(y),
    "asinpi(x)" 5 => x.asin() / PI,
    "acospi(x)" 5 => x.acos() / PI,
    "atanpi(x)" 5 => x.atan() / PI,
    "atan2pi(x, y)" 6 => x.atan2(y) / PI,
    "sinh(x)" 4 => x.sinh(),
    "cosh(x)" 4 => x.cosh(),
    "tanh(x)" 5 => x.tanh(),
    "asinh(x)" 4 => asinh(x),
    "acosh(x)" 4 => acosh(x),
    "atanh(x)" 5 => atanh(x),
    "erf(x)" 16 => erf(x),
    "erfc(x)" 16 => erfc(x),
    "tgamma(x)" 16 => tgamma(x),
    // The specification sets no limit. Around its negative zeros only the absolute error is small.
    "lgamma(x)" 16 => (!(-18.0..-2.0).contains(&x)).then(|| lgamma_r(x, &mut 0)),
    "lgamma(x) + 64" 4 => (-18.0..-2.0).contains(&x).then(|| lgamma_r(x, &mut 0) + 64.0),
    "(lgamma_r(x, &i), i)" 0 => x.is_finite().then(|| gamma_sign(x)),
    "fmod(x, y)" 0 => x % y,
    "remainder(x, y)" 0 => nearest_remainder(x, y),
    "remquo(x, y, &i)" 0 => nearest_remainder(x, y),
    "(remquo(x, y, &i), i)" 0 => low_quotient(x, y),
    "round(x)" 0 => x.round(),
    "fract(x, &t)" 0 => fract(x, format),
    "(fract(x, &t), t)" 0 => x.floor(),
    "modf(x, &t)" 0 => if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x),
    "(modf(x, &t), t)" 0 => x.trunc(),
    "fdim(x, y)" 0 => fdim(x, y),
    "maxmag(x, y)" 0 => (x != y).then(|| by_magnitude(x, y, Ordering::Greater, x.max(y))),
    "minmag(x, y)" 0 => (x != y).then(|| by_magnitude(x, y, Ordering::Less, x.min(y))),
    "nextafter(x, y)" 0 => next(x, y, format),
    "ldexp(x, n)" 0 => ldexp(x, n),
    "frexp(x, &i)" 0 => frexp(x, &mut 0),
    "(frexp(x, &i), i)" 0 => if x.is_finite() && x != 0.0 { logb(x) + 1.0 } else { 0.0 },
    "(T)ilogb(x)" 0 => f64::from(if x.is_nan() { i32::MAX } else { logb(x) as i32 }),
    "logb(x)" 0 => logb(x),
    "nan((uint)n) + nan((ulong)n)" 0 => f64::NAN,
};

fn powr(x: f64, y: f64) -> f64 {
    if (y * x.ln()).is_nan() { f64::NAN } else { x.abs().powf(y) }
}

fn rootn(x: f64, n: i32) -> f64 {
    if n == 0 || (x < 0.0 && n % 2 == 0) {
        return f64::NAN;
    }
    let y = 1.0 / f64::from(n);
    let mut root = x.abs().powf(y);
    if root.is_normal() {
        // Makes up for the rounding of the exponent.
        root += root * (y * (-y).mul_add(n.into(), 1.0) * x.abs().ln());
    }
    if n % 2 == 0 { root } else { root.copysign(x) }
}

fn sinpi(x: f64) -> f64 {
    let r = remainder(x.abs(), 2.0);
    let r = if r.abs() > 0.5 { r.signum() - r } else { r };
    ((r * PI).sin() + 0.0) * x.signum()
}

fn cospi(x: f64) -> f64 {
    let r = remainder(x, 2.0).abs();
    if r < 0.25 { (r * PI).cos() } else { ((0.5 - r) * PI).sin() }
}

fn gamma_sign(x: f64) -> f64 {
    let mut sign = 0;
    if x > 0.0 || x.fract() != 0.0 {
        lgamma_r(x, &mut sign);
    }
    sign.into()
}

/// Some C libraries give a zero remainder the wrong sign.
fn nearest_remainder(x: f64, y: f64) -> f64 {
    let rest = remainder(x, y);
    if rest == 0.0 { rest.copysign(x) } else { rest }
}

/// The low seven bits of the rounded quotient, with its sign.
fn low_quotient(x: f64, y: f64) -> f64 {
    let (a, b) = (x.abs() % (128.0 * y.abs()), y.abs());
    let quotient = (a / b - remainder(a, b) / b).round() as i32 % 128;
    f64::from(if x.signum() == y.signum() { quotient } else { -quotient })
}

fn fract(x: f64, format: Format) -> f64 {
    if x == 0.0 || x.is_infinite() {
        return 0_f64.copysign(x);
    }
    (x - x.floor()).clamp(0.0, format.below_one())
}

/// The argument whose magnitude has this order against the other's, or else `tie`.
fn by_magnitude(x: f64, y: f64, order: Ordering, tie: f64) -> f64 {
    match x.abs().partial_cmp(&y.abs()) {
        None | Some(Ordering::Equal) => tie,
        Some(found) if found == order => x,
        Some(_) => y,
    }
}

fn next(x: f64, y: f64, format: Format) -> f64 {
    if format.name == "float" { nextafterf(x as f32, y as f32).into() } else { nextafter(x, y) }
}
