// CUDA's keywords, as clang's attributes.
#pragma once

#include <stddef.h>

#define CUDA_VERSION 12000
#define CUDART_VERSION 12000

#ifdef __CUDA__
#define __CUDACC__ 1
#define __NVCC__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
// The runtime knows a managed variable by this alignment, or a larger one.
#define __managed__ __attribute__((device, aligned(4096)))
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __launch_bounds__(...)
#define __managed__
#endif

// `hip_runtime.h` takes `__CUDA_ARCH__` away.
#ifdef __CUDA_ARCH__
#define __WEFT_ON_DEVICE
#endif

#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDART_CB
#define CUDARTAPI

// Without positions of their own, these are reported at the line that calls them.
#define __WEFT_DEVICE static __device__ __forceinline__ __attribute__((nodebug))
#define __WEFT_BOTH __host__ __WEFT_DEVICE

template <bool, class T = void> struct __weft_if {};
template <class T> struct __weft_if<true, T> { typedef T type; };

// The same bytes as another type.
template <class To, class From> __WEFT_BOTH To __weft_bits(From from) {
  To to{};
  __builtin_memcpy((void *)&to, (const void *)&from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}
