// Exponentials: b^x = 2^n b^r, with r small. They have no branch, since results that underflow
// are common.
//
// Adding ROUND to a value rounds it to an integer n, which the low bits of the sum then hold.
// SCALE takes such a sum t, and applies 2^n in two halves so that neither is out of range.

#define ROUND_F32 (0x1.8p23f + 2 * 127)
#define ROUND_F64 (0x1.8p52 + 2 * 1023)
#define SCALE_F32(p, t) \
    ((p) * as_float(as_uint(t) >> 1 << 23) * as_float((as_uint(t) << 23) - (as_uint(t) >> 1 << 23)))
#define SCALE_F64(p, t)                        \
    ((p) * as_double(as_ulong(t) >> 1 << 52) * \
     as_double((as_ulong(t) << 52) - (as_ulong(t) >> 1 << 52)))
// These keep a NaN.
#define CLAMP_F32(x, low, high) (x = select(x, low, x < low), x = select(x, high, x > high))
#define CLAMP_F64(x, low, high) \
    (x = select(x, low, (long)(x < low)), x = select(x, high, (long)(x > high)))

//@ __weft_exp_f32
float __weft_exp_f32(float x) {
    CLAMP_F32(x, -104.0f, 89.0f);
    float t = fma(x, M_LOG2E_F, ROUND_F32), n = t - ROUND_F32;
    //< hi, lo = ln2_f32
    const float hi = 0x1.62e43p-1f, lo = -0x1.05c61p-29f;
    //>
    float r = fma(n, -lo, fma(n, -hi, x));
    //< p = exp_f32(r)
    float p = fma(0x1.0fa83ap-7f, r, 0x1.573a98p-5f);
    p = fma(p, r, 0x1.555a6cp-3f);
    p = fma(p, r, 0x1.fffdc4p-2f);
    p = fma(p, r, 0x1.fffff6p-1f);
    //> error 1.6 * 2^-24
    return SCALE_F32(fma(p, r, 1.0f), t);
}

//@ __weft_exp_f64
double __weft_exp_f64(double x) {
    CLAMP_F64(x, -746.0, 710.0);
    double t = fma(x, M_LOG2E, ROUND_F64), n = t - ROUND_F64;
    //< hi, lo = ln2_f64
    const double hi = 0x1.62e42fefa39efp-1, lo = 0x1.abc9e3b39803fp-56;
    //>
    double r = fma(n, -lo, fma(n, -hi, x));
    //< p = exp_tail_f64(r)
    double p = fma(0x1.ad7fbbb2aff0ep-26, r, 0x1.28ad7c2c09b08p-22);
    p = fma(p, r * r, fma(0x1.71df25303a10fp-19, r, 0x1.a0199a02bb4a8p-16));
    p = fma(p, r * r, fma(0x1.a01a012a6076p-13, r, 0x1.6c16c1842d713p-10));
    p = fma(p, r * r, fma(0x1.1111111127bdep-7, r, 0x1.555555555086ep-5));
    p = fma(p, r * r, fma(0x1.55555555554fap-3, r, 0x1.000000000000ap-1));
    //> error 0.095 * 2^-53
    return SCALE_F64(fma(fma(p, r, 1.0), r, 1.0), t);
}

//@ __weft_exp2_f32
float __weft_exp2_f32(float x) {
    CLAMP_F32(x, -151.0f, 128.0f);
    float t = x + ROUND_F32, r = x - (t - ROUND_F32);
    //< p = exp2_f32(r)
    float p = fma(0x1.5bba4cp-10f, r, 0x1.3cea9ap-7f);
    p = fma(p, r, 0x1.c6b752p-5f);
    p = fma(p, r, 0x1.ebf9bcp-3f);
    p = fma(p, r, 0x1.62e42ap-1f);
    //> error 1.8 * 2^-24
    return SCALE_F32(fma(p, r, 1.0f), t);
}

//@ __weft_exp2_f64
double __weft_exp2_f64(double x) {
    CLAMP_F64(x, -1076.0, 1024.0);
    double t = x + ROUND_F64, r = x - (t - ROUND_F64);
    //< p = exp2_f64(r)
    double p = fma(0x1.e799e4cee6246p-32, r, 0x1.e61b61394abacp-28);
    p = fma(p, r * r, fma(0x1.b5267e63d95c5p-24, r, 0x1.62bfc792a5d78p-20));
    p = fma(p, r * r, fma(0x1.ffcbfba8958c5p-17, r, 0x1.4309130edd2e9p-13));
    p = fma(p, r * r, fma(0x1.5d87fe78cdab6p-10, r, 0x1.3b2ab6fba0104p-7));
    p = fma(p, r * r, fma(0x1.c6b08d7049fe6p-5, r, 0x1.ebfbdff82c5a4p-3));
    p = fma(p, r, 0x1.62e42fefa39efp-1);
    //> error 0.25 * 2^-53
    return SCALE_F64(fma(p, r, 1.0), t);
}

//@ __weft_exp10_f32
float __weft_exp10_f32(float x) {
    CLAMP_F32(x, -46.0f, 39.0f);
    //< log2_10 = log2_10_f32
    const float log2_10 = 0x1.a934fp1f;
    //>
    float t = fma(x, log2_10, ROUND_F32), n = t - ROUND_F32;
    //< hi, lo = log10_2_f32
    const float hi = 0x1.344136p-2f, lo = -0x1.ec10cp-27f;
    //>
    float r = fma(n, -lo, fma(n, -hi, x));
    //< p = exp10_f32(r)
    float p = 0x1.a68874p-3f;
    p = fma(p, r * r, fma(0x1.158472p-1f, r, 0x1.2bd9dcp0f));
    p = fma(p, r * r, fma(0x1.046f68p1f, r, 0x1.53524ap1f));
    p = fma(p, r, 0x1.26bb1cp1f);
    //> error 0.19 * 2^-24
    return SCALE_F32(fma(p, r, 1.0f), t);
}

