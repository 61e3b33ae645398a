// Functions with exact results: those that round, compare, or take a number apart.

//@ __weft_round_f32
// Adds the number just below a half, which no argument below a half can carry up to one.
float __weft_round_f32(float x) { return trunc(x + copysign(0x1.fffffep-2f, x)); }

//@ __weft_round_f64
double __weft_round_f64(double x) { return trunc(x + copysign(0x1.fffffffffffffp-2, x)); }

//@ __weft_fract_f32
float __weft_fract_f32(float x, float *whole) {
    float below = floor(x), rest = x - below;
    *whole = below;
    rest = rest > 0x1.fffffep-1f ? 0x1.fffffep-1f : rest;
    return (x == 0.0f) | (fabs(x) == INFINITY) ? copysign(0.0f, x) : rest;
}

//@ __weft_fract_f64
double __weft_fract_f64(double x, double *whole) {
    double below = floor(x), rest = x - below;
    *whole = below;
    rest = rest > 0x1.fffffffffffffp-1 ? 0x1.fffffffffffffp-1 : rest;
    return (x == 0.0) | (fabs(x) == INFINITY) ? copysign(0.0, x) : rest;
}

//@ __weft_modf_f32
float __weft_modf_f32(float x, float *whole) {
    *whole = trunc(x);
    return copysign(fabs(x) == INFINITY ? 0.0f : x - trunc(x), x);
}

//@ __weft_modf_f64
double __weft_modf_f64(double x, double *whole) {
    *whole = trunc(x);
    return copysign(fabs(x) == INFINITY ? 0.0 : x - trunc(x), x);
}

//@ __weft_fdim_f32
float __weft_fdim_f32(float x, float y) { return x <= y ? 0.0f : x - y; }

//@ __weft_fdim_f64
double __weft_fdim_f64(double x, double y) { return x <= y ? 0.0 : x - y; }

//@ __weft_maxmag_f32
float __weft_maxmag_f32(float x, float y) {
    float ax = fabs(x), ay = fabs(y), tie = fmax(x, y);
    return ax > ay ? x : ay > ax ? y : tie;
}

//@ __weft_maxmag_f64
double __weft_maxmag_f64(double x, double y) {
    double ax = fabs(x), ay = fabs(y), tie = fmax(x, y);
    return ax > ay ? x : ay > ax ? y : tie;
}

//@ __weft_minmag_f32
float __weft_minmag_f32(float x, float y) {
    float ax = fabs(x), ay = fabs(y), tie = fmin(x, y);
    return ax < ay ? x : ay < ax ? y : tie;
}

//@ __weft_minmag_f64
double __weft_minmag_f64(double x, double y) {
    double ax = fabs(x), ay = fabs(y), tie = fmin(x, y);
    return ax < ay ? x : ay < ax ? y : tie;
}

//@ __weft_nextafter_f32
float __weft_nextafter_f32(float x, float y) {
    float next = as_float(as_int(x) + ((x < y) == (x > 0.0f) ? 1 : -1));
    next = x == 0.0f ? copysign(0x1p-149f, y) : next;
    return (x < y) | (x > y) ? next : x == y ? y : x + y;
}

//@ __weft_nextafter_f64
double __weft_nextafter_f64(double x, double y) {
    double next = as_double(as_long(x) + ((x < y) == (x > 0.0) ? 1 : -1));
    next = x == 0.0 ? copysign(0x1p-1074, y) : next;
    return (x < y) | (x > y) ? next : x == y ? y : x + y;
}

//@ __weft_nan_f32
float __weft_nan_f32(uint code) { return as_float(code | 0x7fc00000); }

//@ __weft_nan_f64
double __weft_nan_f64(ulong code) { return as_double(code | 0x7ff8000000000000UL); }

//@ __weft_ldexp_f32
// Three factors reach any result. The most extreme comes last, so that only it can round.
float __weft_ldexp_f32(float x, int n) {
    int last = min(max(n, -126), 127), middle = min(max(n - last, -126), 127);
    int first = min(max(n - last - middle, -126), 127);
    x *= as_float((uint)(first + 127) << 23);
    x *= as_float((uint)(middle + 127) << 23);
    return x * as_float((uint)(last + 127) << 23);
}

//@ __weft_ldexp_f64
double __weft_ldexp_f64(double x, int n) {
    int last = min(max(n, -1022), 1023), middle = min(max(n - last, -1022), 1023);
    int first = min(max(n - last - middle, -1022), 1023);
    x *= as_double((ulong)(first + 1023) << 52);
    x *= as_double((ulong)(middle + 1023) << 52);
    return x * as_double((ulong)(last + 1023) << 52);
}

//@ __weft_frexp_f32 __weft_ilogb_f32 __weft_logb_f32
float __weft_frexp_f32(float x, int *exponent) {
    bool denormal = fabs(x) < FLT_MIN, ordinary = (x != 0.0f) & (fabs(x) < INFINITY);
    uint bits = as_uint(x * (denormal ? 0x1p64f : 1.0f)), field = bits & 0x7f800000;
    *exponent = ordinary ? (int)(field >> 23) + (denormal ? -126 - 64 : -126) : 0;
    return ordinary ? as_float(bits - field + as_uint(0.5f)) : x;
}
int __weft_ilogb_f32(float x) {
    int exponent;
    __weft_frexp_f32(x, &exponent);
    exponent = fabs(x) == INFINITY ? INT_MAX : exponent - 1;
    return x == 0.0f ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : exponent;
}
float __weft_logb_f32(float x) {
    int exponent;
    __weft_frexp_f32(x, &exponent);
    return x == 0.0f ? -INFINITY : fabs(x) < INFINITY ? (float)(exponent - 1) : x * x;
}

//@ __weft_frexp_f64 __weft_ilogb_f64 __weft_logb_f64
double __weft_frexp_f64(double x, int *exponent) {
    bool denormal = fabs(x) < DBL_MIN, ordinary = (x != 0.0) & (fabs(x) < INFINITY);
    ulong bits = as_ulong(x * (denormal ? 0x1p64 : 1.0)), field = bits & 0x7ffUL << 52;
    *exponent = ordinary ? (int)(field >> 52) + (denormal ? -1022 - 64 : -1022) : 0;
    return ordinary ? as_double(bits - field + as_ulong(0.5)) : x;
}
int __weft_ilogb_f64(double x) {
    int exponent;
    __weft_frexp_f64(x, &exponent);
    exponent = fabs(x) == INFINITY ? INT_MAX : exponent - 1;
    return x == 0.0 ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : exponent;
}
double __weft_logb_f64(double x) {
    int exponent;
    __weft_frexp_f64(x, &exponent);
    return x == 0.0 ? -INFINITY : fabs(x) < INFINITY ? (double)(exponent - 1) : x * x;
}
