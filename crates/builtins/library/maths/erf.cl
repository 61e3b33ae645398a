// The error function and its complement, each as one formula for all arguments.

//@ __weft_erf_f32
// Beyond the fitted range the result grows with x, and is cut off at one.
float __weft_erf_f32(float x) {
    float z = x * x;
    z = z > 14.5f ? 14.5f : z;
    //< p, q = erf_f32(z)
    float p = fma(0x1.1fc734p-19f, z, 0x1.2c467p-12f);
    p = fma(p, z, 0x1.db0ae6p-9f);
    p = fma(p, z, 0x1.acbeb8p-5f);
    p = fma(p, z, 0x1.7df87cp-3f);
    p = fma(p, z, 0x1.20dd74p0f);
    float q = fma(0x1.484a16p-15f, z, 0x1.29fb0cp-10f);
    q = fma(q, z, 0x1.e13834p-7f);
    q = fma(q, z, 0x1.cd2d44p-4f);
    q = fma(q, z, 0x1.fe96dap-2f);
    q = fma(q, z, 0x1p0f);
    //> error 0.9 * 2^-24
    float result = x * (p / q);
    result = select(result, 1.0f, result > 1.0f);
    return select(result, -1.0f, result < -1.0f);
}

//@ __weft_erf_f64
double __weft_expm1_f64(double x);
// 1 - exp(-a p / q)
double __weft_erf_f64(double x) {
    double a = fabs(x);
    a = a > 6.0 ? 6.0 : a;
    //< p, q = erf_exponent_f64(a)
    double p = fma(0x1.effc2446e832ap-14, a, 0x1.b93d2d02ed1cbp-9);
    p = fma(p, a, 0x1.1e586c5b99865p-5);
    p = fma(p, a, 0x1.992e9e323d8a8p-3);
    p = fma(p, a, 0x1.70b69a148a2c7p-1);
    p = fma(p, a, 0x1.b6c2a8abcc13cp0);
    p = fma(p, a, 0x1.55b1016d75404p1);
    p = fma(p, a, 0x1.42ef10dcb6674p1);
    p = fma(p, a, 0x1.20dd750429b6dp0);
    double q = fma(0x1.f012ba78ff75dp-14, a, 0x1.b8eb493df6284p-9);
    q = fma(q, a, 0x1.19c49a8740b25p-5);
    q = fma(q, a, 0x1.826a8e29da5a1p-3);
    q = fma(q, a, 0x1.43c6c453eaf3ap-1);
    q = fma(q, a, 0x1.54de8c27d53bdp0);
    q = fma(q, a, 0x1.abf3eba6716e1p0);
    q = fma(q, a, 0x1p0);
    //> error 0.21 * 2^-53
    return copysign(__weft_expm1_f64(-a * (p / q)), x);
}

//@ __weft_erfc_f32
float __weft_exp_f32(float x);
// exp(-a^2) p / q, corrected for the rounding of a^2.
float __weft_erfc_f32(float x) {
    float a = fabs(x);
    a = a > 11.0f ? 11.0f : a;
    //< p, q = erfcx_to_10_f32(a)
    float p = fma(0x1.0cae46p-5f, a, 0x1.d57444p-3f);
    p = fma(p, a, 0x1.7696b8p-1f);
    p = fma(p, a, 0x1.3d0962p0f);
    p = fma(p, a, 0x1p0f);
    float q = fma(0x1.dc37fp-5f, a, 0x1.a011e8p-2f);
    q = fma(q, a, 0x1.534d2p0f);
    q = fma(q, a, 0x1.337d5p1f);
    q = fma(q, a, 0x1.2ef37p1f);
    q = fma(q, a, 0x1p0f);
    //> error 0.63 * 2^-24
    float z = a * a, ratio = p / q;
    float tail = __weft_exp_f32(-z) * fma(fma(-a, a, z), ratio, ratio);
    return a == 0.0f ? 1.0f : x < 0.0f ? 2.0f - tail : tail;
}

//@ __weft_erfc_f64
double __weft_exp_f64(double x);
double __weft_erfc_f64(double x) {
    double a = fabs(x);
    a = a > 28.0 ? 28.0 : a;
    //< p, q = erfcx_to_27_f64(a)
    double p = fma(0x1.062df6102dbd8p-14, a, 0x1.37ac318413a31p-10);
    p = fma(p, a, 0x1.6ace876ad25abp-7);
    p = fma(p, a, 0x1.0b7f9be74f592p-4);
    p = fma(p, a, 0x1.114190e21fe78p-2);
    p = fma(p, a, 0x1.8fb21d0daa979p-1);
    p = fma(p, a, 0x1.a29e9a2454f76p0);
    p = fma(p, a, 0x1.2ff6cdcce3cacp1);
    p = fma(p, a, 0x1.187156837c1fep1);
    p = fma(p, a, 0x1p0);
    double q = fma(0x1.d0b37d1fcd934p-14, a, 0x1.14367201eafa6p-9);
    q = fma(q, a, 0x1.426fcdc29aeadp-6);
    q = fma(q, a, 0x1.de71cc1896d7p-4);
    q = fma(q, a, 0x1.ee532de43f915p-2);
    q = fma(q, a, 0x1.70c49583fe065p0);
    q = fma(q, a, 0x1.90064fb896b08p1);
    q = fma(q, a, 0x1.361f5db6893cbp2);
    q = fma(q, a, 0x1.47b1364b94c6dp2);
    q = fma(q, a, 0x1.a8e0110590f95p1);
    q = fma(q, a, 0x1p0);
    //> error 0.89 * 2^-53
    double z = a * a, ratio = p / q;
    double tail = __weft_exp_f64(-z) * fma(fma(-a, a, z), ratio, ratio);
    return a == 0.0 ? 1.0 : x < 0.0 ? 2.0 - tail : tail;
}
