// The intrinsics: quick maths, arithmetic with a named rounding, conversions and bit operations.
#pragma once

// A function that is one instruction. Each type comes with its constraint.
#define __WEFT_ASM1(R, r, name, instruction, A, a)                                                 \
  __WEFT_DEVICE R name(A x) { R result; asm(instruction " %0, %1;" : "=" #r(result) : #a(x)); return result; }
#define __WEFT_ASM2(T, t, name, instruction)                                                       \
  __WEFT_DEVICE T name(T x, T y) { T result; asm(instruction " %0, %1, %2;" : "=" #t(result) : #t(x), #t(y)); return result; }
#define __WEFT_ASM3(T, t, name, instruction)                                                       \
  __WEFT_DEVICE T name(T x, T y, T z) {                                                            \
    T result;                                                                                      \
    asm(instruction " %0, %1, %2, %3;" : "=" #t(result) : #t(x), #t(y), #t(z));                    \
    return result;                                                                                 \
  }

#define __WEFT_QUICK(name)                                                                         \
  __WEFT_BUILT_IN(float, ff_native_##name, float)                                                  \
  __WEFT_DEVICE float __##name##f(float x) { return __weft_cl_ff_native_##name(x); }
__WEFT_QUICK(cos) __WEFT_QUICK(exp) __WEFT_QUICK(exp10) __WEFT_QUICK(log) __WEFT_QUICK(log10)
__WEFT_QUICK(log2) __WEFT_QUICK(sin) __WEFT_QUICK(tan)
__WEFT_BUILT_IN(float, fff_native_powr, float, float)
__WEFT_BUILT_IN(float, fff_native_divide, float, float)
__WEFT_DEVICE float __powf(float x, float y) { return __weft_cl_fff_native_powr(x, y); }
__WEFT_DEVICE float __fdividef(float x, float y) { return __weft_cl_fff_native_divide(x, y); }
__WEFT_DEVICE float fdividef(float x, float y) { return x / y; }
__WEFT_DEVICE void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
__WEFT_DEVICE float __frsqrt_rn(float x) { return 1 / sqrt((double)x); }
__WEFT_ASM1(float, f, __saturatef, "cvt.sat.f32.f32", float, f)

#define __WEFT_ROUNDED(T, t, type, fma, mode, ptx)                                                 \
  __WEFT_ASM2(T, t, __##t##add_##mode, "add." ptx type) __WEFT_ASM2(T, t, __##t##sub_##mode, "sub." ptx type) \
  __WEFT_ASM2(T, t, __##t##mul_##mode, "mul." ptx type) __WEFT_ASM2(T, t, __##t##div_##mode, "div." ptx type) \
  __WEFT_ASM1(T, t, __##t##rcp_##mode, "rcp." ptx type, T, t)                                      \
  __WEFT_ASM1(T, t, __##t##sqrt_##mode, "sqrt." ptx type, T, t) __WEFT_ASM3(T, t, __##fma##_##mode, "fma." ptx type)
#define __WEFT_INTEGER_CONVERSIONS(T, t, name, type, mode, ptx)                                    \
  __WEFT_ASM1(T, t, __float2##name##_##mode, "cvt." ptx "i" type ".f32", float, f)                 \
  __WEFT_ASM1(T, t, __double2##name##_##mode, "cvt." ptx "i" type ".f64", double, d)               \
  __WEFT_ASM1(float, f, __##name##2float_##mode, "cvt." ptx ".f32" type, T, t)                     \
  __WEFT_ASM1(double, d, __##name##2double_##mode, "cvt." ptx ".f64" type, T, t)
#define __WEFT_MODE(mode, ptx)                                                                     \
  __WEFT_ROUNDED(float, f, ".f32", fmaf, mode, ptx)                                                \
  __WEFT_INTEGER_CONVERSIONS(int, r, int, ".s32", mode, ptx)                                       \
  __WEFT_INTEGER_CONVERSIONS(unsigned, r, uint, ".u32", mode, ptx)                                 \
  __WEFT_INTEGER_CONVERSIONS(long long, l, ll, ".s64", mode, ptx)                                  \
  __WEFT_INTEGER_CONVERSIONS(unsigned long long, l, ull, ".u64", mode, ptx)                        \
  __WEFT_ASM1(float, f, __double2float_##mode, "cvt." ptx ".f32.f64", double, d)
__WEFT_MODE(rn, "rn") __WEFT_MODE(rz, "rz") __WEFT_MODE(rd, "rm") __WEFT_MODE(ru, "rp")
__WEFT_ROUNDED(double, d, ".f64", fma, rn, "rn")

// Doubles in the other modes: the nearest result, moved by a step if `excess`, which has the sign of
// the exact one less that, says so. Below 1e-290 the excess of a product or a quotient may be lost.
__WEFT_DEVICE double __weft_toward(double limit, double nearest, double excess, bool from_finite) {
  if (__builtin_isinf(nearest)) excess = from_finite ? -nearest : 0;
  return (excess > 0 && limit > nearest) || (excess < 0 && limit < nearest) ? nextafter(nearest, limit) : nearest;
}
#define __WEFT_DIRECTED(mode, limit)                                                               \
  __WEFT_DEVICE double __dadd_##mode(double x, double y) {                                         \
    const double large = fabs(x) < fabs(y) ? y : x, small = fabs(x) < fabs(y) ? x : y;             \
    const double sum = limit < 0 ? -__dadd_rn(-x, -y) : __dadd_rn(x, y);                           \
    return __weft_toward(limit, sum, __dsub_rn(small, __dsub_rn(sum, large)), __finite(large));    \
  }                                                                                                \
  __WEFT_DEVICE double __dsub_##mode(double x, double y) { return __dadd_##mode(x, -y); }          \
  __WEFT_DEVICE double __dmul_##mode(double x, double y) {                                         \
    return __weft_toward(limit, __dmul_rn(x, y), fma(x, y, -__dmul_rn(x, y)), __finite(x) && __finite(y)); \
  }                                                                                                \
  __WEFT_DEVICE double __ddiv_##mode(double x, double y) {                                         \
    return __weft_toward(limit, x / y, fma(x / y, -y, x) * copysign(1.0, y), __finite(x) && y != 0); \
  }                                                                                                \
  __WEFT_DEVICE double __drcp_##mode(double x) { return __ddiv_##mode(1, x); }                     \
  __WEFT_DEVICE double __dsqrt_##mode(double x) { return __weft_toward(limit, sqrt(x), fma(sqrt(x), -sqrt(x), x), false); }
__WEFT_DIRECTED(rz, 0.0) __WEFT_DIRECTED(rd, -__builtin_inf()) __WEFT_DIRECTED(ru, __builtin_inf())

#define __WEFT_AS(From, from, To, to)                                                              \
  __WEFT_DEVICE To __##from##_as_##to(From x) { return __weft_bits<To>(x); }                       \
  __WEFT_DEVICE From __##to##_as_##from(To x) { return __weft_bits<From>(x); }
__WEFT_AS(float, float, int, int) __WEFT_AS(float, float, unsigned, uint)
__WEFT_AS(double, double, long long, longlong)
__WEFT_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
__WEFT_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__WEFT_DEVICE double __hiloint2double(int high, int low) { return __weft_bits<double>(make_int2(low, high)); }

__WEFT_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
__WEFT_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__WEFT_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__WEFT_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__WEFT_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
__WEFT_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
__WEFT_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__WEFT_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__WEFT_DEVICE int __hadd(int x, int y) { return (x & y) + ((x ^ y) >> 1); }
__WEFT_DEVICE int __rhadd(int x, int y) { return (x | y) - ((x ^ y) >> 1); }
__WEFT_DEVICE unsigned __uhadd(unsigned x, unsigned y) { return (x & y) + ((x ^ y) >> 1); }
__WEFT_DEVICE unsigned __urhadd(unsigned x, unsigned y) { return (x | y) - ((x ^ y) >> 1); }
__WEFT_ASM2(int, r, __mul24, "mul24.lo.s32") __WEFT_ASM2(unsigned, r, __umul24, "mul24.lo.u32")
__WEFT_ASM2(int, r, __mulhi, "mul.hi.s32") __WEFT_ASM2(unsigned, r, __umulhi, "mul.hi.u32")
__WEFT_ASM2(long long, l, __mul64hi, "mul.hi.s64") __WEFT_ASM2(unsigned long long, l, __umul64hi, "mul.hi.u64")
__WEFT_ASM3(int, r, __weft_sad, "sad.s32") __WEFT_ASM3(unsigned, r, __usad, "sad.u32")
__WEFT_DEVICE unsigned __sad(int x, int y, unsigned z) { return __weft_sad(x, y, z); }
__WEFT_ASM3(int, r, __dp4a, "dp4a.s32.s32") __WEFT_ASM3(unsigned, r, __dp4a, "dp4a.u32.u32")
__WEFT_DEVICE int __dp4a(char4 x, char4 y, int z) { return __dp4a(__weft_bits<int>(x), __weft_bits<int>(y), z); }
__WEFT_DEVICE unsigned __dp4a(uchar4 x, uchar4 y, unsigned z) { return __dp4a(__weft_bits<unsigned>(x), __weft_bits<unsigned>(y), z); }
__WEFT_ASM3(unsigned, r, __funnelshift_l, "shf.l.wrap.b32") __WEFT_ASM3(unsigned, r, __funnelshift_lc, "shf.l.clamp.b32")
__WEFT_ASM3(unsigned, r, __funnelshift_r, "shf.r.wrap.b32") __WEFT_ASM3(unsigned, r, __funnelshift_rc, "shf.r.clamp.b32")
__WEFT_ASM3(unsigned, r, __weft_permute, "prmt.b32")
__WEFT_DEVICE unsigned __byte_perm(unsigned x, unsigned y, unsigned which) { return __weft_permute(x, y, which & 0x7777); }

// Hints about caches change nothing.
#define __WEFT_LOAD(name) template <class T> __WEFT_DEVICE T __ld##name(const T *from) { return *from; }
#define __WEFT_STORE(name) template <class T> __WEFT_DEVICE void __st##name(T *to, T value) { *to = value; }
__WEFT_LOAD(g) __WEFT_LOAD(ca) __WEFT_LOAD(cs) __WEFT_LOAD(lu) __WEFT_STORE(wb) __WEFT_STORE(cs) __WEFT_STORE(cg) __WEFT_STORE(wt)

// These two also promise a value from beyond the multiprocessor's own cache.
template <class T> __WEFT_DEVICE T __ldcv(const T *from) {
  typedef unsigned _BitInt(8 * (alignof(T) < 8 ? alignof(T) : 8)) Word;
  struct { Word at[sizeof(T) / sizeof(Word)]; } words;
  asm volatile("" ::: "memory");
  for (unsigned i = 0; i < sizeof(T) / sizeof(Word); i++) words.at[i] = ((const volatile Word *)from)[i];
  return __weft_bits<T>(words);
}
template <class T> __WEFT_DEVICE T __ldcg(const T *from) { return __ldcv(from); }
