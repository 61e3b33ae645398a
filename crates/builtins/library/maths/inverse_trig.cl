// Inverse sine, cosine and tangent. The helpers take the size of a radian (`unit`) and of a right
// angle, so that they serve the functions that count in half turns too.

//@ __weft_asin_f32 __weft_acos_f32 __weft_asinpi_f32 __weft_acospi_f32
// asin(a) up to 1/2, and beyond it acos(a) / 2 = asin(sqrt((1 - a) / 2)).
static float folded_asin_f32(float a) {
    float z = a > 0.5f ? fma(a, -0.5f, 0.5f) : a * a, root = sqrt(z), s = a > 0.5f ? root : a;
    //< p = asin_f32(z)
    float p = fma(0x1.595c38p-5f, z, 0x1.8c3e74p-6f);
    p = fma(p, z, 0x1.747bb6p-5f);
    p = fma(p, z, 0x1.330204p-4f);
    p = fma(p, z, 0x1.5555c8p-3f);
    //> error 0.081 * 2^-24
    return fma(s * z, p, s);
}
static float arcsine_f32(float x, float unit, float right) {
    float a = fabs(x), p = folded_asin_f32(a);
    return copysign(a > 0.5f ? fma(p, -2.0f * unit, right) : p * unit, x);
}
static float arccosine_f32(float x, float unit, float right) {
    float a = fabs(x), p = copysign(folded_asin_f32(a), x), end = x < 0.0f ? 2.0f * right : 0.0f;
    return fma(p, a > 0.5f ? 2.0f * unit : -unit, a > 0.5f ? end : right);
}
float __weft_asin_f32(float x) { return arcsine_f32(x, 1.0f, M_PI_2_F); }
float __weft_acos_f32(float x) { return arccosine_f32(x, 1.0f, M_PI_2_F); }
float __weft_asinpi_f32(float x) { return arcsine_f32(x, M_1_PI_F, 0.5f); }
float __weft_acospi_f32(float x) { return arccosine_f32(x, M_1_PI_F, 0.5f); }

//@ __weft_asin_f64 __weft_acos_f64 __weft_asinpi_f64 __weft_acospi_f64
static double folded_asin_f64(double a) {
    double z = a > 0.5 ? fma(a, -0.5, 0.5) : a * a, root = sqrt(z), s = a > 0.5 ? root : a;
    //< p = asin_f64(z)
    double p = fma(0x1.05686948e5c8cp-5, z, -0x1.09c382cb3d71p-6);
    p = fma(p, z * z, fma(0x1.3fe9ef62fb8bfp-6, z, 0x1.abe056f943e71p-8));
    p = fma(p, z * z, fma(0x1.8ec0d8b4268dap-7, z, 0x1.c6fe1d681bf4ap-7));
    p = fma(p, z * z, fma(0x1.1c6bdc8014c05p-6, z, 0x1.6e89f4a1fafebp-6));
    p = fma(p, z * z, fma(0x1.f1c72c345e579p-6, z, 0x1.6db6db428a965p-5));
    p = fma(p, z * z, fma(0x1.333333336e648p-4, z, 0x1.5555555555391p-3));
    //> error 0.13 * 2^-53
    return fma(s * z, p, s);
}
static double arcsine_f64(double x, double unit, double right) {
    double a = fabs(x), p = folded_asin_f64(a);
    return copysign(a > 0.5 ? fma(p, -2.0 * unit, right) : p * unit, x);
}
static double arccosine_f64(double x, double unit, double right) {
    double a = fabs(x), p = copysign(folded_asin_f64(a), x), end = x < 0.0 ? 2.0 * right : 0.0;
    return fma(p, a > 0.5 ? 2.0 * unit : -unit, a > 0.5 ? end : right);
}
double __weft_asin_f64(double x) { return arcsine_f64(x, 1.0, M_PI_2); }
double __weft_acos_f64(double x) { return arccosine_f64(x, 1.0, M_PI_2); }
double __weft_asinpi_f64(double x) { return arcsine_f64(x, M_1_PI, 0.5); }
double __weft_acospi_f64(double x) { return arccosine_f64(x, M_1_PI, 0.5); }

