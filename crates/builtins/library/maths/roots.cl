// The cube root and the hypotenuse.

//@ __weft_cbrt_f32
// Refines y = a^(-1/3), which needs no division, from a guess made by dividing the bits by three.
float __weft_cbrt_f32(float x) {
    bool tiny = fabs(x) < 0x1p-64f;
    float a = fabs(x) * (tiny ? 0x1p96f : 1.0f);
    // Taking 0.05 from the exponent's bias centres the guess's error, at 3.5 %.
    float y = as_float((int)fma((float)as_int(a), -1.0f / 3, (127 - 0.05f) * 0x1p23f * 4 / 3));
    // The series of (1 - h)^(-1/3).
    float h = fma(-(a * y), y * y, 1.0f);
    y = fma(y * h, fma(fma(h, 14.0f / 81, 2.0f / 9), h, 1.0f / 3), y);
    float square = y * y, root = a * square;
    root = fma(fma(-(root * root), root, a), square * (1.0f / 3), root);
    root *= tiny ? 0x1p-32f : 1.0f;
    return (a > 0.0f) & (a < INFINITY) ? copysign(root, x) : x;
}

//@ __weft_cbrt_f64
double __weft_cbrt_f64(double x) {
    bool tiny = fabs(x) < 0x1p-512;
    double a = fabs(x) * (tiny ? 0x1p768 : 1.0);
    // The same on the upper word, which moves to and from the low bits of 2^52.
    double upper = as_double(as_ulong(a) >> 32 | as_ulong(0x1p52)) - 0x1p52;
    upper = fma(upper, -1.0 / 3, (1023 - 0.05) * 0x1p20 * 4 / 3 + 0x1p52);
    double y = as_double(as_ulong(upper) << 32);
    double h = fma(-(a * y), y * y, 1.0);
    y = fma(y * h, fma(fma(h, 14.0 / 81, 2.0 / 9), h, 1.0 / 3), y);
    h = fma(-(a * y), y * y, 1.0);
    y = fma(y * h, fma(h, 2.0 / 9, 1.0 / 3), y);
    double square = y * y, root = a * square;
    root = fma(fma(-(root * root), root, a), square * (1.0 / 3), root);
    root *= tiny ? 0x1p-256 : 1.0;
    return (a > 0.0) & (a < INFINITY) ? copysign(root, x) : x;
}

//@ __weft_hypot_f32
// Scales the larger argument to about one, so that the squares stay in range.
float __weft_hypot_f32(float x, float y) {
    float ax = fabs(x), ay = fabs(y), larger = ax > ay ? ax : ay;
    larger = larger < 1.0f / FLT_MIN ? larger : 1.0f / FLT_MIN;
    uint exponent = as_uint(larger + FLT_MIN) & as_uint(INFINITY);
    float scale = as_float(2 * as_uint(1.0f) - exponent), u = ax * scale, v = ay * scale;
    float result = sqrt(fma(u, u, v * v)) * as_float(exponent);
    return (ax == INFINITY) | (ay == INFINITY) ? INFINITY : result;
}

//@ __weft_hypot_f64
double __weft_hypot_f64(double x, double y) {
    double ax = fabs(x), ay = fabs(y), larger = ax > ay ? ax : ay;
    larger = larger < 1.0 / DBL_MIN ? larger : 1.0 / DBL_MIN;
    ulong exponent = as_ulong(larger + DBL_MIN) & as_ulong((double)INFINITY);
    double scale = as_double(2 * as_ulong(1.0) - exponent), u = ax * scale, v = ay * scale;
    double result = sqrt(fma(u, u, v * v)) * as_double(exponent);
    return (ax == INFINITY) | (ay == INFINITY) ? INFINITY : result;
}
