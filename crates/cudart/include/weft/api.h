// The runtime API: errors, devices, streams, events and kernels.
#pragma once

#include "library.h"
#include "transfers.h"

#define __WEFT_NAME(name, number, text) case name: return #name;
#define __WEFT_TEXT(name, number, text) case name: return text;
__WEFT_BOTH const char *cudaGetErrorName(cudaError_t code) {
  switch (code) { __WEFT_ERRORS(__WEFT_NAME) }
  return "unrecognized error code";
}
__WEFT_BOTH const char *cudaGetErrorString(cudaError_t code) {
  switch (code) { __WEFT_ERRORS(__WEFT_TEXT) }
  return "unrecognized error code";
}
__WEFT_API cudaPeekAtLastError() { return *__weft().last_error(); }
__WEFT_API cudaGetLastError() {
  const cudaError_t last = cudaPeekAtLastError();
  return __weft_fail(cudaSuccess), last;
}

__WEFT_API cudaRuntimeGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
__WEFT_API cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }
__WEFT_API cudaGetDeviceCount(int *count) { return __weft().count_devices(count); }
__WEFT_API cudaGetDevice(int *device) { return __weft().current_device(device); }
__WEFT_API cudaSetDevice(int device) { return __weft().select_device(device); }
__WEFT_API cudaDeviceSynchronize() { return __weft().synchronize(); }
__WEFT_API cudaThreadSynchronize() { return __weft().synchronize(); }
__WEFT_API cudaDeviceReset() { return __weft().reset(); }
__WEFT_API cudaThreadExit() { return __weft().reset(); }

__WEFT_API cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  __WEFT_REQUIRE(properties);
  __weft_device own;
  __WEFT_TRY(__weft().describe_device(&own, device));
  cudaDeviceProp &p = *properties = {};
  memcpy(p.name, own.name, sizeof p.name);
  p.totalGlobalMem = own.memory, p.l2CacheSize = own.cache_bytes, p.integrated = own.is_host;
  p.multiProcessorCount = own.multiprocessors, p.clockRate = own.megahertz * 1000;
  p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor = own.shared_bytes;
  p.sharedMemPerBlock = own.shared_bytes < 49152 ? own.shared_bytes : 49152;
  p.major = 7, p.warpSize = 32, p.memPitch = INT_MAX, p.textureAlignment = 256;
  p.totalConstMem = p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.maxThreadsPerBlock = p.maxThreadsPerMultiProcessor = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64, p.maxGridSize[0] = INT_MAX, p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.canMapHostMemory = p.concurrentKernels = p.deviceOverlap = p.asyncEngineCount = 1;
  p.unifiedAddressing = p.managedMemory = p.concurrentManagedAccess = p.memoryPoolsSupported = 1;
  p.pageableMemoryAccess = p.hostNativeAtomicSupported = own.is_host, p.maxBlocksPerMultiProcessor = 1024;
  p.maxTexture1D = p.maxTexture1DLinear = p.maxTexture2D[0] = p.maxTexture2D[1] = 1 << 24;
  p.maxTexture3D[0] = p.maxTexture3D[1] = p.maxTexture3D[2] = 1 << 24;
  p.texturePitchAlignment = p.surfaceAlignment = 256;
  return cudaSuccess;
}

#define __WEFT_ANSWER(name, number, property) case name: return *value = (int)property, cudaSuccess;
__WEFT_API cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  __WEFT_REQUIRE(value);
  cudaDeviceProp p;
  __WEFT_TRY(cudaGetDeviceProperties(&p, device));
  switch (attribute) { __WEFT_ATTRIBUTES(__WEFT_ANSWER) }
  return __weft_fail(cudaErrorInvalidValue);
}

__WEFT_API __weft_describe_current(__weft_device *own) {
  int device;
  __WEFT_TRY(cudaGetDevice(&device));
  return __weft().describe_device(own, device);
}

__WEFT_API cudaMemGetInfo(size_t *free_bytes, size_t *total) {
  __weft_device own;
  __WEFT_TRY(__weft_describe_current(&own));
  return *free_bytes = own.free_memory, *total = own.memory, cudaSuccess;
}

// Only the heap's size can be chosen. A request for a stack or for room to print is accepted.
__WEFT_API cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return limit == cudaLimitMallocHeapSize ? __weft().limit_heap(value) : cudaSuccess;
}
__WEFT_API cudaDeviceGetLimit(size_t *value, cudaLimit limit) {
  return limit == cudaLimitMallocHeapSize ? __weft().heap_limit(value) : __weft_fail(cudaErrorUnsupportedLimit);
}

// A kernel reaches only the memory of its own device.
__WEFT_API cudaDeviceCanAccessPeer(int *can, int, int) { return *can = 0, cudaSuccess; }
__WEFT_API cudaDeviceEnablePeerAccess(int, unsigned) { return __weft_fail(cudaErrorPeerAccessUnsupported); }
__WEFT_API cudaDeviceDisablePeerAccess(int) { return __weft_fail(cudaErrorPeerAccessNotEnabled); }