//@ __weft_exp10_f64
double __weft_exp10_f64(double x) {
    CLAMP_F64(x, -324.0, 309.0);
    //< log2_10 = log2_10_f64
    const double log2_10 = 0x1.a934f0979a371p1;
    //>
    double t = fma(x, log2_10, ROUND_F64), n = t - ROUND_F64;
    //< hi, lo = log10_2_f64
    const double hi = 0x1.34413509f79ffp-2, lo = -0x1.9dc1da994fd21p-59;
    //>
    double r = fma(n, -lo, fma(n, -hi, x));
    //< p = exp10_f64(r)
    double p = fma(0x1.f9939639b3bf8p-13, r, 0x1.2f748af6fd9cep-10);
    p = fma(p, r * r, fma(0x1.4898b5f88c892p-8, r, 0x1.41165e418ef02p-6));
    p = fma(p, r * r, fma(0x1.16e4df6333a5ep-4, r, 0x1.a7ed70a1f87a4p-3));
    p = fma(p, r * r, fma(0x1.1429ffd1f3e0ep-1, r, 0x1.2bd7609fd4ef7p0));
    p = fma(p, r * r, fma(0x1.0470591de2c28p1, r, 0x1.53524c73cea77p1));
    p = fma(p, r, 0x1.26bb1bbb55516p1);
    //> error 0.41 * 2^-53
    return SCALE_F64(fma(p, r, 1.0), t);
}

//@ __weft_expm1_f32
// 2 (h (e^r - 1) + (h - 1/2)) with h = 2^(n-1), which cannot overflow.
float __weft_expm1_f32(float x) {
    const float rounder = 0x1.8p23f + 126;
    CLAMP_F32(x, -20.0f, 89.0f);
    float t = fma(x, M_LOG2E_F, rounder), n = t - rounder;
    //< hi, lo = ln2_f32
    const float hi = 0x1.62e43p-1f, lo = -0x1.05c61p-29f;
    //>
    float r = fma(n, -lo, fma(n, -hi, x));
    //< p = expm1_f32(r)
    float p = fma(0x1.6beb84p-10f, r, 0x1.12278cp-7f);
    p = fma(p, r, 0x1.555674p-5f);
    p = fma(p, r, 0x1.5554bp-3f);
    p = fma(p, r, 0x1.fffffep-2f);
    //> error 0.29 * 2^-24
    p = fma(p, r * r, r);
    float h = as_float(as_uint(t) << 23), result = 2.0f * fma(h, p, h - 0.5f);
    return fabs(x) < 0x1p-25f ? x : result;
}

//@ __weft_expm1_f64
double __weft_expm1_f64(double x) {
    const double rounder = 0x1.8p52 + 1022;
    CLAMP_F64(x, -40.0, 710.0);
    double t = fma(x, M_LOG2E, rounder), n = t - rounder;
    //< hi, lo = ln2_f64
    const double hi = 0x1.62e42fefa39efp-1, lo = 0x1.abc9e3b39803fp-56;
    //>
    double r = fma(n, -lo, fma(n, -hi, x));
    //< p = expm1_f64(r)
    double p = fma(0x1.ae6bda1b334e2p-26, r, 0x1.28a1e903abe5ep-22);
    p = fma(p, r * r, fma(0x1.71de87ef9627bp-19, r, 0x1.a019a7669f7ap-16));
    p = fma(p, r * r, fma(0x1.a01a01751b845p-13, r, 0x1.6c16c17ede65ap-10));
    p = fma(p, r * r, fma(0x1.1111111118fa2p-7, r, 0x1.55555555522adp-5));
    p = fma(p, r * r, fma(0x1.5555555555539p-3, r, 0x1.0000000000005p-1));
    //> error 0.3 * 2^-53
    p = fma(p, r * r, r);
    double h = as_double(as_ulong(t) << 52), result = 2.0 * fma(h, p, h - 0.5);
    return fabs(x) < 0x1p-54 ? x : result;
}

//@ __weft_native_exp_f32
// With one factor, results below 2^-126.5 become zero and those above 2^127.5 infinite.
float __weft_native_exp_f32(float x) {
    const float rounder = 0x1.8p23f + 127;
    CLAMP_F32(x, -88.0f, 89.0f);
    float t = fma(x, M_LOG2E_F, rounder), r = fma(t - rounder, -M_LN2_F, x);
    //< p = exp_f32(r)
    float p = fma(0x1.0fa83ap-7f, r, 0x1.573a98p-5f);
    p = fma(p, r, 0x1.555a6cp-3f);
    p = fma(p, r, 0x1.fffdc4p-2f);
    p = fma(p, r, 0x1.fffff6p-1f);
    //> error 1.6 * 2^-24
    return fma(p, r, 1.0f) * as_float(as_uint(t) << 23);
}

//@ __weft_native_exp2_f32
// Its range is that of native_exp.
float __weft_native_exp2_f32(float x) {
    const float rounder = 0x1.8p23f + 127;
    CLAMP_F32(x, -127.0f, 128.0f);
    float t = x + rounder, r = x - (t - rounder);
    //< p = exp2_f32(r)
    float p = fma(0x1.5bba4cp-10f, r, 0x1.3cea9ap-7f);
    p = fma(p, r, 0x1.c6b752p-5f);
    p = fma(p, r, 0x1.ebf9bcp-3f);
    p = fma(p, r, 0x1.62e42ap-1f);
    //> error 1.8 * 2^-24
    return fma(p, r, 1.0f) * as_float(as_uint(t) << 23);
}
