// Powers, as exp(y log x). The product magnifies the logarithm's error up to 700 times, so the
// logarithm is kept as the sum of two numbers.

typedef struct { float hi, lo; } Wide32;
typedef struct { double hi, lo; } Wide64;

//@ __weft_wide_log_f32
// log(x / 2^bias) for a positive normal x, to 28 bits. `lo` may be a hundredth of `hi`.
Wide32 __weft_wide_log_f32(float x, float bias) {
    uint bits = as_uint(x) - as_uint(M_SQRT1_2_F);
    float e = (float)(as_int(bits) >> 23) - bias;
    float f = as_float((bits & 0x7fffff) + as_uint(M_SQRT1_2_F)) - 1.0f, h = 0.5f * f;
    // log(1 + f) = u + u^3/12 + ..., and what the division leaves counts 1 / (1 + u/2) times.
    float u = f / (h + 1.0f), z = u * u, left = fma(-u, h, f - u);
    //< p = wide_log_f32(z)
    float p = fma(0x1.31dfb6p-9f, z, 0x1.995edcp-7f);
    p = fma(p, z, 0x1.55557ap-4f);
    //> error 0.014 * 2^-24
    //< ln2_hi, ln2_lo = short_ln2_f32
    const float ln2_hi = 0x1.62e4p-1f, ln2_lo = 0x1.7f7d1cp-20f;
    //>
    float hi = fma(e, ln2_hi, u), lost = fma(e, ln2_hi, -hi) + u;
    float small = fma(left, fma(u, -0.5f, 1.0f), fma(e, ln2_lo, lost));
    Wide32 result = {hi, fma(u * z, p, small)};
    return result;
}

//@ __weft_wide_log_f64
// The same to 62 bits, for which the cubic term needs two numbers too.
Wide64 __weft_wide_log_f64(double x, double bias) {
    ulong bits = as_ulong(x) + (as_ulong(1.0) - as_ulong(M_SQRT1_2));
    double e = as_double(bits >> 52 | as_ulong(0x1p52)) - (0x1p52 + 1023 + bias);
    double f = as_double((bits & 0xfffffffffffffUL) + as_ulong(M_SQRT1_2)) - 1.0, h = 0.5 * f;
    double u = f / (h + 1.0), z = u * u, left = fma(-u, h, f - u);
    double cube = z * u, cube_lo = fma(fma(u, u, -z), u, fma(z, u, -cube));
    //< twelfth, twelfth_lo = twelfth_f64
    const double twelfth = 0x1.5555555555555p-4, twelfth_lo = 0x1.5555555555555p-58;
    //>
    double head = fma(cube, twelfth, u), head_lo = fma(cube, twelfth, u - head);
    //< p = wide_log_tail_f64(z)
    double p = 0x1.0e427dd502904p-20;
    p = fma(p, z * z, fma(0x1.0f7fee18f84a6p-18, z, 0x1.3b1eebdfabce3p-16));
    p = fma(p, z * z, fma(0x1.745ce9e42be9fp-14, z, 0x1.c71c722d64573p-12));
    p = fma(p, z * z, fma(0x1.2492492457d6fp-9, z, 0x1.9999999999b3p-7));
    //> error 0.0001 * 2^-53
    //< ln2_hi, ln2_lo = short_ln2_f64
    const double ln2_hi = 0x1.62e42fefa38p-1, ln2_lo = 0x1.ef35793c7673p-45;
    //>
    double hi = fma(e, ln2_hi, head), lost = fma(e, ln2_hi, -hi) + head;
    double small = fma(cube_lo, twelfth, head_lo) + fma(e, ln2_lo, lost);
    small = fma(left * fma(u, -0.5, 1.0), fma(z, 0.25, 1.0), small);
    Wide64 result = {hi, fma(cube, fma(p, z, twelfth_lo), small)};
    return result;
}

//@ __weft_exp_product_f32
// exp(y l) 2^shift, which must be a normal number. The polynomial is longer than the error limit
// asks, so that small whole powers of whole numbers come out exact.
float __weft_exp_product_f32(float y, Wide32 l, int shift) {
    float t = fma(y * (l.hi + l.lo), M_LOG2E_F, 0x1.8p23f), n = t - 0x1.8p23f;
    //< hi, lo = short_ln2_f32
    const float hi = 0x1.62e4p-1f, lo = 0x1.7f7d1cp-20f;
    //>
    float r = fma(y, l.hi, n * -hi) + fma(y, l.lo, n * -lo);
    //< p = exp_tail_f32(r)
    float p = fma(0x1.6a24b4p-10f, r, 0x1.1239fcp-7f);
    p = fma(p, r, 0x1.5558f2p-5f);
    p = fma(p, r, 0x1.555492p-3f);
    p = fma(p, r, 0x1.fffffcp-2f);
    //> error 0.063 * 2^-24
    return as_float(as_uint(fma(fma(p, r, 1.0f), r, 1.0f)) + ((as_uint(t) + shift) << 23));
}

