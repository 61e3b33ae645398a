// What half and bfloat16 have in common. Each is its 16 bits, and is computed as a float.
#pragma once

#include "../cuda_runtime.h"

// A number as the nearest one of 16 bits that has `Digits` of them after the point.
template <int Digits> __WEFT_BOTH unsigned short __weft_narrow(double wide) {
  const int bias = (1 << (14 - Digits)) - 1, infinity = (2 * bias + 1) << Digits;
  const unsigned long long bits = __weft_bits<unsigned long long>(wide);
  const int sign = bits >> 48 & 0x8000, own = (int)(bits >> 52 & 0x7ff) - 1023;
  if (wide != wide) return 0x7fff;
  if (own > bias) return sign | infinity;
  const int exponent = own < 1 - bias ? 1 - bias : own;
  const double scale = __weft_bits<double>((unsigned long long)(1023 + Digits - exponent) << 52);
  return sign | (((exponent + bias - 1) << Digits) + (int)__builtin_rint(__builtin_fabs(wide) * scale));
}

// Declares a type, its pair and their functions. `name` is what conversions call the type.
#define __WEFT_NARROW(T, Pair, name, pair)                                                         \
  struct __align__(2) T##_raw { unsigned short x; };                                               \
  struct __align__(4) Pair##_raw { unsigned short x, y; };                                         \
  struct __align__(2) T {                                                                          \
    unsigned short __x;                                                                            \
    T() = default;                                                                                 \
    __host__ __device__ __forceinline__ T(float x) : __x(__weft_to_##name(x)) {}                   \
    __host__ __device__ __forceinline__ T(T##_raw bits) : __x(bits.x) {}                           \
    __host__ __device__ __forceinline__ operator T##_raw() const { return {__x}; }                 \
    template <class N, class = typename __weft_if<!__is_class(N) && !__is_union(N)>::type, class = decltype(N() * 1.0)> \
    __host__ __device__ __forceinline__ T(N x) : __x(__weft_to_##name((double)x)) {}               \
    __host__ __device__ __forceinline__ operator float() const { return __weft_from_##name(__x); } \
  };                                                                                               \
  struct __align__(4) Pair {                                                                       \
    T x, y;                                                                                        \
    Pair() = default;                                                                              \
    __host__ __device__ __forceinline__ Pair(Pair##_raw bits) : x(T##_raw{bits.x}), y(T##_raw{bits.y}) {} \
    __host__ __device__ __forceinline__ operator Pair##_raw() const { return {x.__x, y.__x}; }     \
    __host__ __device__ __forceinline__ Pair(T x, T y) : x(x), y(y) {}                             \
  };                                                                                               \
  __WEFT_BOTH T __float2##name(float x) { return x; }                                              \
  __WEFT_BOTH T __double2##name(double x) { return x; }                                            \
  __WEFT_NARROW_ROUNDED(T, name, rn, rint, false) __WEFT_NARROW_ROUNDED(T, name, rz, trunc, is_larger) \
  __WEFT_NARROW_ROUNDED(T, name, rd, floor, y > x) __WEFT_NARROW_ROUNDED(T, name, ru, ceil, y < x) \
  __WEFT_BOTH float __##name##2float(T x) { return x; }                                            \
  __WEFT_BOTH T __short_as_##name(short x) { return __weft_bits<T>(x); }                           \
  __WEFT_BOTH T __ushort_as_##name(unsigned short x) { return __weft_bits<T>(x); }                 \
  __WEFT_BOTH short __##name##_as_short(T x) { return x.__x; }                                     \
  __WEFT_BOTH unsigned short __##name##_as_ushort(T x) { return x.__x; }                           \
  __WEFT_BOTH Pair make_##pair(T x, T y) { return {x, y}; }                                        \
  __WEFT_BOTH Pair __halves2##pair(T x, T y) { return {x, y}; }                                    \
  __WEFT_BOTH Pair __##name##2##pair(T x) { return {x, x}; }                                       \
  __WEFT_BOTH Pair __float2##pair##_rn(float x) { return {x, x}; }                                 \
  __WEFT_BOTH Pair __floats2##pair##_rn(float x, float y) { return {x, y}; }                       \
  __WEFT_BOTH Pair __float22##pair##_rn(float2 v) { return {v.x, v.y}; }                           \
  __WEFT_BOTH float2 __##pair##2float2(Pair v) { return {v.x, v.y}; }                              \
  __WEFT_BOTH T __low2##name(Pair v) { return v.x; }                                               \
  __WEFT_BOTH T __high2##name(Pair v) { return v.y; }                                              \
  __WEFT_BOTH float __low2float(Pair v) { return v.x; }                                            \
  __WEFT_BOTH float __high2float(Pair v) { return v.y; }                                           \
  __WEFT_BOTH Pair __low2##pair(Pair v) { return {v.x, v.x}; }                                     \
  __WEFT_BOTH Pair __high2##pair(Pair v) { return {v.y, v.y}; }                                    \
  __WEFT_BOTH Pair __lowhigh2highlow(Pair v) { return {v.y, v.x}; }                                \
  __WEFT_BOTH Pair __lows2##pair(Pair u, Pair v) { return {u.x, v.x}; }                            \
  __WEFT_BOTH Pair __highs2##pair(Pair u, Pair v) { return {u.y, v.y}; }                           \
  __WEFT_NARROW_OPERATOR(T, Pair, add, add2, +) __WEFT_NARROW_OPERATOR(T, Pair, sub, sub2, -)      \
  __WEFT_NARROW_OPERATOR(T, Pair, mul, mul2, *) __WEFT_NARROW_OPERATOR(T, Pair, div, 2div, /)      \
  __WEFT_NARROW_TEST(T, Pair, eq, ==) __WEFT_NARROW_TEST(T, Pair, ne, !=) __WEFT_NARROW_TEST(T, Pair, lt, <) \
  __WEFT_NARROW_TEST(T, Pair, le, <=) __WEFT_NARROW_TEST(T, Pair, gt, >) __WEFT_NARROW_TEST(T, Pair, ge, >=) \
  __WEFT_BOTH T __hfma(T x, T y, T z) { return __weft_fma_##name(x, y, z); }                       \
  __WEFT_BOTH T __hmax(T x, T y) { return __builtin_fmaxf(x, y); }                                 \
  __WEFT_BOTH T __hmin(T x, T y) { return __builtin_fminf(x, y); }                                 \
  __WEFT_BOTH T __hneg(T x) { return __ushort_as_##name(x.__x ^ 0x8000); }                         \
  __WEFT_BOTH T __habs(T x) { return __ushort_as_##name(x.__x & 0x7fff); }                         \
  __WEFT_BOTH T operator-(const T &x) { return __hneg(x); }                                        \
  __WEFT_BOTH bool __hisnan(T x) { return __builtin_isnan((float)x); }                             \
  __WEFT_BOTH Pair __hfma2(Pair x, Pair y, Pair z) { return {__hfma(x.x, y.x, z.x), __hfma(x.y, y.y, z.y)}; } \
  __WEFT_BOTH Pair __hmax2(Pair x, Pair y) { return {__hmax(x.x, y.x), __hmax(x.y, y.y)}; }        \
  __WEFT_BOTH Pair __hmin2(Pair x, Pair y) { return {__hmin(x.x, y.x), __hmin(x.y, y.y)}; }        \
  __WEFT_BOTH Pair __hneg2(Pair v) { return {__hneg(v.x), __hneg(v.y)}; }                          \
  __WEFT_BOTH Pair __habs2(Pair v) { return {__habs(v.x), __habs(v.y)}; }                          \
  __WEFT_BOTH Pair operator-(const Pair &v) { return __hneg2(v); }                                 \
  __WEFT_BOTH bool operator==(const Pair &u, const Pair &v) { return __hbeq2(u, v); }              \
  __WEFT_BOTH bool operator!=(const Pair &u, const Pair &v) { return __hbneu2(u, v); }             \
  __WEFT_BOTH int __hisinf(T x) { return __builtin_isinf((float)x) ? (x.__x >> 15 ? -1 : 1) : 0; } \
  __WEFT_BOTH Pair __hisnan2(Pair v) { return {(float)__hisnan(v.x), (float)__hisnan(v.y)}; }      \
  __WEFT_BOTH T __weft_saturated(T x) { return __hmin(__hmax(x, T(0)), T(1)); }                    \
  __WEFT_BOTH Pair __weft_saturated(Pair v) { return {__weft_saturated(v.x), __weft_saturated(v.y)}; } \
  __WEFT_BOTH T __hfma_sat(T x, T y, T z) { return __weft_saturated(__hfma(x, y, z)); }            \
  __WEFT_BOTH Pair __hfma2_sat(Pair x, Pair y, Pair z) { return __weft_saturated(__hfma2(x, y, z)); } \
  __WEFT_NARROW_FORMS(T, Pair, add) __WEFT_NARROW_FORMS(T, Pair, sub) __WEFT_NARROW_FORMS(T, Pair, mul) \
  __WEFT_NARROW_ON_DEVICE(T, Pair)

// Conversions in one mode. `y`, the nearest value to `x`, is a step too far if it `overshoots`.
#define __WEFT_NARROW_ROUNDED(T, name, mode, whole, overshoots)                                    \
  template <class N> __WEFT_BOTH T __weft_##name##_##mode(N from) {                                \
    const T nearest = from;                                                                        \
    const double x = from, y = (float)nearest;                                                     \
    const bool is_larger = __builtin_fabs(y) > __builtin_fabs(x);                                  \
    return T##_raw{(unsigned short)(nearest.__x + (!(overshoots) ? 0 : is_larger ? -1 : 1))};      \
  }                                                                                                \
  __WEFT_BOTH T __float2##name##_##mode(float x) { return __weft_##name##_##mode(x); }             \
  __WEFT_NARROW_WHOLE(T, name, mode, whole, short, short, SHRT_MIN, SHRT_MAX)                      \
  __WEFT_NARROW_WHOLE(T, name, mode, whole, ushort, unsigned short, 0, USHRT_MAX)                  \
  __WEFT_NARROW_WHOLE(T, name, mode, whole, int, int, INT_MIN, INT_MAX)                            \
  __WEFT_NARROW_WHOLE(T, name, mode, whole, uint, unsigned, 0, UINT_MAX)
#define __WEFT_NARROW_WHOLE(T, name, mode, whole, integer, I, least, most)                         \
  __WEFT_BOTH T __##integer##2##name##_##mode(I x) { return __weft_##name##_##mode(x); }           \
  __WEFT_BOTH I __##name##2##integer##_##mode(T narrow) {                                          \
    const float x = __builtin_##whole##f(narrow);                                                  \
    return x != x ? 0 : x <= (float)least ? least : x >= (float)most ? most : (I)x;                \
  }

#define __WEFT_NARROW_FORMS(T, Pair, name)                                                         \
  __WEFT_BOTH T __h##name##_rn(T x, T y) { return __h##name(x, y); }                               \
  __WEFT_BOTH Pair __h##name##2_rn(Pair x, Pair y) { return __h##name##2(x, y); }                  \
  __WEFT_BOTH T __h##name##_sat(T x, T y) { return __weft_saturated(__h##name(x, y)); }            \
  __WEFT_BOTH Pair __h##name##2_sat(Pair x, Pair y) { return __weft_saturated(__h##name##2(x, y)); }

// The operators are templates, so that a float on either side makes the operation a float's.
#define __WEFT_NARROW_OPERATOR(T, Pair, name, of_pairs, op)                                        \
  __WEFT_BOTH T __h##name(T x, T y) { return (float)x op (float)y; }                               \
  __WEFT_BOTH Pair __h##of_pairs(Pair x, Pair y) { return {__h##name(x.x, y.x), __h##name(x.y, y.y)}; } \
  template <class U, class = typename __weft_if<__is_same(U, T)>::type>                            \
  __WEFT_BOTH T operator op(const U &x, const U &y) {                                              \
    return __h##name(x, y);                                                                        \
  }                                                                                                \
  __WEFT_BOTH Pair operator op(const Pair &x, const Pair &y) { return __h##of_pairs(x, y); }       \
  __WEFT_BOTH T &operator op##=(T &x, const T &y) { return x = x op y; }                           \
  __WEFT_BOTH Pair &operator op##=(Pair &x, const Pair &y) { return x = x op y; }

// A test, and its form that holds for NaN too.
#define __WEFT_NARROW_TEST(T, Pair, name, op)                                                      \
  __WEFT_NARROW_PREDICATE(T, Pair, name, x op y && !__builtin_isunordered(x, y))                   \
  __WEFT_NARROW_PREDICATE(T, Pair, name##u, x op y || __builtin_isunordered(x, y))
#define __WEFT_NARROW_PREDICATE(T, Pair, name, holds)                                              \
  __WEFT_BOTH bool __h##name(T a, T b) { const float x = a, y = b; return holds; }                 \
  __WEFT_BOTH Pair __h##name##2(Pair x, Pair y) { return {(float)__h##name(x.x, y.x), (float)__h##name(x.y, y.y)}; } \
  __WEFT_BOTH unsigned __h##name##2_mask(Pair x, Pair y) { return __h##name(x.x, y.x) * 0xffffu | __h##name(x.y, y.y) * 0xffff0000u; } \
  __WEFT_BOTH bool __hb##name##2(Pair x, Pair y) { return __h##name(x.x, y.x) && __h##name(x.y, y.y); }

#ifdef __CUDA__
#define __WEFT_NARROW_MATHS(T, Pair, name, value)                                                  \
  __WEFT_DEVICE T h##name(T narrow) { float x = narrow; return value; }                            \
  __WEFT_DEVICE Pair h2##name(Pair v) { return {h##name(v.x), h##name(v.y)}; }
#define __WEFT_NARROW_ROUTINE(T, Pair, name) __WEFT_NARROW_MATHS(T, Pair, name, name##f(x))
#define __WEFT_NARROW_ATOMIC(T, Bits)                                                              \
  __WEFT_DEVICE T atomicAdd(T *at, T x) {                                                          \
    for (Bits seen = *(volatile Bits *)at, expected;;) {                                           \
      T old = __weft_bits<T>(expected = seen);                                                     \
      if ((seen = atomicCAS((Bits *)at, expected, __weft_bits<Bits>(old + x))) == expected) return old; \
    }                                                                                              \
  }
#define __WEFT_NARROW_ON_DEVICE(T, Pair)                                                           \
  __WEFT_NARROW_ROUTINE(T, Pair, ceil) __WEFT_NARROW_ROUTINE(T, Pair, cos) __WEFT_NARROW_ROUTINE(T, Pair, exp) \
  __WEFT_NARROW_ROUTINE(T, Pair, exp10) __WEFT_NARROW_ROUTINE(T, Pair, exp2) __WEFT_NARROW_ROUTINE(T, Pair, floor) \
  __WEFT_NARROW_ROUTINE(T, Pair, log) __WEFT_NARROW_ROUTINE(T, Pair, log10) __WEFT_NARROW_ROUTINE(T, Pair, log2) \
  __WEFT_NARROW_ROUTINE(T, Pair, rint) __WEFT_NARROW_ROUTINE(T, Pair, rsqrt) __WEFT_NARROW_ROUTINE(T, Pair, sin) \
  __WEFT_NARROW_ROUTINE(T, Pair, sqrt) __WEFT_NARROW_ROUTINE(T, Pair, trunc) __WEFT_NARROW_MATHS(T, Pair, rcp, 1 / x) \
  __WEFT_NARROW_ROUTINE(T, Pair, tanh) __WEFT_NARROW_ATOMIC(T, unsigned short) __WEFT_NARROW_ATOMIC(Pair, unsigned)
#else
#define __WEFT_NARROW_ON_DEVICE(T, Pair)
#endif
