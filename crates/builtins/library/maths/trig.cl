// Sine, cosine and tangent: x = q pi/2 + r with |r| <= pi/4. Each function computes both the sine
// and the cosine of r, so value numbering merges calls with one argument into one evaluation.

typedef struct { float sin, cos; } SinCos32;
typedef struct { double sin, cos; } SinCos64;

//@ __weft_sincos_reduced_f32
// Of q pi/2 + r. Only the two low bits of q count.
SinCos32 __weft_sincos_reduced_f32(float r, uint q) {
    float z = r * r;
    //< s = sin_f32(z)
    float s = fma(-0x1.9917dp-13f, z, 0x1.1106bep-7f);
    s = fma(s, z, -0x1.555544p-3f);
    //> error 0.073 * 2^-24
    //< c = cos_f32(z)
    float c = fma(-0x1.6415c4p-10f, z, 0x1.553d34p-5f);
    c = fma(c, z, -0x1.ffffacp-2f);
    //> error 0.73 * 2^-24
    // Adding zero keeps the sign of sin(-0).
    s = fma(fma(s, z, 0.0f), r, r);
    c = fma(c, z, 1.0f);
    uint swap = q << 31, sign = q >> 1 << 31;
    SinCos32 result = {
        as_float(as_uint(as_int(swap) < 0 ? c : s) ^ sign),
        as_float(as_uint(as_int(swap) < 0 ? s : c) ^ sign ^ swap),
    };
    return result;
}

//@ __weft_sincos_reduced_f64
SinCos64 __weft_sincos_reduced_f64(double r, ulong q) {
    double z = r * r;
    //< s = sin_f64(z)
    double s = fma(0x1.5d75ce73a278dp-33, z, -0x1.ae5e0229ff28cp-26);
    s = fma(s, z * z, fma(0x1.71de34f8e25eep-19, z, -0x1.a01a019b80a9p-13));
    s = fma(s, z * z, fma(0x1.111111110f3ffp-7, z, -0x1.5555555555546p-3));
    //> error 0.04 * 2^-53
    //< c = cos_f64(z)
    double c = fma(0x1.1b731181a75c7p-29, z, -0x1.27def1d2dc512p-22);
    c = fma(c, z * z, fma(0x1.a019f746c8c0ep-16, z, -0x1.6c16c16315934p-10));
    c = fma(c, z * z, fma(0x1.555555554e177p-5, z, -0x1.fffffffffff83p-2));
    //> error 0.68 * 2^-53
    s = fma(fma(s, z, 0.0), r, r);
    c = fma(c, z, 1.0);
    ulong swap = q << 63, sign = q >> 1 << 63;
    SinCos64 result = {
        as_double(as_ulong(as_long(swap) < 0 ? c : s) ^ sign),
        as_double(as_ulong(as_long(swap) < 0 ? s : c) ^ sign ^ swap),
    };
    return result;
}

//@ __weft_sincos_pair_f32
SinCos32 __weft_sincos_reduced_f32(float r, uint q);
SinCos32 __weft_sincos_far_f32(float x);
SinCos32 __weft_sincos_pair_f32(float x) {
    float t = fma(x, M_2_PI_F, 0x1.8p23f), n = t - 0x1.8p23f;
    //< hi, mid, lo = half_pi_f32
    const float hi = 0x1.921fb4p0f, mid = 0x1.4442dp-24f, lo = 0x1.846988p-48f;
    //>
    float r = fma(n, -lo, fma(n, -mid, fma(n, -hi, x)));
    SinCos32 result = __weft_sincos_reduced_f32(r, as_uint(t));
    if (fabs(x) > 0x1p18f) result = __weft_sincos_far_f32(x);
    return result;
}

//@ __weft_sincos_pair_f64
SinCos64 __weft_sincos_reduced_f64(double r, ulong q);
SinCos64 __weft_sincos_far_f64(double x);
SinCos64 __weft_sincos_pair_f64(double x) {
    double t = fma(x, M_2_PI, 0x1.8p52), n = t - 0x1.8p52;
    //< hi, mid, lo = half_pi_f64
    const double hi = 0x1.921fb54442d18p0, mid = 0x1.1a62633145c06p-54, lo = 0x1.c1cd129024e08p-107;
    //>
    double r = fma(n, -lo, fma(n, -mid, fma(n, -hi, x)));
    SinCos64 result = __weft_sincos_reduced_f64(r, as_ulong(t));
    if (fabs(x) > 0x1p40) result = __weft_sincos_far_f64(x);
    return result;
}

