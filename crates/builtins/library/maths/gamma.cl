// The gamma function and its logarithm: by the recurrence near zero, by Stirling's formula further
// out, and by reflection for large negative arguments. They are too long to be worth inlining.

typedef struct { float hi, lo; } Wide32;
typedef struct { double hi, lo; } Wide64;

//@ __weft_gamma_steps_f32
// Steps from x to 1 + r with |r| <= 1/2, and gives the product of the factors on the way: they
// multiply gamma(1 + r) if x > 1/2 and divide it otherwise. 1 / gamma(1 + r) is 1 + `rest`.
float __weft_gamma_steps_f32(float x, float *rest) {
    float n = rint(x), r = x - n, product = 1.0f;
    for (float k = n < 1.0f ? n : 1.0f; k < (n < 1.0f ? 1.0f : n); k += 1.0f)
        product *= x - (n - k);
    //< p = reciprocal_gamma_f32(r)
    float p = -0x1.15c97ap-10f;
    p = fma(p, r * r, fma(0x1.d1076ep-8f, r, -0x1.3c4522p-7f));
    p = fma(p, r * r, fma(-0x1.597f6ap-5f, r, 0x1.5513f4p-3f));
    p = fma(p, r * r, fma(-0x1.581912p-5f, r, -0x1.4fcf44p-1f));
    p = fma(p, r, 0x1.2788dp-1f);
    //> error 0.32 * 2^-24
    *rest = p * r;
    return product;
}

//@ __weft_gamma_steps_f64
double __weft_gamma_steps_f64(double x, double *rest) {
    double n = rint(x), r = x - n, product = 1.0;
    for (double k = n < 1.0 ? n : 1.0; k < (n < 1.0 ? 1.0 : n); k += 1.0)
        product *= x - (n - k);
    //< p = reciprocal_gamma_f64(r)
    double p = fma(0x1.2b83b520c6238p-28, r, -0x1.aecbb836455d2p-23);
    p = fma(p, r * r, fma(0x1.306b1e2cfd965p-20, r, -0x1.5038e7c7783cp-20));
    p = fma(p, r * r, fma(-0x1.51cfd8391c2cdp-16, r, 0x1.0c8ab3367cacfp-13));
    p = fma(p, r * r, fma(-0x1.c364f78ce04cfp-13, r, -0x1.317113a50dc3fp-10));
    p = fma(p, r * r, fma(0x1.d919c522e4cb9p-8, r, -0x1.3b4af282dcfc1p-7));
    p = fma(p, r * r, fma(-0x1.59af103c2c43ep-5, r, 0x1.5512320b43364p-3));
    p = fma(p, r * r, fma(-0x1.5815e8fa272e1p-5, r, -0x1.4fcf4026afa26p-1));
    p = fma(p, r, 0x1.2788cfc6fb619p-1);
    //> error 0.18 * 2^-53
    *rest = p * r;
    return product;
}

//@ __weft_stirling_f32
// log(gamma(a)) - (a - 1/2) log(a) + a, for a >= 8.
float __weft_stirling_f32(float a) {
    float t = 1.0f / a, z = t * t;
    //< p = stirling_f32(z)
    float p = fma(-0x1.6a1b24p-9f, z, 0x1.555546p-4f);
    //> error 0.026 * 2^-24
    //< limit = log_sqrt_2pi_f32
    const float limit = 0x1.d67f1cp-1f;
    //>
    return fma(p, t, limit);
}

//@ __weft_stirling_f64
double __weft_stirling_f64(double a) {
    double t = 1.0 / a, z = t * t;
    //< p = stirling_f64(z)
    double p = fma(-0x1.ac3e8d2e5f29ap-10, z, 0x1.b68cc2e269514p-11);
    p = fma(p, z * z, fma(-0x1.380d0710dd6cep-11, z, 0x1.a019fa347483dp-11));
    p = fma(p, z * z, fma(-0x1.6c16c16b2d26ep-9, z, 0x1.5555555555545p-4));
    //> error 0.02 * 2^-53
    //< limit = log_sqrt_2pi_f64
    const double limit = 0x1.d67f1c864beb5p-1;
    //>
    return fma(p, t, limit);
}

