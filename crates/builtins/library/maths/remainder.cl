// Exact remainders. While the quotient fits the significand, one fused multiply-add gives them.

// Of two magnitudes: the quotient, rounded down and right in its low seven bits, and what is left.
typedef struct { float quotient, rest; } Division32;
typedef struct { double quotient, rest; } Division64;

//@ __weft_divide_far_f64
static Division64 divide_once(double a, double b) {
    double q = trunc(a / b), r = fma(-q, b, a);
    Division64 result = {r < 0.0 ? q - 1.0 : q, r < 0.0 ? r + b : r};
    return result;
}
// Long division, 50 bits a step, by multiples of 128 b. The quotient is below 128.
__attribute__((noinline)) Division64 __weft_divide_far_f64(double a, double b) {
    Division64 special = {0.0, (a < INFINITY) & (b == INFINITY) ? a : NAN};
    if (!((a < INFINITY) & (b > 0.0) & (b < INFINITY))) return special;
    double least = 128.0 * b;
    ulong significand = as_ulong(b < DBL_MIN ? b * 0x1p54 : b) & 0xfffffffffffffUL;
    while (a >= least) {
        double step = as_double((as_ulong(a) & 0x7ffUL << 52) | significand) * 0x1p-50;
        a = divide_once(a, step > least ? step : least).rest;
    }
    return divide_once(a, b);
}

//@ __weft_fmod_f32 __weft_remainder_f32 __weft_remquo_f32
Division64 __weft_divide_far_f64(double a, double b);
static Division32 divide_f32(float a, float b) {
    // The division may round up to the next whole number.
    float q = trunc(a / b), r = fma(-q, b, a);
    Division32 result = {r < 0.0f ? q - 1.0f : q, r < 0.0f ? r + b : r};
    if (!(q < 0x1p23f) | (b == INFINITY)) {
        Division64 far = __weft_divide_far_f64(a, b);
        result.quotient = (float)far.quotient;
        result.rest = (float)far.rest;
    }
    return result;
}
float __weft_fmod_f32(float x, float y) {
    return copysign(divide_f32(fabs(x), fabs(y)).rest, x);
}
float __weft_remquo_f32(float x, float y, int *quotient) {
    float b = fabs(y);
    Division32 down = divide_f32(fabs(x), b);
    int q = (int)(as_uint(down.quotient + 0x1p23f) & 127);
    float over = b - down.rest;
    bool up = (down.rest > over) | ((down.rest == over) & q & 1);
    q = (q + up) & 127;
    *quotient = (as_int(x) ^ as_int(y)) < 0 ? -q : q;
    return (up ? -over : down.rest) * copysign(1.0f, x);
}
float __weft_remainder_f32(float x, float y) {
    int quotient;
    return __weft_remquo_f32(x, y, &quotient);
}

//@ __weft_fmod_f64 __weft_remainder_f64 __weft_remquo_f64
Division64 __weft_divide_far_f64(double a, double b);
static Division64 divide_f64(double a, double b) {
    double q = trunc(a / b), r = fma(-q, b, a);
    Division64 result = {r < 0.0 ? q - 1.0 : q, r < 0.0 ? r + b : r};
    if (!(q < 0x1p52) | (b == INFINITY)) {
        result = __weft_divide_far_f64(a, b);
    }
    return result;
}
double __weft_fmod_f64(double x, double y) {
    return copysign(divide_f64(fabs(x), fabs(y)).rest, x);
}
double __weft_remquo_f64(double x, double y, int *quotient) {
    double b = fabs(y);
    Division64 down = divide_f64(fabs(x), b);
    int q = (int)(as_ulong(down.quotient + 0x1p52) & 127);
    double over = b - down.rest;
    bool up = (down.rest > over) | ((down.rest == over) & q & 1);
    q = (q + up) & 127;
    *quotient = (as_long(x) ^ as_long(y)) < 0 ? -q : q;
    return (up ? -over : down.rest) * copysign(1.0, x);
}
double __weft_remainder_f64(double x, double y) {
    int quotient;
    return __weft_remquo_f64(x, y, &quotient);
}