//@ __weft_exp_product_f64
double __weft_exp_product_f64(double y, Wide64 l, long shift) {
    double t = fma(y * (l.hi + l.lo), M_LOG2E, 0x1.8p52), n = t - 0x1.8p52;
    //< hi, lo = short_ln2_f64
    const double hi = 0x1.62e42fefa38p-1, lo = 0x1.ef35793c7673p-45;
    //>
    double r = fma(y, l.hi, n * -hi) + fma(y, l.lo, n * -lo);
    //< p = exp_tail_f64(r)
    double p = fma(0x1.ad7fbbb2aff0ep-26, r, 0x1.28ad7c2c09b08p-22);
    p = fma(p, r * r, fma(0x1.71df25303a10fp-19, r, 0x1.a0199a02bb4a8p-16));
    p = fma(p, r * r, fma(0x1.a01a012a6076p-13, r, 0x1.6c16c1842d713p-10));
    p = fma(p, r * r, fma(0x1.1111111127bdep-7, r, 0x1.555555555086ep-5));
    p = fma(p, r * r, fma(0x1.55555555554fap-3, r, 0x1.000000000000ap-1));
    //> error 0.095 * 2^-53
    return as_double(as_ulong(fma(fma(p, r, 1.0), r, 1.0)) + ((as_ulong(t) + shift) << 52));
}

//@ __weft_pow_magnitude_f32
Wide32 __weft_wide_log_f32(float x, float bias);
float __weft_exp_product_f32(float y, Wide32 l, int shift);
// |x|^(y (1 + skew)) for any x and y and a tiny skew. Zero times infinity in the exponent is NaN.
__attribute__((noinline)) float __weft_pow_magnitude_f32(float x, float y, float skew) {
    float a = fabs(x);
    bool denormal = a < FLT_MIN;
    Wide32 l = __weft_wide_log_f32(a * (denormal ? 0x1p64f : 1.0f), denormal ? 64.0f : 0.0f);
    float sum = l.hi + l.lo, w = y * (a == 0.0f ? -INFINITY : a < INFINITY ? sum : a);
    l.lo = fma(sum, skew, l.lo);
    float result = __weft_exp_product_f32(y, l, w < 0.0f ? 64 : -64);
    result *= w < 0.0f ? 0x1p-64f : 0x1p64f;
    return fabs(w) < 105.0f ? result : w < 0.0f ? 0.0f : w * INFINITY;
}

//@ __weft_pow_magnitude_f64
Wide64 __weft_wide_log_f64(double x, double bias);
double __weft_exp_product_f64(double y, Wide64 l, long shift);
__attribute__((noinline)) double __weft_pow_magnitude_f64(double x, double y, double skew) {
    double a = fabs(x);
    bool denormal = a < DBL_MIN;
    Wide64 l = __weft_wide_log_f64(a * (denormal ? 0x1p64 : 1.0), denormal ? 64.0 : 0.0);
    double sum = l.hi + l.lo, w = y * (a == 0.0 ? -INFINITY : a < INFINITY ? sum : a);
    l.lo = fma(sum, skew, l.lo);
    double result = __weft_exp_product_f64(y, l, w < 0.0 ? 64 : -64);
    result *= w < 0.0 ? 0x1p-64 : 0x1p64;
    return fabs(w) < 746.0 ? result : w < 0.0 ? 0.0 : w * INFINITY;
}

//@ __weft_pow_usual_f32
Wide32 __weft_wide_log_f32(float x, float bias);
float __weft_exp_product_f32(float y, Wide32 l, int shift);
// x^y if x and the result are positive normal numbers, and otherwise sets `unusual`.
float __weft_pow_usual_f32(float x, float y, bool *unusual) {
    Wide32 l = __weft_wide_log_f32(x, 0.0f);
    bool unusual_base = as_int(as_uint(x) + 0x800000) < 0x1000000;
    *unusual = unusual_base | !(fabs(y * (l.hi + l.lo)) < 86.0f);
    return __weft_exp_product_f32(y, l, 0);
}

//@ __weft_pow_usual_f64
Wide64 __weft_wide_log_f64(double x, double bias);
double __weft_exp_product_f64(double y, Wide64 l, long shift);
double __weft_pow_usual_f64(double x, double y, bool *unusual) {
    Wide64 l = __weft_wide_log_f64(x, 0.0);
    bool unusual_base = as_long(as_ulong(x) + (1UL << 52)) < (1L << 53);
    *unusual = unusual_base | !(fabs(y * (l.hi + l.lo)) < 707.0);
    return __weft_exp_product_f64(y, l, 0);
}

