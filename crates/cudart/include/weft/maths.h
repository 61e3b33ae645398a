// The maths library on the device.
//
// `__weft_cl_TYPES_NAME` is OpenCL C's built-in NAME, which Weft supplies when it loads a module.
// TYPES has a letter for the result and for each parameter: f(loat), d(ouble) or i(nt).
#pragma once

#define __WEFT_BUILT_IN(T, symbol, ...) extern "C" __device__ __attribute__((const)) T __weft_cl_##symbol(__VA_ARGS__);

// The type in which C++ computes a function of arguments that are not all float or all double.
template <class T> struct __weft_integer { static const bool is = false; };
template <class T> struct __weft_number { static const bool is = __weft_integer<T>::is; };
template <> struct __weft_number<float> { static const bool is = true; };
template <> struct __weft_number<double> { static const bool is = true; };
#define __WEFT_INTEGER(T) template <> struct __weft_integer<T> { static const bool is = true; };
#define __WEFT_INTEGERS(T) __WEFT_INTEGER(signed T) __WEFT_INTEGER(unsigned T)
__WEFT_INTEGER(bool) __WEFT_INTEGER(char) __WEFT_INTEGERS(char) __WEFT_INTEGERS(short)
__WEFT_INTEGERS(int) __WEFT_INTEGERS(long) __WEFT_INTEGERS(long long)

