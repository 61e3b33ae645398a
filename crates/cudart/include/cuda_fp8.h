// Floats of eight bits, which are only stored and converted.
#pragma once

#include "cuda_bf16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

// E4M3 has no infinity. In both forms, the code after the greatest number serves for what is too large.
__WEFT_BOTH __nv_fp8_storage_t __nv_cvt_double_to_fp8(double x, __nv_saturation_t saturation, __nv_fp8_interpretation_t form) {
  if (x != x) return 0x7f;
  const int digits = form == __NV_E4M3 ? 3 : 2, bias = form == __NV_E4M3 ? 7 : 15, greatest = form == __NV_E4M3 ? 0x7e : 0x7b;
  const double size = __builtin_fmin(__builtin_fabs(x), 1e6);
  const int own = (int)(__weft_bits<long long>(size) >> 52) - 1023, exponent = own < 1 - bias ? 1 - bias : own;
  const double scale = __weft_bits<double>((long long)(1023 + digits - exponent) << 52);
  const int code = ((exponent + bias - 1) << digits) + (int)__builtin_rint(size * scale);
  return (__builtin_signbit(x) ? 0x80 : 0) | (code <= greatest ? code : greatest + (saturation == __NV_NOSAT));
}
__WEFT_BOTH __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x, __nv_fp8_interpretation_t form) {
  if (form == __NV_E5M2) return {(unsigned short)(x << 8)};
  if ((x & 0x7f) == 0x7f) return {0x7fff};
  return {__weft_to_half(__weft_from_half((x & 0x80) << 8 | (x & 0x7f) << 7) * 256)};
}

#define __WEFT_FP8_FROM(name, T, value)                                                            \
  __WEFT_BOTH __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(T x, __nv_saturation_t saturation, __nv_fp8_interpretation_t form) { \
    return __nv_cvt_double_to_fp8(value, saturation, form);                                        \
  }
__WEFT_FP8_FROM(float, float, x)
__WEFT_FP8_FROM(halfraw, __half_raw, __weft_from_half(x.x))
__WEFT_FP8_FROM(bfloat16raw, __nv_bfloat16_raw, __weft_from_bfloat16(x.x))

#define __WEFT_FP8(name, form)                                                                     \
  struct __nv_fp8_##name {                                                                         \
    __nv_fp8_storage_t __x;                                                                        \
    __nv_fp8_##name() = default;                                                                   \
    template <class T> __host__ __device__ explicit __nv_fp8_##name(T x) : __x(__nv_cvt_double_to_fp8((double)x, __NV_SATFINITE, form)) {} \
    template <class T, class = decltype(T(0.0f) * 1)> __host__ __device__ explicit operator T() const { \
      return T(__weft_from_half(__nv_cvt_fp8_to_halfraw(__x, form).x));                            \
    }                                                                                              \
  };                                                                                               \
  __WEFT_FP8_VECTOR(2, name) __WEFT_FP8_VECTOR(4, name)
#define __WEFT_FP8_VECTOR(n, name)                                                                 \
  struct __nv_fp8x##n##_##name {                                                                   \
    __nv_fp8x##n##_storage_t __x;                                                                  \
    __nv_fp8x##n##_##name() = default;                                                             \
    __host__ __device__ explicit __nv_fp8x##n##_##name(float##n v) : __x(0) {                      \
      for (int i = 0; i < n; i++) __x |= (unsigned)__nv_fp8_##name((&v.x)[i]).__x << 8 * i;        \
    }                                                                                              \
    __host__ __device__ explicit operator float##n() const {                                       \
      float##n v;                                                                                  \
      for (int i = 0; i < n; i++) (&v.x)[i] = (float)__weft_bits<__nv_fp8_##name>(__x >> 8 * i);   \
      return v;                                                                                    \
    }                                                                                              \
  };
__WEFT_FP8(e4m3, __NV_E4M3)
__WEFT_FP8(e5m2, __NV_E5M2)
