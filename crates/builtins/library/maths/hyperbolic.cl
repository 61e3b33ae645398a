// Hyperbolic functions and their inverses.

//@ __weft_sinh_f32 __weft_cosh_f32
// |x| = n log(2) + r. The addition formulas apply, with sinh and cosh of n log(2) made from bits.
static float hyperbolic_f32(float x, bool sine) {
    float a = fabs(x);
    a = a > 90.0f ? 90.0f : a;
    float t = fma(a, M_LOG2E_F, 0x1.8p23f), n = t - 0x1.8p23f;
    //< hi, lo = ln2_f32
    const float hi = 0x1.62e43p-1f, lo = -0x1.05c61p-29f;
    //>
    float r = fma(n, -lo, fma(n, -hi, a)), z = r * r;
    //< s = sinh_f32(z)
    float s = fma(0x1.1227cep-7f, z, 0x1.5554bp-3f);
    //> error 0.22 * 2^-24
    //< c = cosh_f32(z)
    float c = fma(0x1.6d4f2cp-10f, z, 0x1.5554e6p-5f);
    c = fma(c, z, 0x1p-1f);
    //> error 0.0016 * 2^-24
    // Part of a large n is left for the end, so that only a result that is too large overflows.
    uint shift = as_uint(n > 64.0f ? t - 32.0f : t) << 23;
    float up = as_float(as_uint(0.5f) + shift), down = as_float(as_uint(0.5f) - shift);
    float same = sine ? up - down : up + down, other = sine ? up + down : up - down;
    return fma(same, c * z, fma(other, fma(s * z, r, r), same)) * (n > 64.0f ? 0x1p32f : 1.0f);
}
float __weft_sinh_f32(float x) { return copysign(hyperbolic_f32(x, true), x); }
float __weft_cosh_f32(float x) { return hyperbolic_f32(x, false); }

//@ __weft_sinh_f64 __weft_cosh_f64
static double hyperbolic_f64(double x, bool sine) {
    double a = fabs(x);
    a = a > 711.0 ? 711.0 : a;
    double t = fma(a, M_LOG2E, 0x1.8p52), n = t - 0x1.8p52;
    //< hi, lo = ln2_f64
    const double hi = 0x1.62e42fefa39efp-1, lo = 0x1.abc9e3b39803fp-56;
    //>
    double r = fma(n, -lo, fma(n, -hi, a)), z = r * r;
    //< s = sinh_f64(z)
    double s = fma(0x1.af6020f2ab0b6p-26, z, 0x1.71ddf79bded04p-19);
    s = fma(s, z, 0x1.a01a01b025bb4p-13);
    s = fma(s, z, 0x1.111111110f623p-7);
    s = fma(s, z, 0x1.5555555555559p-3);
    //> error 0.0024 * 2^-53
    //< c = cosh_f64(z)
    double c = fma(0x1.28af7fb101c15p-22, z, 0x1.a019978790324p-16);
    c = fma(c, z, 0x1.6c16c18540a54p-10);
    c = fma(c, z, 0x1.555555555025bp-5);
    c = fma(c, z, 0x1.000000000000bp-1);
    //> error 0.031 * 2^-53
    ulong shift = as_ulong(n > 64.0 ? t - 32.0 : t) << 52;
    double up = as_double(as_ulong(0.5) + shift), down = as_double(as_ulong(0.5) - shift);
    double same = sine ? up - down : up + down, other = sine ? up + down : up - down;
    return fma(same, c * z, fma(other, fma(s * z, r, r), same)) * (n > 64.0 ? 0x1p32 : 1.0);
}
double __weft_sinh_f64(double x) { return copysign(hyperbolic_f64(x, true), x); }
double __weft_cosh_f64(double x) { return hyperbolic_f64(x, false); }

