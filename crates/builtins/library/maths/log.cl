// Logarithms: x = 2^e (1 + f) with 1 + f between sqrt(1/2) and sqrt(2). Floats use a polynomial in
// f; doubles use one in s = f / (2 + f), which is worth its division there.

// Defines `name` from `core(x, bias)`, the logarithm of x / 2^bias for a positive normal x.
#define LOGARITHM(name, T, UNUSUAL, bias, scale)                                  \
    __attribute__((noinline)) static T name##_unusual(T x) {                      \
        T denormal = name##_core(x * scale, bias);                                \
        return x == 0 ? -INFINITY : x < 0 ? NAN : x < 1 ? denormal : x + x;       \
    }                                                                             \
    T name(T x) {                                                                 \
        T result = name##_core(x, 0);                                             \
        if (UNUSUAL) result = name##_unusual(x);                                  \
        return result;                                                            \
    }
// One signed comparison finds everything but the positive normal numbers.
#define LOGARITHM_F32(name) \
    LOGARITHM(name, float, as_int(as_uint(x) + 0x800000) < 0x1000000, 24, 0x1p24f)
#define LOGARITHM_F64(name) \
    LOGARITHM(name, double, as_long(as_ulong(x) + (1UL << 52)) < (1L << 53), 54, 0x1p54)

//@ __weft_log_f32
static float __weft_log_f32_core(float x, float bias) {
    uint bits = as_uint(x) - as_uint(M_SQRT1_2_F);
    float e = (float)(as_int(bits) >> 23) - bias;
    float f = as_float((bits & 0x7fffff) + as_uint(M_SQRT1_2_F)) - 1.0f;
    //< p = log_f32(f)
    float p = fma(0x1.65dc9cp-4f, f, -0x1.250e3cp-3f);
    p = fma(p, f * f, fma(0x1.318526p-3f, f, -0x1.535ba6p-3f));
    p = fma(p, f * f, fma(0x1.98d2ap-3f, f, -0x1.0004a4p-2f));
    p = fma(p, f * f, fma(0x1.5556f4p-2f, f, -0x1.fffffap-2f));
    //> error 0.53 * 2^-24
    return fma(e, M_LN2_F, fma(p, f * f, f));
}
LOGARITHM_F32(__weft_log_f32)

//@ __weft_log2_f32
static float __weft_log2_f32_core(float x, float bias) {
    uint bits = as_uint(x) - as_uint(M_SQRT1_2_F);
    float e = (float)(as_int(bits) >> 23) - bias;
    float f = as_float((bits & 0x7fffff) + as_uint(M_SQRT1_2_F)) - 1.0f;
    //< p = log2_f32(f)
    float p = fma(0x1.01c728p-3f, f, -0x1.a887bep-3f);
    p = fma(p, f * f, fma(0x1.b9c792p-3f, f, -0x1.e95a28p-3f));
    p = fma(p, f * f, fma(0x1.26d384p-2f, f, -0x1.715c58p-2f));
    p = fma(p, f * f, fma(0x1.ec73d8p-2f, f, -0x1.71547p-1f));
    p = fma(p, f, 0x1.715476p0f);
    //> error 0.81 * 2^-24
    return fma(p, f, e);
}
LOGARITHM_F32(__weft_log2_f32)

//@ __weft_log10_f32
static float __weft_log10_f32_core(float x, float bias) {
    uint bits = as_uint(x) - as_uint(M_SQRT1_2_F);
    float e = (float)(as_int(bits) >> 23) - bias;
    float f = as_float((bits & 0x7fffff) + as_uint(M_SQRT1_2_F)) - 1.0f;
    //< p = log10_f32(f)
    float p = fma(0x1.366546p-5f, f, -0x1.ff2f72p-5f);
    p = fma(p, f * f, fma(0x1.09fa52p-4f, f, -0x1.269e8ep-4f));
    p = fma(p, f * f, fma(0x1.630192p-4f, f, -0x1.bcc13p-4f));
    p = fma(p, f * f, fma(0x1.287c68p-3f, f, -0x1.bcb7aap-3f));
    p = fma(p, f, 0x1.bcb7bp-2f);
    //> error 0.77 * 2^-24
    //< hi, lo = log10_2_f32
    const float hi = 0x1.344136p-2f, lo = -0x1.ec10cp-27f;
    //>
    return fma(e, hi, fma(p, f, e * lo));
}
LOGARITHM_F32(__weft_log10_f32)

