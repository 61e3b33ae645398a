// The short vectors, and dim3.
#pragma once

// The type of a vector's components. A scalar is its own, and has no `whole`.
template <class T> struct __weft_parts { typedef T lane; };
#define __WEFT_PARTS(V, T) template <> struct __weft_parts<V> { typedef V whole; typedef T lane; };

#define __WEFT_VECTORS(name, T)                                                                    \
  struct name##1 { T x; };                                                                         \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                             \
  struct name##3 { T x, y, z; };                                                                   \
  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                  \
  __WEFT_PARTS(name##1, T) __WEFT_PARTS(name##2, T) __WEFT_PARTS(name##3, T) __WEFT_PARTS(name##4, T) \
  __WEFT_BOTH name##1 make_##name##1(T x) { return {x}; }                                          \
  __WEFT_BOTH name##2 make_##name##2(T x, T y) { return {x, y}; }                                  \
  __WEFT_BOTH name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                          \
  __WEFT_BOTH name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

#define __WEFT_EACH_VECTOR(X)                                                                      \
  X(char, signed char) X(uchar, unsigned char) X(short, short) X(ushort, unsigned short)           \
  X(int, int) X(uint, unsigned) X(long, long) X(ulong, unsigned long) X(longlong, long long)       \
  X(ulonglong, unsigned long long) X(float, float) X(double, double)

__WEFT_EACH_VECTOR(__WEFT_VECTORS)

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  __host__ __device__ constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __host__ __device__ constexpr operator uint3() const { return uint3{x, y, z}; }
};
