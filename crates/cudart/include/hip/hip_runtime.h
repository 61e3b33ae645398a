// HIP, as other names for CUDA. A wavefront is a warp of 32.
#pragma once

#include "../cuda_runtime.h"

#include <assert.h>
#include <stdint.h>

// Made by `weft cc`: every `cudaName` of Weft's headers as `hipName`.
#include <hip/names.h>

#ifdef __CUDA__
#define __HIPCC__ 1
#undef __NVCC__
#endif
// As with AMD's compiler, code that is shared with CUDA sees no generation of NVIDIA's GPUs.
#ifdef __WEFT_ON_DEVICE
#define __HIP_DEVICE_COMPILE__ 1
#undef __CUDA_ARCH__
#endif

#define hipDeviceAttributeMemoryBusWidth cudaDevAttrGlobalMemoryBusWidth
#define hipDeviceAttributeMultiprocessorCount cudaDevAttrMultiProcessorCount
#define hipDeviceAttributeSharedMemPerBlockOptin cudaDevAttrMaxSharedMemoryPerBlockOptin
#define hipDeviceAttribute_t cudaDeviceAttr
#define hipDeviceProp_t cudaDeviceProp
#define hipErrorInvalidHandle cudaErrorInvalidResourceHandle
#define hipErrorOutOfMemory cudaErrorMemoryAllocation
#define hipFuncCache_t cudaFuncCache
#define hipHostMallocCoherent 0
#define hipHostMallocNonCoherent 0
#define hipHostMallocDefault cudaHostAllocDefault
#define hipHostMallocMapped cudaHostAllocMapped
#define hipHostMallocPortable cudaHostAllocPortable
#define hipHostMallocWriteCombined cudaHostAllocWriteCombined
#define hipLimit_t cudaLimit
#define hipPointerAttribute_t cudaPointerAttributes
#define make_hipExtent make_cudaExtent
#define make_hipPitchedPtr make_cudaPitchedPtr
#define make_hipPos make_cudaPos

#define atomicAddNoRet atomicAdd
#define safeAtomicAdd atomicAdd
#define unsafeAtomicAdd atomicAdd
#define __lane_id __weft_lane

static const bool __weft_has_hip_names = (__weft_is_hip() = true);

typedef void *hipDeviceptr_t;
template <class T> __WEFT_API hipHostMalloc(T **address, size_t size, unsigned = 0) { return cudaMallocHost(address, size); }
__WEFT_API hipHostFree(void *address) { return cudaFreeHost(address); }
__WEFT_API hipInit(unsigned) { return cudaFree(nullptr); }
#define __WEFT_DIRECTED_COPY(way, kind)                                                            \
  __WEFT_API hipMemcpy##way(void *to, const void *from, size_t size) { return cudaMemcpy(to, from, size, kind); } \
  __WEFT_API hipMemcpy##way##Async(void *to, const void *from, size_t size, cudaStream_t stream) { \
    return cudaMemcpyAsync(to, from, size, kind, stream);                                          \
  }
__WEFT_DIRECTED_COPY(HtoD, cudaMemcpyHostToDevice)
__WEFT_DIRECTED_COPY(DtoH, cudaMemcpyDeviceToHost)
__WEFT_DIRECTED_COPY(DtoD, cudaMemcpyDeviceToDevice)
__WEFT_API hipMemcpyWithStream(void *to, const void *from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, size, kind, stream, true);
}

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
#define __WEFT_FOR_VECTORS class V, class = typename __weft_parts<V>::whole, class T = typename __weft_parts<V>::lane
#define __WEFT_LANEWISE(name, First, Second, value)                                                \
  template <__WEFT_FOR_VECTORS> __WEFT_BOTH V name(First a, Second b) {                            \
    V result;                                                                                      \
    for (unsigned i = 0; i < sizeof(V) / sizeof(T); i++) (&result.x)[i] = value;                   \
    return result;                                                                                 \
  }
#define __WEFT_VECTOR_OPERATOR(op)                                                                 \
  __WEFT_LANEWISE(operator op, const V &, const V &, (&a.x)[i] op (&b.x)[i])                       \
  __WEFT_LANEWISE(operator op, const V &, typename __weft_parts<V>::lane, (&a.x)[i] op b)          \
  __WEFT_LANEWISE(operator op, typename __weft_parts<V>::lane, const V &, a op (&b.x)[i])          \
  template <class U, __WEFT_FOR_VECTORS> __WEFT_BOTH V &operator op##=(V &a, const U &b) {         \
    return a = a op b;                                                                             \
  }
__WEFT_VECTOR_OPERATOR(+) __WEFT_VECTOR_OPERATOR(-) __WEFT_VECTOR_OPERATOR(*) __WEFT_VECTOR_OPERATOR(/)
__WEFT_VECTOR_OPERATOR(%) __WEFT_VECTOR_OPERATOR(&) __WEFT_VECTOR_OPERATOR(|) __WEFT_VECTOR_OPERATOR(^)
__WEFT_VECTOR_OPERATOR(<<) __WEFT_VECTOR_OPERATOR(>>)
template <__WEFT_FOR_VECTORS> __WEFT_BOTH V operator-(const V &a) { return a * T(-1); }
template <__WEFT_FOR_VECTORS> __WEFT_BOTH V operator~(const V &a) { return a ^ T(-1); }
template <__WEFT_FOR_VECTORS> __WEFT_BOTH bool operator==(const V &a, const V &b) {
  bool equal = true;
  for (unsigned i = 0; i < sizeof(V) / sizeof(T); i++) equal &= (&a.x)[i] == (&b.x)[i];
  return equal;
}
template <__WEFT_FOR_VECTORS> __WEFT_BOTH bool operator!=(const V &a, const V &b) { return !(a == b); }