//@ __weft_tanh_f32
// m / (m + 2) with m = exp(2 |x|) - 1. The larger n is, the less the reduction's error counts.
float __weft_tanh_f32(float x) {
    const float rounder = 0x1.8p23f + 127;
    float a = fabs(x + x);
    a = a > 20.0f ? 20.0f : a;
    float t = fma(a, M_LOG2E_F, rounder), r = fma(t - rounder, -M_LN2_F, a);
    //< p = expm1_f32(r)
    float p = fma(0x1.6beb84p-10f, r, 0x1.12278cp-7f);
    p = fma(p, r, 0x1.555674p-5f);
    p = fma(p, r, 0x1.5554bp-3f);
    p = fma(p, r, 0x1.fffffep-2f);
    //> error 0.29 * 2^-24
    float s = as_float(as_uint(t) << 23), m = fma(s, fma(p, r * r, r), s - 1.0f);
    return copysign(m / (m + 2.0f), x);
}

//@ __weft_tanh_f64
double __weft_tanh_f64(double x) {
    const double rounder = 0x1.8p52 + 1023;
    double a = fabs(x + x);
    a = a > 40.0 ? 40.0 : a;
    double t = fma(a, M_LOG2E, rounder), r = fma(t - rounder, -M_LN2, a);
    //< p = expm1_f64(r)
    double p = fma(0x1.ae6bda1b334e2p-26, r, 0x1.28a1e903abe5ep-22);
    p = fma(p, r * r, fma(0x1.71de87ef9627bp-19, r, 0x1.a019a7669f7ap-16));
    p = fma(p, r * r, fma(0x1.a01a01751b845p-13, r, 0x1.6c16c17ede65ap-10));
    p = fma(p, r * r, fma(0x1.1111111118fa2p-7, r, 0x1.55555555522adp-5));
    p = fma(p, r * r, fma(0x1.5555555555539p-3, r, 0x1.0000000000005p-1));
    //> error 0.3 * 2^-53
    double s = as_double(as_ulong(t) << 52), m = fma(s, fma(p, r * r, r), s - 1.0);
    return copysign(m / (m + 2.0), x);
}

//@ __weft_asinh_f32
float __weft_log1p_f32(float x);
float __weft_asinh_f32(float x) {
    float a = fabs(x), near = fma(a, a / (1.0f + sqrt(fma(a, a, 1.0f))), a);
    bool far = a > 0x1p60f;
    return copysign(__weft_log1p_f32(far ? a : near) + (far ? M_LN2_F : 0.0f), x);
}

//@ __weft_asinh_f64
double __weft_log1p_f64(double x);
double __weft_asinh_f64(double x) {
    double a = fabs(x), near = fma(a, a / (1.0 + sqrt(fma(a, a, 1.0))), a);
    bool far = a > 0x1p60;
    return copysign(__weft_log1p_f64(far ? a : near) + (far ? M_LN2 : 0.0), x);
}

//@ __weft_acosh_f32
float __weft_log1p_f32(float x);
float __weft_acosh_f32(float x) {
    float t = x < 1.0f ? NAN : x - 1.0f, near = t + sqrt(fma(t, t, t + t));
    bool far = x > 0x1p60f;
    return __weft_log1p_f32(far ? x : near) + (far ? M_LN2_F : 0.0f);
}

//@ __weft_acosh_f64
double __weft_log1p_f64(double x);
double __weft_acosh_f64(double x) {
    double t = x < 1.0 ? NAN : x - 1.0, near = t + sqrt(fma(t, t, t + t));
    bool far = x > 0x1p60;
    return __weft_log1p_f64(far ? x : near) + (far ? M_LN2 : 0.0);
}

//@ __weft_atanh_f32
float __weft_log1p_f32(float x);
float __weft_atanh_f32(float x) {
    float a = fabs(x);
    return copysign(0.5f * __weft_log1p_f32((a + a) / (1.0f - a)), x);
}

//@ __weft_atanh_f64
double __weft_log1p_f64(double x);
double __weft_atanh_f64(double x) {
    double a = fabs(x);
    return copysign(0.5 * __weft_log1p_f64((a + a) / (1.0 - a)), x);
}