//@ __weft_log_parts_f64
// For a positive normal x, gives the e for which log(x) = e log(2) + f - s g.
double __weft_log_parts_f64(double x, double *f, double *s, double *g) {
    ulong bits = as_ulong(x) + (as_ulong(1.0) - as_ulong(M_SQRT1_2));
    double m = as_double((bits & 0xfffffffffffffUL) + as_ulong(M_SQRT1_2));
    double ratio = (m - 1.0) / (m + 1.0), z = ratio * ratio;
    //< p = log_ratio_f64(z)
    double p = 0x1.2f03bea61b462p-3;
    p = fma(p, z * z, fma(0x1.39a1e85f35fadp-3, z, 0x1.74663cf11acebp-3));
    p = fma(p, z * z, fma(0x1.c71c5214415bbp-3, z, 0x1.24924941e1668p-2));
    p = fma(p, z * z, fma(0x1.999999997ff18p-2, z, 0x1.5555555555592p-1));
    //> error 0.011 * 2^-53
    *f = m - 1.0;
    *s = ratio;
    *g = fma(-z, p, m - 1.0);
    return as_double(bits >> 52 | as_ulong(0x1p52)) - (0x1p52 + 1023);
}

//@ __weft_log_f64
double __weft_log_parts_f64(double x, double *f, double *s, double *g);
static double __weft_log_f64_core(double x, double bias) {
    double f, s, g, e = __weft_log_parts_f64(x, &f, &s, &g) - bias;
    return fma(e, M_LN2, fma(-s, g, f));
}
LOGARITHM_F64(__weft_log_f64)

//@ __weft_log2_f64
double __weft_log_parts_f64(double x, double *f, double *s, double *g);
static double __weft_log2_f64_core(double x, double bias) {
    double f, s, g, e = __weft_log_parts_f64(x, &f, &s, &g) - bias;
    return fma(fma(-s, g, f), M_LOG2E, e);
}
LOGARITHM_F64(__weft_log2_f64)

//@ __weft_log10_f64
double __weft_log_parts_f64(double x, double *f, double *s, double *g);
static double __weft_log10_f64_core(double x, double bias) {
    double f, s, g, e = __weft_log_parts_f64(x, &f, &s, &g) - bias;
    //< hi, lo = log10_2_f64
    const double hi = 0x1.34413509f79ffp-2, lo = -0x1.9dc1da994fd21p-59;
    //>
    return fma(e, hi, fma(fma(-s, g, f), M_LOG10E, e * lo));
}
LOGARITHM_F64(__weft_log10_f64)

//@ __weft_log1p_f32
// 1 + x = 2^e (1 + f) with 1 + f between 3/4 and 3/2, so that f is exact wherever it matters.
float __weft_log1p_f32(float x) {
    uint shift = (as_uint(x + 1.0f) - as_uint(0.75f)) & 0xff800000;
    float scale = as_float(max(as_int(as_uint(1.0f) - shift), 0));
    float f = as_float(as_uint(x) - shift) + (scale - 1.0f);
    //< p = log1p_f32(f)
    float p = -0x1.6fe63p-5f;
    p = fma(p, f * f, fma(0x1.abf8bep-4f, f, -0x1.0d90f6p-3f));
    p = fma(p, f * f, fma(0x1.2897dp-3f, f, -0x1.54f224p-3f));
    p = fma(p, f * f, fma(0x1.996856p-3f, f, -0x1.000026p-2f));
    p = fma(p, f * f, fma(0x1.5555a6p-2f, f, -0x1p-1f));
    //> error 0.12 * 2^-24
    float result = fma((float)as_int(shift), M_LN2_F * 0x1p-23f, fma(p, f * f, f));
    float edge = x == -1.0f ? -INFINITY : x < -1.0f ? NAN : x;
    return (x > -1.0f) & (x < INFINITY) & (x != 0.0f) ? result : edge;
}

//@ __weft_log1p_f64
double __weft_log_parts_f64(double x, double *f, double *s, double *g);
// The logarithm of the rounded sum, corrected by what the rounding lost.
double __weft_log1p_f64(double x) {
    double sum = x + 1.0, lost = (x - (sum - 1.0)) / sum;
    double f, s, g, e = __weft_log_parts_f64(sum, &f, &s, &g);
    //< hi, lo = ln2_f64
    const double hi = 0x1.62e42fefa39efp-1, lo = 0x1.abc9e3b39803fp-56;
    //>
    double result = fma(e, hi, f) + fma(-s, g, fma(e, lo, lost));
    double edge = x == -1.0 ? -INFINITY : x < -1.0 ? NAN : x;
    return (x > -1.0) & (x < INFINITY) & (x != 0.0) ? result : edge;
}
