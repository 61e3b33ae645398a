// The runtime API: allocations, copies and fills.
#pragma once

#include "library.h"

template <class T> __WEFT_API cudaMalloc(T **address, size_t size) { return __weft().allocate((void **)address, size, cudaMemoryTypeDevice); }
template <class T> __WEFT_API cudaMallocAsync(T **address, size_t size, cudaStream_t) { return cudaMalloc(address, size); }
template <class T> __WEFT_API cudaMallocHost(T **address, size_t size, unsigned = 0) { return __weft().allocate((void **)address, size, cudaMemoryTypeHost); }
template <class T> __WEFT_API cudaHostAlloc(T **address, size_t size, unsigned) { return cudaMallocHost(address, size); }
template <class T> __WEFT_API cudaMallocManaged(T **address, size_t size, unsigned = cudaMemAttachGlobal) {
  return __weft().allocate((void **)address, size, cudaMemoryTypeManaged);
}
template <class T> __WEFT_API cudaMallocPitch(T **address, size_t *pitch, size_t width, size_t height) {
  __WEFT_REQUIRE(pitch && width <= INT_MAX && height <= UINT_MAX);
  return cudaMalloc(address, (*pitch = (width + 255) / 256 * 256) * height);
}
__WEFT_API cudaMalloc3D(cudaPitchedPtr *made, cudaExtent extent) {
  __WEFT_REQUIRE(made && extent.height <= UINT_MAX && extent.depth <= UINT_MAX);
  made->xsize = extent.width, made->ysize = extent.height;
  return cudaMallocPitch(&made->ptr, &made->pitch, extent.width, extent.height * extent.depth);
}
__WEFT_API cudaFree(void *address) { return __weft().release(address, false); }
__WEFT_API cudaFreeAsync(void *address, cudaStream_t stream) {
  __WEFT_TRY(__weft_refuse_capture(stream));
  return cudaFree(address);
}
__WEFT_API cudaFreeHost(void *address) { return __weft().release(address, true); }
__WEFT_API cudaHostRegister(void *address, size_t size, unsigned) { return __weft().register_host(address, size); }
__WEFT_API cudaHostUnregister(void *address) { return __weft().unregister_host(address); }

__WEFT_API cudaPointerGetAttributes(cudaPointerAttributes *found, const void *address) {
  __WEFT_REQUIRE(found);
  __WEFT_TRY(__weft().locate(&found->type, &found->device, address));
  found->devicePointer = found->type == cudaMemoryTypeUnregistered ? nullptr : (void *)address;
  found->hostPointer = found->type == cudaMemoryTypeDevice ? nullptr : (void *)address;
  return cudaSuccess;
}
template <class T> __WEFT_API cudaHostGetDevicePointer(T **address, void *host, unsigned) {
  cudaPointerAttributes found;
  __WEFT_TRY(cudaPointerGetAttributes(&found, host));
  __WEFT_REQUIRE(address && found.devicePointer);
  return *address = (T *)found.devicePointer, cudaSuccess;
}

static inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
static inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
static inline cudaPitchedPtr make_cudaPitchedPtr(void *address, size_t pitch, size_t width, size_t height) { return {address, pitch, width, height}; }

static inline __weft_corner __weft_at(cudaPitchedPtr box, cudaPos at = {}) {
  return {(char *)box.ptr + (at.z * box.ysize + at.y) * box.pitch + at.x, box.pitch, box.pitch * box.ysize};
}

// The address of some bytes of a variable.
__WEFT_API __weft_within(char **address, const void *shadow, size_t offset, size_t count) {
  size_t size;
  __WEFT_TRY(__weft().variable((void **)address, &size, shadow));
  __WEFT_REQUIRE(offset <= size && count <= size - offset);
  return *address += offset, cudaSuccess;
}

// A variable is named by itself, or by its address as a `const void *`.
struct __weft_symbol {
  const void *shadow;
  template <class T> __weft_symbol(T &variable) : shadow((const void *)__builtin_addressof(variable)) {}
  __weft_symbol(const void *address) : shadow(address) {}
};

__WEFT_API cudaGetSymbolAddress(void **address, __weft_symbol symbol) { return __weft_within((char **)address, symbol.shadow, 0, 0); }
__WEFT_API cudaGetSymbolSize(size_t *size, __weft_symbol symbol) {
  void *address;
  return __weft().variable(&address, size, symbol.shadow);
}

// Each transfer has a form that takes a stream, last, and one that waits.
__WEFT_API cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                             cudaMemcpyKind kind, cudaStream_t stream = 0, bool __waits = false) {
  return __weft().copy({to, to_pitch, to_pitch * height}, {from, from_pitch, from_pitch * height}, {width, height, 1}, kind, stream, __waits);
}
__WEFT_API cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, 0, true);
}

__WEFT_API cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind, cudaStream_t stream = 0, bool __waits = false) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream, __waits);
}
__WEFT_API cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind) { return cudaMemcpyAsync(to, from, size, kind, 0, true); }

__WEFT_API cudaMemcpyPeerAsync(void *to, int, const void *from, int, size_t size, cudaStream_t stream = 0) {
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}
__WEFT_API cudaMemcpyPeer(void *to, int, const void *from, int, size_t size) { return cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice); }

__WEFT_API cudaMemcpyToSymbolAsync(__weft_symbol to, const void *from, size_t size, size_t offset = 0,
                                   cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0, bool __waits = false) {
  char *address;
  __WEFT_TRY(__weft_within(&address, to.shadow, offset, size));
  return cudaMemcpyAsync(address, from, size, kind, stream, __waits);
}
__WEFT_API cudaMemcpyToSymbol(__weft_symbol to, const void *from, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpyToSymbolAsync(to.shadow, from, size, offset, kind, 0, true);
}

__WEFT_API cudaMemcpyFromSymbolAsync(void *to, __weft_symbol from, size_t size, size_t offset = 0,
                                     cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0, bool __waits = false) {
  char *address;
  __WEFT_TRY(__weft_within(&address, from.shadow, offset, size));
  return cudaMemcpyAsync(to, address, size, kind, stream, __waits);
}
__WEFT_API cudaMemcpyFromSymbol(void *to, __weft_symbol from, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpyFromSymbolAsync(to, from.shadow, size, offset, kind, 0, true);
}

__WEFT_API cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream = 0, bool __waits = false) {
  return __weft().fill(__weft_at(to), (unsigned char)value, extent, stream, __waits);
}
__WEFT_API cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) { return cudaMemset3DAsync(to, value, extent, 0, true); }

__WEFT_API cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream = 0, bool __waits = false) {
  return cudaMemset3DAsync({to, pitch, width, height}, value, {width, height, 1}, stream, __waits);
}
__WEFT_API cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) { return cudaMemset2DAsync(to, pitch, value, width, height, 0, true); }

__WEFT_API cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream = 0) { return cudaMemset2DAsync(to, size, value, size, 1, stream); }
__WEFT_API cudaMemset(void *to, int value, size_t size) { return cudaMemset2D(to, size, value, size, 1); }