//@ __weft_atan_f32 __weft_atanpi_f32 __weft_atan2_f32 __weft_atan2pi_f32
// For t from 0 to 1: atan(t), or atan(1 / t) if `steep`.
static float folded_atan_f32(float t, bool steep, float unit, float right) {
    float z = t * t;
    //< p = atan_f32(z)
    float p = fma(0x1.7e9748p-9f, z, -0x1.0c11acp-6f);
    p = fma(p, z * z, fma(0x1.61eaf2p-5f, z, -0x1.354fcep-4f));
    p = fma(p, z * z, fma(0x1.b4de7p-4f, z, -0x1.230a92p-3f));
    p = fma(p, z * z, fma(0x1.9978ecp-3f, z, -0x1.5554dcp-2f));
    //> error 0.33 * 2^-24
    // In radians, rounding has made `right` a third of an ULP too large.
    float excess = steep && unit == 1.0f ? 0x1.777a5cp-25f : 0.0f;
    float angle = (fma(t * z, p, excess) + t) * unit;
    return steep ? right - angle : angle;
}
static float arctangent_f32(float x, float unit, float right) {
    float a = fabs(x), inverse = 1.0f / a;
    return copysign(folded_atan_f32(inverse < a ? inverse : a, a > 1.0f, unit, right), x);
}
static float direction_f32(float y, float x, float unit, float right) {
    float ax = fabs(x), ay = fabs(y), t = (ax < ay ? ax : ay) / (ay > ax ? ay : ax);
    float angle = folded_atan_f32(t, ax < ay, unit, right);
    // Two zeros or two infinities have no quotient.
    angle = ax != ay ? angle : ax == 0.0f ? 0.0f : 0.5f * right;
    return copysign(as_int(x) < 0 ? 2.0f * right - angle : angle, y);
}
float __weft_atan_f32(float x) { return arctangent_f32(x, 1.0f, M_PI_2_F); }
float __weft_atanpi_f32(float x) { return arctangent_f32(x, M_1_PI_F, 0.5f); }
float __weft_atan2_f32(float y, float x) { return direction_f32(y, x, 1.0f, M_PI_2_F); }
float __weft_atan2pi_f32(float y, float x) { return direction_f32(y, x, M_1_PI_F, 0.5f); }

//@ __weft_atan_f64 __weft_atanpi_f64 __weft_atan2_f64 __weft_atan2pi_f64
static double folded_atan_f64(double t, bool steep, double unit, double right) {
    double z = t * t;
    //< p = atan_f64(z)
    double p = -0x1.539a6d06e622dp-16;
    p = fma(p, z * z, fma(0x1.d363e1cc5eb23p-13, z, -0x1.30fbd09a0247p-10));
    p = fma(p, z * z, fma(0x1.f930681440c07p-9, z, -0x1.2cdca3deb7deep-7));
    p = fma(p, z * z, fma(0x1.161b11c88b248p-6, z, -0x1.a71638b33ae06p-6));
    p = fma(p, z * z, fma(0x1.170fdeb523523p-5, z, -0x1.4f41c8ff4540fp-5));
    p = fma(p, z * z, fma(0x1.7ee28566833adp-5, z, -0x1.ad32408e57d42p-5));
    p = fma(p, z * z, fma(0x1.e177f8ac08ebp-5, z, -0x1.11089a25f9783p-4));
    p = fma(p, z * z, fma(0x1.3b12b284ab00ap-4, z, -0x1.745d022761e1p-4));
    p = fma(p, z * z, fma(0x1.c71c709d7be74p-4, z, -0x1.2492491f9efaep-3));
    p = fma(p, z * z, fma(0x1.999999998400bp-3, z, -0x1.555555555544bp-2));
    //> error 0.33 * 2^-53
    double angle = fma(t * z, p, t) * unit;
    return steep ? right - angle : angle;
}
static double arctangent_f64(double x, double unit, double right) {
    double a = fabs(x), inverse = 1.0 / a;
    return copysign(folded_atan_f64(inverse < a ? inverse : a, a > 1.0, unit, right), x);
}
static double direction_f64(double y, double x, double unit, double right) {
    double ax = fabs(x), ay = fabs(y), t = (ax < ay ? ax : ay) / (ay > ax ? ay : ax);
    double angle = folded_atan_f64(t, ax < ay, unit, right);
    angle = ax != ay ? angle : ax == 0.0 ? 0.0 : 0.5 * right;
    return copysign(as_long(x) < 0 ? 2.0 * right - angle : angle, y);
}
double __weft_atan_f64(double x) { return arctangent_f64(x, 1.0, M_PI_2); }
double __weft_atanpi_f64(double x) { return arctangent_f64(x, M_1_PI, 0.5); }
double __weft_atan2_f64(double y, double x) { return direction_f64(y, x, 1.0, M_PI_2); }
double __weft_atan2pi_f64(double y, double x) { return direction_f64(y, x, M_1_PI, 0.5); }
