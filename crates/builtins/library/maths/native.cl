// Functions that a CPU computes precisely. They have routines of their own so that a device with
// quicker instructions for them can tell them from the operations that they are made of.

//@ __weft_rsqrt_f32
float __weft_rsqrt_f32(float x) { return 1.0f / sqrt(x); }

//@ __weft_native_rsqrt_f32 __weft_native_sqrt_f32 __weft_native_recip_f32 __weft_native_divide_f32
float __weft_native_rsqrt_f32(float x) { return 1.0f / sqrt(x); }
float __weft_native_sqrt_f32(float x) { return sqrt(x); }
float __weft_native_recip_f32(float x) { return 1.0f / x; }
float __weft_native_divide_f32(float x, float y) { return x / y; }

//@ __weft_native_log_f32
float __weft_native_log_f32(float x) { return log(x); }

//@ __weft_native_log2_f32
float __weft_native_log2_f32(float x) { return log2(x); }

//@ __weft_native_log10_f32
float __weft_native_log10_f32(float x) { return log10(x); }

//@ __weft_native_exp10_f32
float __weft_native_exp10_f32(float x) { return exp10(x); }

//@ __weft_native_tan_f32
float __weft_native_tan_f32(float x) { return tan(x); }