__WEFT_API cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  __WEFT_REQUIRE(flags <= cudaStreamNonBlocking);
  return __weft().create_stream(stream, flags == cudaStreamDefault);
}
__WEFT_API cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }
__WEFT_API cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int) { return cudaStreamCreateWithFlags(stream, flags); }
__WEFT_API cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return cudaSuccess;
}
__WEFT_API cudaStreamDestroy(cudaStream_t stream) { return __weft().destroy_stream(stream); }
__WEFT_API cudaStreamQuery(cudaStream_t stream) { return __weft().wait_stream(stream, false); }
__WEFT_API cudaStreamSynchronize(cudaStream_t stream) { return __weft().wait_stream(stream, true); }
__WEFT_API cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned = 0) { return __weft().follow_event(stream, event); }
__WEFT_API cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) { return __weft().call_host(stream, function, data); }
__WEFT_API cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data, unsigned flags) {
  __WEFT_REQUIRE(function && flags == 0);
  __WEFT_TRY(__weft_refuse_capture(stream));
  struct Call {
    cudaStream_t stream;
    cudaStreamCallback_t function;
    void *data;
    static void run(void *own) {
      Call *call = (Call *)own;
      call->function(call->stream, cudaSuccess, call->data);
      delete call;
    }
  } *call = new Call{stream, function, data};
  const cudaError_t code = cudaLaunchHostFunc(stream, Call::run, call);
  if (code) delete call;
  return code;
}

__WEFT_API cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  __WEFT_REQUIRE(flags <= (cudaEventBlockingSync | cudaEventDisableTiming));
  return __weft().create_event(event, !(flags & cudaEventDisableTiming));
}
__WEFT_API cudaEventCreate(cudaEvent_t *event, unsigned flags = cudaEventDefault) { return cudaEventCreateWithFlags(event, flags); }
__WEFT_API cudaEventDestroy(cudaEvent_t event) { return __weft().destroy_event(event); }
__WEFT_API cudaEventRecord(cudaEvent_t event, cudaStream_t stream = 0) { return __weft().record_event(event, stream); }
__WEFT_API cudaEventQuery(cudaEvent_t event) { return __weft().wait_event(event, false); }
__WEFT_API cudaEventSynchronize(cudaEvent_t event) { return __weft().wait_event(event, true); }
__WEFT_API cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) { return __weft().elapsed(milliseconds, start, end); }

// clang calls this by its C name for `<<<...>>>`.
extern "C" inline __attribute__((used, visibility("hidden"))) cudaError_t
cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes = 0, cudaStream_t stream = 0) {
  __WEFT_CALL
  return __weft().launch_kernel(kernel, {grid, block, shared_bytes, stream}, arguments);
}
template <class... Params>
__WEFT_API cudaLaunchKernel(void (*kernel)(Params...), dim3 grid, dim3 block, void **arguments, size_t shared_bytes = 0, cudaStream_t stream = 0) {
  return cudaLaunchKernel((const void *)kernel, grid, block, arguments, shared_bytes, stream);
}

template <class Kernel> __WEFT_API cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel *kernel) {
  __weft_device own;
  __WEFT_TRY(__weft_describe_current(&own));
  __WEFT_TRY(__weft().describe_kernel(attributes, (const void *)kernel));
  attributes->numRegs = attributes->constSizeBytes = 0, attributes->ptxVersion = attributes->binaryVersion = 70;
  return attributes->maxDynamicSharedSizeBytes = own.shared_bytes - attributes->sharedSizeBytes, cudaSuccess;
}

// These count on 1,024 threads for each multiprocessor, and on no limit but shared memory.
template <class Kernel>
__WEFT_API cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel *kernel, int threads, size_t shared_bytes) {
  __WEFT_REQUIRE(blocks && threads > 0);
  cudaFuncAttributes attributes;
  __weft_device own;
  __WEFT_TRY(cudaFuncGetAttributes(&attributes, kernel));
  __WEFT_TRY(__weft_describe_current(&own));
  const size_t each = attributes.sharedSizeBytes + shared_bytes, most = 1024 / threads;
  return *blocks = (int)(each * most > own.shared_bytes ? own.shared_bytes / each : most), cudaSuccess;
}
template <class Kernel>
__WEFT_API cudaOccupancyMaxPotentialBlockSize(int *blocks, int *threads, Kernel *kernel, size_t = 0, int limit = 0) {
  cudaFuncAttributes attributes;
  __weft_device own;
  __WEFT_TRY(cudaFuncGetAttributes(&attributes, kernel));
  __WEFT_TRY(__weft_describe_current(&own));
  *threads = limit > 0 && limit < attributes.maxThreadsPerBlock ? limit : attributes.maxThreadsPerBlock;
  return *blocks = own.multiprocessors * (1024 / *threads), cudaSuccess;
}

// Hints, which change nothing: a kernel may always have all the shared memory.
template <class Kernel> __WEFT_API cudaFuncSetAttribute(Kernel *, cudaFuncAttribute, int) { return cudaSuccess; }
template <class Kernel> __WEFT_API cudaFuncSetCacheConfig(Kernel *, cudaFuncCache) { return cudaSuccess; }
__WEFT_API cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
__WEFT_API cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
__WEFT_API cudaMemAdvise(const void *, size_t, cudaMemoryAdvise, int) { return cudaSuccess; }
__WEFT_API cudaMemAdvise(const void *, size_t, cudaMemoryAdvise, cudaMemLocation) { return cudaSuccess; }
__WEFT_API cudaMemPrefetchAsync(const void *, size_t, int, cudaStream_t = 0) { return cudaSuccess; }
__WEFT_API cudaMemPrefetchAsync(const void *, size_t, cudaMemLocation, unsigned, cudaStream_t = 0) { return cudaSuccess; }
__WEFT_API cudaStreamAttachMemAsync(cudaStream_t, void *, size_t = 0, unsigned = cudaMemAttachSingle) { return cudaSuccess; }
__WEFT_API cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
template <class Kernel> __WEFT_API cudaFuncSetSharedMemConfig(Kernel *, cudaSharedMemConfig) { return cudaSuccess; }
__WEFT_API cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int) { return *pool = nullptr, cudaSuccess; }
__WEFT_API cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void *) { return cudaSuccess; }
__WEFT_API cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return cudaSuccess; }
__WEFT_API cudaProfilerStart() { return cudaSuccess; }
__WEFT_API cudaProfilerStop() { return cudaSuccess; }