//@ __weft_pow_f32
float __weft_pow_usual_f32(float x, float y, bool *unusual);
float __weft_pow_magnitude_f32(float x, float y, float skew);
__attribute__((noinline)) static float pow_unusual_f32(float x, float y) {
    float result = __weft_pow_magnitude_f32(x, y, 0.0f), h = 0.5f * y;
    bool whole = trunc(y) == y, odd = whole & (trunc(h) != h);
    result = (y == 0.0f) | (x == 1.0f) | ((x == -1.0f) & whole) ? 1.0f : result;
    result = (x < 0.0f) & (x > -INFINITY) & !whole ? NAN : result;
    return odd ? copysign(result, x) : result;
}
float __weft_pow_f32(float x, float y) {
    // Squares are often written this way, and a constant y settles the test when compiling.
    if (y == 2.0f) return x * x;
    bool unusual;
    float result = __weft_pow_usual_f32(x, y, &unusual);
    if (unusual) result = pow_unusual_f32(x, y);
    return result;
}

//@ __weft_pow_f64
double __weft_pow_usual_f64(double x, double y, bool *unusual);
double __weft_pow_magnitude_f64(double x, double y, double skew);
__attribute__((noinline)) static double pow_unusual_f64(double x, double y) {
    double result = __weft_pow_magnitude_f64(x, y, 0.0), h = 0.5 * y;
    bool whole = trunc(y) == y, odd = whole & (trunc(h) != h);
    result = (y == 0.0) | (x == 1.0) | ((x == -1.0) & whole) ? 1.0 : result;
    result = (x < 0.0) & (x > -INFINITY) & !whole ? NAN : result;
    return odd ? copysign(result, x) : result;
}
double __weft_pow_f64(double x, double y) {
    if (y == 2.0) return x * x;
    bool unusual;
    double result = __weft_pow_usual_f64(x, y, &unusual);
    if (unusual) result = pow_unusual_f64(x, y);
    return result;
}

//@ __weft_powr_f32
float __weft_pow_usual_f32(float x, float y, bool *unusual);
float __weft_pow_magnitude_f32(float x, float y, float skew);
float __weft_powr_f32(float x, float y) {
    bool unusual;
    float result = __weft_pow_usual_f32(x, y, &unusual);
    if (unusual) result = __weft_pow_magnitude_f32(x < 0.0f ? NAN : x, y, 0.0f);
    return result;
}

//@ __weft_powr_f64
double __weft_pow_usual_f64(double x, double y, bool *unusual);
double __weft_pow_magnitude_f64(double x, double y, double skew);
double __weft_powr_f64(double x, double y) {
    bool unusual;
    double result = __weft_pow_usual_f64(x, y, &unusual);
    if (unusual) result = __weft_pow_magnitude_f64(x < 0.0 ? NAN : x, y, 0.0);
    return result;
}

//@ __weft_pown_f32
float __weft_pow_magnitude_f32(float x, float y, float skew);
// Small powers are products, whose roundings stay within the limit of 16 ulp.
float __weft_pown_f32(float x, int n) {
    int count = n < 0 ? -n : n;
    float x1 = n < 0 ? 1.0f / x : x, x2 = x1 * x1, x4 = x2 * x2, x8 = x4 * x4;
    float result = (count & 1 ? x1 : 1.0f) * (count & 2 ? x2 : 1.0f);
    result *= (count & 4 ? x4 : 1.0f) * (count & 8 ? x8 : 1.0f);
    if ((n < -7) | (n > 15)) {
        // A float cannot hold every n.
        float y = (float)n;
        result = __weft_pow_magnitude_f32(x, y, (float)((double)n - y) / y);
        result = n & 1 ? copysign(result, x) : result;
    }
    return result;
}

//@ __weft_pown_f64
double __weft_pow_magnitude_f64(double x, double y, double skew);
double __weft_pown_f64(double x, int n) {
    int count = n < 0 ? -n : n;
    double x1 = n < 0 ? 1.0 / x : x, x2 = x1 * x1, x4 = x2 * x2, x8 = x4 * x4;
    double result = (count & 1 ? x1 : 1.0) * (count & 2 ? x2 : 1.0);
    result *= (count & 4 ? x4 : 1.0) * (count & 8 ? x8 : 1.0);
    if ((n < -7) | (n > 15)) {
        result = __weft_pow_magnitude_f64(x, (double)n, 0.0);
        result = n & 1 ? copysign(result, x) : result;
    }
    return result;
}

//@ __weft_rootn_f32
float __weft_pow_magnitude_f32(float x, float y, float skew);
float __weft_rootn_f32(float x, int n) {
    float y = 1.0f / (float)n;
    float result = __weft_pow_magnitude_f32(x, y, fma(-y, (float)n, 1.0f));
    return n & 1 ? copysign(result, x) : (n == 0) | (x < 0.0f) ? NAN : result;
}

//@ __weft_rootn_f64
double __weft_pow_magnitude_f64(double x, double y, double skew);
double __weft_rootn_f64(double x, int n) {
    double y = 1.0 / (double)n;
    double result = __weft_pow_magnitude_f64(x, y, fma(-y, (double)n, 1.0));
    return n & 1 ? copysign(result, x) : (n == 0) | (x < 0.0) ? NAN : result;
}

//@ __weft_native_powr_f32
float __weft_log2_f32(float x);
float __weft_native_exp2_f32(float x);
float __weft_native_powr_f32(float x, float y) {
    return __weft_native_exp2_f32(y * __weft_log2_f32(x));
}