//@ __weft_tgamma_f32
float __weft_gamma_steps_f32(float x, float *rest);
float __weft_stirling_f32(float a);
Wide32 __weft_wide_log_f32(float x, float bias);
float __weft_exp_f32(float x);
float __weft_sinpi_f32(float x);
__attribute__((noinline)) float __weft_tgamma_f32(float x) {
    float a = fabs(x);
    bool whole = trunc(x) == x;
    if (whole & (x < 0.0f)) return NAN;
    // The recurrence is exact for the factorials that the type can hold.
    if (a < (whole ? 15.0f : 8.0f)) {
        float rest, product = __weft_gamma_steps_f32(x, &rest);
        return x > 0.5f ? product / (1.0f + rest) : 1.0f / fma(product, rest, product);
    }
    a = a > 50.0f ? 50.0f : a;
    Wide32 l = __weft_wide_log_f32(a, 0.0f);
    float w = a - 0.5f, product = w * l.hi, head = product - a;
    float head_lo = fma(w, l.hi, -product) + (product - head - a);
    float tail = fma(w, l.lo, head_lo) + __weft_stirling_f32(a);
    float sum = head + tail, lost = head - sum + tail;
    // The square root of gamma(a) or of its reciprocal, which stays in range.
    float root = __weft_exp_f32(x < 0.0f ? -0.5f * sum : 0.5f * sum);
    float factor = x < 0.0f ? M_PI_F / (a * __weft_sinpi_f32(x)) : 1.0f;
    return root * fma(factor, x < 0.0f ? -lost : lost, factor) * root;
}

//@ __weft_tgamma_f64
double __weft_gamma_steps_f64(double x, double *rest);
double __weft_stirling_f64(double a);
Wide64 __weft_wide_log_f64(double x, double bias);
double __weft_exp_f64(double x);
double __weft_sinpi_f64(double x);
__attribute__((noinline)) double __weft_tgamma_f64(double x) {
    double a = fabs(x);
    bool whole = trunc(x) == x;
    if (whole & (x < 0.0)) return NAN;
    if (a < (whole ? 24.0 : 8.0)) {
        double rest, product = __weft_gamma_steps_f64(x, &rest);
        return x > 0.5 ? product / (1.0 + rest) : 1.0 / fma(product, rest, product);
    }
    a = a > 200.0 ? 200.0 : a;
    Wide64 l = __weft_wide_log_f64(a, 0.0);
    double w = a - 0.5, product = w * l.hi, head = product - a;
    double head_lo = fma(w, l.hi, -product) + (product - head - a);
    double tail = fma(w, l.lo, head_lo) + __weft_stirling_f64(a);
    double sum = head + tail, lost = head - sum + tail;
    double root = __weft_exp_f64(x < 0.0 ? -0.5 * sum : 0.5 * sum);
    double factor = x < 0.0 ? M_PI / (a * __weft_sinpi_f64(x)) : 1.0;
    return root * fma(factor, x < 0.0 ? -lost : lost, factor) * root;
}

//@ __weft_lgamma_f32 __weft_lgamma_r_f32
float __weft_gamma_steps_f32(float x, float *rest);
float __weft_stirling_f32(float a);
float __weft_log_f32(float x);
float __weft_log1p_f32(float x);
float __weft_sinpi_f32(float x);
__attribute__((noinline)) float __weft_lgamma_f32(float x) {
    float a = fabs(x);
    if (a < 8.0f) {
        float rest, product = __weft_gamma_steps_f32(x, &rest);
        // This form keeps the relative error small around the zeros at 1 and 2.
        if (x > 0.5f) return __weft_log1p_f32((product - 1.0f - rest) / (1.0f + rest));
        return -__weft_log_f32(fabs(fma(product, rest, product)));
    }
    float result = fma(a - 0.5f, __weft_log_f32(a) - 1.0f, __weft_stirling_f32(a) - 0.5f);
    if (x < 0.0f) {
        float reflected = -__weft_log_f32(fabs(a * __weft_sinpi_f32(a)) * M_1_PI_F) - result;
        result = trunc(x) == x ? INFINITY : reflected;
    }
    return result;
}
float __weft_lgamma_r_f32(float x, int *sign) {
    float below = floor(x), h = 0.5f * below;
    *sign = x > 0.0f ? 1 : below == x ? 0 : trunc(h) == h ? 1 : -1;
    return __weft_lgamma_f32(x);
}

//@ __weft_lgamma_f64 __weft_lgamma_r_f64
double __weft_gamma_steps_f64(double x, double *rest);
double __weft_stirling_f64(double a);
double __weft_log_f64(double x);
double __weft_log1p_f64(double x);
double __weft_sinpi_f64(double x);
__attribute__((noinline)) double __weft_lgamma_f64(double x) {
    double a = fabs(x);
    if (a < 8.0) {
        double rest, product = __weft_gamma_steps_f64(x, &rest);
        if (x > 0.5) return __weft_log1p_f64((product - 1.0 - rest) / (1.0 + rest));
        return -__weft_log_f64(fabs(fma(product, rest, product)));
    }
    double result = fma(a - 0.5, __weft_log_f64(a) - 1.0, __weft_stirling_f64(a) - 0.5);
    if (x < 0.0) {
        double reflected = -__weft_log_f64(fabs(a * __weft_sinpi_f64(a)) * M_1_PI) - result;
        result = trunc(x) == x ? INFINITY : reflected;
    }
    return result;
}
double __weft_lgamma_r_f64(double x, int *sign) {
    double below = floor(x), h = 0.5 * below;
    *sign = x > 0.0 ? 1 : below == x ? 0 : trunc(h) == h ? 1 : -1;
    return __weft_lgamma_f64(x);
}