// A function under all its names, given its value for floats and for doubles.
#define __WEFT_UNARY(name, F, of_float, D, of_double)                                              \
  __WEFT_DEVICE F name##f(float x) { return of_float; }                                            \
  __WEFT_DEVICE F name(float x) { return of_float; }                                               \
  __WEFT_DEVICE D name(double x) { return of_double; }                                             \
  template <class T> __WEFT_DEVICE typename __weft_if<__weft_integer<T>::is, D>::type name(T x) {  \
    return name((double)x);                                                                        \
  }                                                                                                \
  namespace std { using ::name; using ::name##f; }

#define __WEFT_BINARY(name, of_float, of_double)                                                   \
  __WEFT_DEVICE float name##f(float x, float y) { return of_float; }                               \
  __WEFT_DEVICE float name(float x, float y) { return of_float; }                                  \
  __WEFT_DEVICE double name(double x, double y) { return of_double; }                              \
  template <class T, class U>                                                                      \
  __WEFT_DEVICE typename __weft_if<__weft_number<T>::is && __weft_number<U>::is, double>::type     \
  name(T x, U y) { return name((double)x, (double)y); }                                            \
  namespace std { using ::name; using ::name##f; }

#define __WEFT_INSTRUCTION(name) __WEFT_UNARY(name, float, __builtin_##name##f(x), double, __builtin_##name(x))
#define __WEFT_INSTRUCTION2(name) __WEFT_BINARY(name, __builtin_##name##f(x, y), __builtin_##name(x, y))
#define __WEFT_ROUTINE(name)                                                                       \
  __WEFT_BUILT_IN(float, ff_##name, float) __WEFT_BUILT_IN(double, dd_##name, double)              \
  __WEFT_UNARY(name, float, __weft_cl_ff_##name(x), double, __weft_cl_dd_##name(x))
#define __WEFT_ROUTINE2(name)                                                                      \
  __WEFT_BUILT_IN(float, fff_##name, float, float) __WEFT_BUILT_IN(double, ddd_##name, double, double) \
  __WEFT_BINARY(name, __weft_cl_fff_##name(x, y), __weft_cl_ddd_##name(x, y))
// A function whose one expression serves both types.
#define __WEFT_FORMULA(name, value) __WEFT_UNARY(name, float, value, double, value)
#define __WEFT_WHOLE(name, T, value) __WEFT_UNARY(name, T, (T)value, T, (T)value)

__WEFT_INSTRUCTION(ceil) __WEFT_INSTRUCTION(fabs) __WEFT_INSTRUCTION(floor) __WEFT_INSTRUCTION(rint)
__WEFT_INSTRUCTION(sqrt) __WEFT_INSTRUCTION(trunc)
__WEFT_INSTRUCTION2(copysign) __WEFT_INSTRUCTION2(fmax) __WEFT_INSTRUCTION2(fmin)

__WEFT_ROUTINE(acos) __WEFT_ROUTINE(acosh) __WEFT_ROUTINE(asin) __WEFT_ROUTINE(asinh)
__WEFT_ROUTINE(atan) __WEFT_ROUTINE(atanh) __WEFT_ROUTINE(cbrt) __WEFT_ROUTINE(cos)
__WEFT_ROUTINE(cosh) __WEFT_ROUTINE(cospi) __WEFT_ROUTINE(erf) __WEFT_ROUTINE(erfc)
__WEFT_ROUTINE(exp) __WEFT_ROUTINE(exp10) __WEFT_ROUTINE(exp2) __WEFT_ROUTINE(expm1)
__WEFT_ROUTINE(lgamma) __WEFT_ROUTINE(log) __WEFT_ROUTINE(log10) __WEFT_ROUTINE(log1p)
__WEFT_ROUTINE(log2) __WEFT_ROUTINE(logb) __WEFT_ROUTINE(round) __WEFT_ROUTINE(rsqrt)
__WEFT_ROUTINE(sin) __WEFT_ROUTINE(sinh) __WEFT_ROUTINE(sinpi) __WEFT_ROUTINE(tan)
__WEFT_ROUTINE(tanh) __WEFT_ROUTINE(tgamma)
__WEFT_ROUTINE2(atan2) __WEFT_ROUTINE2(fdim) __WEFT_ROUTINE2(fmod) __WEFT_ROUTINE2(hypot)
__WEFT_ROUTINE2(nextafter) __WEFT_ROUTINE2(pow) __WEFT_ROUTINE2(remainder)

__WEFT_FORMULA(nearbyint, rint(x))
__WEFT_FORMULA(rcbrt, 1 / cbrt(x))
__WEFT_FORMULA(normcdf, erfc(x * decltype(x)(-0.70710678118654752440)) / 2)
__WEFT_BINARY(rhypot, 1 / hypot(x, y), 1 / hypot(x, y))
__WEFT_WHOLE(lrint, long, rint(x)) __WEFT_WHOLE(llrint, long long, rint(x))
__WEFT_WHOLE(lround, long, round(x)) __WEFT_WHOLE(llround, long long, round(x))

__WEFT_BUILT_IN(int, if_ilogb, float) __WEFT_BUILT_IN(int, id_ilogb, double)
__WEFT_UNARY(ilogb, int, __weft_cl_if_ilogb(x), int, __weft_cl_id_ilogb(x))

// The functions of other shapes, for one type under one suffix.
#define __WEFT_OTHERS(T, t, suffix)                                                                \
  __WEFT_DEVICE T fma##suffix(T x, T y, T z) { return sizeof x == 4 ? __builtin_fmaf(x, y, z) : __builtin_fma(x, y, z); } \
  __WEFT_DEVICE T ldexp##suffix(T x, int n) { return __weft_cl_##t##t##i_ldexp(x, n); }            \
  __WEFT_DEVICE T scalbn##suffix(T x, int n) { return __weft_cl_##t##t##i_ldexp(x, n); }           \
  __WEFT_DEVICE T frexp##suffix(T x, int *n) {                                                     \
    *n = x != 0 && __builtin_isfinite(x) ? ilogb(x) + 1 : 0;                                       \
    return ldexp##suffix(x, -*n);                                                                  \
  }                                                                                                \
  __WEFT_DEVICE T modf##suffix(T x, T *whole) {                                                    \
    *whole = trunc(x);                                                                             \
    return copysign(__builtin_isinf(x) ? T(0) : x - *whole, x);                                    \
  }                                                                                                \
  __WEFT_DEVICE void sincos##suffix(T x, T *sine, T *cosine) { *sine = sin(x), *cosine = cos(x); } \
  __WEFT_DEVICE void sincospi##suffix(T x, T *sine, T *cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
  __WEFT_DEVICE T norm3d##suffix(T x, T y, T z) { return hypot(hypot(x, y), z); }                  \
  __WEFT_DEVICE T rnorm3d##suffix(T x, T y, T z) { return 1 / hypot(hypot(x, y), z); }             \
  __WEFT_DEVICE T norm4d##suffix(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }   \
  __WEFT_DEVICE T rnorm4d##suffix(T x, T y, T z, T w) { return 1 / norm4d##suffix(x, y, z, w); }   \
  __WEFT_DEVICE T remquo##suffix(T x, T y, int *low_bits) {                                        \
    const T size = fabs(y), part = fmod(fabs(x), 8 * size);                                        \
    const int count = (int)rint(part / size - remainder(part, size) / size) & 7;                   \
    return *low_bits = (x < 0) != (y < 0) ? -count : count, remainder(x, y);                       \
  }                                                                                                \
  namespace std { using ::fma##suffix; using ::ldexp##suffix; using ::scalbn##suffix; using ::frexp##suffix; using ::modf##suffix; }
__WEFT_BUILT_IN(float, ffi_ldexp, float, int) __WEFT_BUILT_IN(double, ddi_ldexp, double, int)
__WEFT_OTHERS(float, f, f) __WEFT_OTHERS(float, f, ) __WEFT_OTHERS(double, d, )

#define __WEFT_CLASSES(T, suffix)                                                                  \
  __WEFT_DEVICE int __isnan##suffix(T x) { return __builtin_isnan(x); }                            \
  __WEFT_DEVICE int __isinf##suffix(T x) { return __builtin_isinf(x); }                            \
  __WEFT_DEVICE int __finite##suffix(T x) { return __builtin_isfinite(x); }                        \
  __WEFT_DEVICE int __signbit##suffix(T x) { return __builtin_signbit(x); }
__WEFT_CLASSES(float, f) __WEFT_CLASSES(double, )

__WEFT_DEVICE float nanf(const char *) { return __builtin_nanf(""); }
__WEFT_DEVICE double nan(const char *) { return __builtin_nan(""); }
__WEFT_DEVICE int abs(int x) { return x < 0 ? -x : x; }
__WEFT_DEVICE long labs(long x) { return x < 0 ? -x : x; }
__WEFT_DEVICE long long llabs(long long x) { return x < 0 ? -x : x; }
__WEFT_DEVICE long abs(long x) { return labs(x); }
__WEFT_DEVICE long long abs(long long x) { return llabs(x); }
__WEFT_DEVICE float abs(float x) { return fabs(x); }
__WEFT_DEVICE double abs(double x) { return fabs(x); }
namespace std { using ::abs; }

// CUDA has these on the host too.
#define __WEFT_EXTREMES(T, U, Result)                                                              \
  __WEFT_BOTH Result min(T x, U y) { return (Result)x < (Result)y ? x : y; }                       \
  __WEFT_BOTH Result max(T x, U y) { return (Result)x > (Result)y ? x : y; }
#define __WEFT_INTEGER_EXTREMES(T)                                                                 \
  __WEFT_EXTREMES(T, T, T) __WEFT_EXTREMES(unsigned T, unsigned T, unsigned T)                     \
  __WEFT_EXTREMES(T, unsigned T, unsigned T) __WEFT_EXTREMES(unsigned T, T, unsigned T)
#define __WEFT_FLOAT_EXTREMES(T, U, Result, suffix)                                                \
  __WEFT_BOTH Result min(T x, U y) { return __builtin_fmin##suffix(x, y); }                        \
  __WEFT_BOTH Result max(T x, U y) { return __builtin_fmax##suffix(x, y); }
__WEFT_INTEGER_EXTREMES(int) __WEFT_INTEGER_EXTREMES(long) __WEFT_INTEGER_EXTREMES(long long)
__WEFT_FLOAT_EXTREMES(float, float, float, f) __WEFT_FLOAT_EXTREMES(double, double, double, )
__WEFT_FLOAT_EXTREMES(float, double, double, ) __WEFT_FLOAT_EXTREMES(double, float, double, )
#define __WEFT_NAMED_EXTREMES(prefix, T)                                                           \
  __WEFT_BOTH T prefix##min(T x, T y) { return min(x, y); }                                        \
  __WEFT_BOTH T prefix##max(T x, T y) { return max(x, y); }
__WEFT_NAMED_EXTREMES(u, unsigned) __WEFT_NAMED_EXTREMES(ll, long long) __WEFT_NAMED_EXTREMES(ull, unsigned long long)
static inline float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }
static inline double rsqrt(double x) { return 1 / __builtin_sqrt(x); }
static inline float normcdff(float x) { return __builtin_erfcf(x * -0.70710678118654752440f) / 2; }
static inline double normcdf(double x) { return __builtin_erfc(x * -0.70710678118654752440) / 2; }