//@ __weft_sin_f32 __weft_cos_f32 __weft_tan_f32 __weft_sincos_f32
SinCos32 __weft_sincos_pair_f32(float x);
float __weft_sin_f32(float x) { return __weft_sincos_pair_f32(x).sin; }
float __weft_cos_f32(float x) { return __weft_sincos_pair_f32(x).cos; }
float __weft_tan_f32(float x) {
    SinCos32 both = __weft_sincos_pair_f32(x);
    return both.sin / both.cos;
}
float __weft_sincos_f32(float x, float *cosine) {
    SinCos32 both = __weft_sincos_pair_f32(x);
    *cosine = both.cos;
    return both.sin;
}

//@ __weft_sin_f64 __weft_cos_f64 __weft_tan_f64 __weft_sincos_f64
SinCos64 __weft_sincos_pair_f64(double x);
double __weft_sin_f64(double x) { return __weft_sincos_pair_f64(x).sin; }
double __weft_cos_f64(double x) { return __weft_sincos_pair_f64(x).cos; }
double __weft_tan_f64(double x) {
    SinCos64 both = __weft_sincos_pair_f64(x);
    return both.sin / both.cos;
}
double __weft_sincos_f64(double x, double *cosine) {
    SinCos64 both = __weft_sincos_pair_f64(x);
    *cosine = both.cos;
    return both.sin;
}

//@ __weft_sinpi_f32 __weft_cospi_f32 __weft_tanpi_f32
// These reduce exactly, to |r| <= 1/2, and need only the sine.
static float sinpi_reduced_f32(float r) {
    float z = r * r;
    //< p = sinpi_f32(z)
    float p = fma(-0x1.3b8b0ap-4f, z, 0x1.284e06p-1f);
    p = fma(p, z, -0x1.33e278p1f);
    p = fma(p, z, 0x1.243f6ap2f);
    //> error 0.17 * 2^-24
    return r * fma(p, 0.25f - z, 2.0f);
}
float __weft_sinpi_f32(float x) {
    float h = fma(rint(0.5f * x), -2.0f, x), a = fabs(h), r = a < 1.0f - a ? a : 1.0f - a;
    // A zero takes the sign of x.
    return copysign(sinpi_reduced_f32(r), r == 0.0f ? x : h);
}
float __weft_cospi_f32(float x) {
    return sinpi_reduced_f32(0.5f - fabs(fma(rint(0.5f * x), -2.0f, x)));
}
float __weft_tanpi_f32(float x) { return __weft_sinpi_f32(x) / __weft_cospi_f32(x); }

//@ __weft_sinpi_f64 __weft_cospi_f64 __weft_tanpi_f64
static double sinpi_reduced_f64(double r) {
    double z = r * r;
    //< p = sinpi_f64(z)
    double p = fma(-0x1.f269e85f85efcp-21, z, 0x1.6e4f8b1f8a883p-16);
    p = fma(p, z * z, fma(-0x1.e34c572154973p-12, z, 0x1.db7a5bf2b33afp-8));
    p = fma(p, z * z, fma(-0x1.490a4b902aaa5p-4, z, 0x1.288a7a8aa98f8p-1));
    p = fma(p, z * z, fma(-0x1.33e31eceb22bcp1, z, 0x1.243f6a8885a31p2));
    //> error 0.29 * 2^-53
    return r * fma(p, 0.25 - z, 2.0);
}
double __weft_sinpi_f64(double x) {
    double h = fma(rint(0.5 * x), -2.0, x), a = fabs(h), r = a < 1.0 - a ? a : 1.0 - a;
    return copysign(sinpi_reduced_f64(r), r == 0.0 ? x : h);
}
double __weft_cospi_f64(double x) {
    return sinpi_reduced_f64(0.5 - fabs(fma(rint(0.5 * x), -2.0, x)));
}
double __weft_tanpi_f64(double x) { return __weft_sinpi_f64(x) / __weft_cospi_f64(x); }

//@ __weft_sincos_far_f32
SinCos32 __weft_sincos_reduced_f32(float r, uint q);
// 2/pi in two parts for each 16 exponents, less the leading bits, which only add whole turns.
static __constant double two_over_pi_by_exponent[] = {
    //< two_over_pi_by_exponent
    0x1.45f306dc9c883p-1, -0x1.6b01ec5417056p-55, 0x1.f306dc9c882a5p-9, 0x1.fc2757d1f534ep-64,
    0x1.b9391054a7f0ap-26, -0x1.505c1596447e5p-81, 0x1.1054a7f09d5f4p-42, 0x1.f534ddc0db629p-96,
    0x1.4fe13abe8fa9ap-59, 0x1.bb81b6c52b328p-113, 0x1.3abe8fa9a6ee0p-75, 0x1.b6c52b3278872p-129,
    0x1.a3ea69bb81b6cp-89, 0x1.4acc9e21c8210p-143,
    //>
};
__attribute__((noinline)) SinCos32 __weft_sincos_far_f32(float x) {
    int row = 2 * max((as_int(x) >> 27 & 15) - 9, 0);
    double wide = x, hi = two_over_pi_by_exponent[row], lo = two_over_pi_by_exponent[row + 1];
    double t = fma(wide, hi, 0x1.8p52), f = fma(wide, lo, fma(wide, hi, 0x1.8p52 - t));
    return __weft_sincos_reduced_f32((float)(f * M_PI_2), (uint)as_ulong(t));
}

