// HIP, as other names for CUDA. A wavefront is a warp of 32.
#pragma once

#include "../cuda_runtime.h"

#include <assert.h>
#include <stdint.h>

// Made by `weft cc`: every `cudaName` of Weft's headers as `hipName`.
#include <hip/names.h>

#ifdef __CUDA__
#define __HIPCC__ 1
#endif
#ifdef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#endif

#define hipDeviceAttributeMemoryBusWidth cudaDevAttrGlobalMemoryBusWidth
#define hipDeviceAttributeMultiprocessorCount cudaDevAttrMultiProcessorCount
#define hipDeviceAttribute_t cudaDeviceAttr
#define hipDeviceProp_t cudaDeviceProp
#define hipErrorInvalidHandle cudaErrorInvalidResourceHandle
#define hipErrorOutOfMemory cudaErrorMemoryAllocation
#define hipFuncCache_t cudaFuncCache
#define hipHostFree cudaFreeHost
#define hipHostMalloc cudaMallocHost
#define hipHostMallocDefault cudaHostAllocDefault
#define hipHostMallocMapped cudaHostAllocMapped
#define hipHostMallocPortable cudaHostAllocPortable
#define hipHostMallocWriteCombined cudaHostAllocWriteCombined
#define hipPointerAttribute_t cudaPointerAttributes
#define make_hipExtent make_cudaExtent
#define make_hipPitchedPtr make_cudaPitchedPtr
#define make_hipPos make_cudaPos

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(variable) variable
#define __WEFT_LAUNCH(kernel, grid, block, shared_bytes, stream, ...) kernel<<<grid, block, shared_bytes, stream>>>(__VA_ARGS__)
#define hipLaunchKernelGGL(kernel, ...) __WEFT_LAUNCH((kernel), __VA_ARGS__)

// HIP's vectors have arithmetic. As templates, these give way to a program's own.
template <class V> struct __weft_vector {};
#define __WEFT_LANES(V, T, count)                                                                  \
  template <> struct __weft_vector<V> { typedef V whole; typedef T lane; static const int lanes = count; };
#define __WEFT_ALL_LANES(name, T)                                                                  \
  __WEFT_LANES(name##1, T, 1) __WEFT_LANES(name##2, T, 2) __WEFT_LANES(name##3, T, 3) __WEFT_LANES(name##4, T, 4)
__WEFT_EACH_VECTOR(__WEFT_ALL_LANES)

#define __WEFT_LANEWISE(name, First, Second, value)                                                \
  template <class V, class T = typename __weft_vector<V>::lane> __WEFT_BOTH V name(First a, Second b) { \
    V result;                                                                                      \
    for (int i = 0; i < __weft_vector<V>::lanes; i++) (&result.x)[i] = value;                      \
    return result;                                                                                 \
  }
#define __WEFT_VECTOR_OPERATOR(op)                                                                 \
  __WEFT_LANEWISE(operator op, const V &, const V &, (&a.x)[i] op (&b.x)[i])                       \
  __WEFT_LANEWISE(operator op, const V &, typename __weft_vector<V>::lane, (&a.x)[i] op b)         \
  __WEFT_LANEWISE(operator op, typename __weft_vector<V>::lane, const V &, a op (&b.x)[i])         \
  template <class V, class U, class = typename __weft_vector<V>::lane> __WEFT_BOTH V &operator op##=(V &a, const U &b) { \
    return a = a op b;                                                                             \
  }
__WEFT_VECTOR_OPERATOR(+) __WEFT_VECTOR_OPERATOR(-) __WEFT_VECTOR_OPERATOR(*) __WEFT_VECTOR_OPERATOR(/)
__WEFT_VECTOR_OPERATOR(%) __WEFT_VECTOR_OPERATOR(&) __WEFT_VECTOR_OPERATOR(|) __WEFT_VECTOR_OPERATOR(^)
__WEFT_VECTOR_OPERATOR(<<) __WEFT_VECTOR_OPERATOR(>>)
template <class V, class T = typename __weft_vector<V>::lane> __WEFT_BOTH V operator-(const V &a) { return a * T(-1); }
