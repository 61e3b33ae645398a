// Only what the front end fused is fused.
// run: global=32
// plan: 1x1x1
// count: fma.rn = 1, mul.rn = 1, add.rn = 1
kernel void contraction(global float *p) {
    float x = p[get_global_id(0)], product = x * x;
    p[get_global_id(0)] = product + (x * 3 + 1);
}

// An argument that is known divides by multiplying.
// run: global=64 n=7
// plan: 1x1x1
// count: div = 0, rem = 0, mul.hi = 1
kernel void division(global int *p, int n) {
    p[get_global_id(0)] = (p[get_global_id(0)] << 9) / n;
}

// Bytes become floats without a conversion, and are clamped without a comparison.
// run: global=256
// plan: 1x1x1
// count: prmt = 4, cvt.rn = 0, min.f32 = 4, max.f32 = 4, setp.lt.f32 = 0
kernel void pixels(global uchar4 *p) {
    p[get_global_id(0)] = convert_uchar4_sat(convert_float4(p[get_global_id(0)]) * 1.5f - 40);
}

// The hardware's own functions, whose arguments may be constants in one variant only.
// run: global=32 n=3
// plan: 1x1x1
// count: ex2.approx = 2, rsqrt.approx = 1, sin.approx = 1, lg2.approx = 1, sqrt = 0, call = 0
kernel void approximations(global float *p, int n) {
    float x = p[get_global_id(0)];
    p[get_global_id(0)] = exp(x) + exp2((float)n) + rsqrt(x + 1) + native_sin(x) + native_log(x + 1);
}

// A sum of squares and a positive argument is no denormal, but one without it may be.
// run: global=32 softening=1008981770
// plan: 1x1x1
// count: rsqrt.approx.ftz = 1, rsqrt.approx.f32 = 1
kernel void softened(global float2 *p, float softening) {
    float2 d = p[get_global_id(0)];
    p[get_global_id(0)] = (float2)(rsqrt(dot(d, d) + softening), rsqrt(dot(d, d)));
}