//@ __weft_sincos_far_f64
SinCos64 __weft_sincos_reduced_f64(double r, ulong q);
static __constant ulong two_over_pi_bits[] = {
    //< two_over_pi_bits
    0x0000000000000000UL, 0xa2f9836e4e441529UL, 0xfc2757d1f534ddc0UL, 0xdb6295993c439041UL,
    0xfe5163abdebbc561UL, 0xb7246e3a424dd2e0UL, 0x06492eea09d1921cUL, 0xfe1deb1cb129a73eUL,
    0xe88235f52ebb4484UL, 0xe99c7026b45f7e41UL, 0x3991d639835339f4UL, 0x9c845f8bbdf9283bUL,
    0x1ff897ffde05980fUL, 0xef2f118b5a0a6d1fUL, 0x6d367ecf27cb09b7UL, 0x4f463f669e5fea2dUL,
    0x7527bac7ebe5f17bUL, 0x3d0739f78a5292eaUL, 0x6bfb5fb11f8d5d08UL, 0x56033046fc7b6babUL,
    //>
};
// Payne and Hanek's method: multiplies the significand by the 192 bits of 2/pi that start where
// the product stops being whole turns.
__attribute__((noinline)) SinCos64 __weft_sincos_far_f64(double x) {
    ulong m = (as_ulong(x) & 0xfffffffffffffUL) | 1UL << 52;
    int start = max((int)(as_ulong(x) >> 52 & 0x7ff) - (1023 + 52) + 62, 0);
    int word = start >> 6, shift = start & 63;
    ulong w0 = two_over_pi_bits[word], w1 = two_over_pi_bits[word + 1];
    ulong w2 = two_over_pi_bits[word + 2], w3 = two_over_pi_bits[word + 3];
    w0 = w0 << shift | w1 >> 1 >> (63 - shift);
    w1 = w1 << shift | w2 >> 1 >> (63 - shift);
    w2 = w2 << shift | w3 >> 1 >> (63 - shift);
    // Quarter turns, with 62 bits after the point in `high`. `low` is read as signed.
    ulong part = m * w1, low = part + mul_hi(m, w2);
    ulong high = m * w0 + mul_hi(m, w1) + (low < part) + (low >> 63);
    ulong q = (high + (1UL << 61)) >> 62;
    long fraction = as_long(high - (q << 62));
    double f = (double)fraction;
    double f_lo = fma((double)as_long(low), 0x1p-64, (double)(fraction - (long)f));
    //< hi, lo = half_pi_f64
    const double hi = 0x1.921fb54442d18p0, lo = 0x1.1a62633145c06p-54;
    //>
    // Adding x - x turns an infinity into NaN.
    double r = fma(fma(f, hi, fma(f, lo, f_lo * hi)), 0x1p-62, x - x);
    return __weft_sincos_reduced_f64(x < 0.0 ? -r : r, x < 0.0 ? -q : q);
}

//@ __weft_native_sin_f32
// One polynomial covers a whole turn. The error is absolute, and grows with x.
float __weft_native_sin_f32(float x) {
    float turns = x * (0.5f * M_1_PI_F), r = turns - rint(turns), z = r * r;
    //< p = sin_turn_f32(z)
    float p = fma(-0x1.8803b6p3f, z, 0x1.498604p5f);
    p = fma(p, z * z, fma(-0x1.324e1cp6f, z, 0x1.466212p6f));
    p = fma(p, z * z, fma(-0x1.4abb32p5f, z, 0x1.921faap2f));
    //> error 1.9 * 2^-24
    return p * r;
}

//@ __weft_native_cos_f32
float __weft_native_cos_f32(float x) {
    float turns = x * (0.5f * M_1_PI_F), r = turns - rint(turns), z = r * r;
    //< p = cos_turn_f32(z)
    float p = fma(0x1.a3cdfep2f, z, -0x1.9fdedp4f);
    p = fma(p, z * z, fma(0x1.e1664p5f, z, -0x1.55cep6f));
    p = fma(p, z * z, fma(0x1.03c1bap6f, z, -0x1.3bd3cap4f));
    //> error 0.25 * 2^-24
    return fma(p, z, 1.0f);
}
