// The runtime API: arrays, and the objects through which kernels read them as textures and surfaces.
//
// An array is pitched memory. An object is the device's address of a `__weft_texture`.
#pragma once

#include "transfers.h"

enum cudaChannelFormatKind { cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned, cudaChannelFormatKindFloat };
enum cudaResourceType { cudaResourceTypeArray, cudaResourceTypeLinear = 2, cudaResourceTypePitch2D };
enum cudaTextureAddressMode { cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder };
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

#define cudaArrayDefault 0
#define cudaArrayLayered 1
#define cudaArraySurfaceLoadStore 2

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
typedef const cudaArray *cudaArray_const_t;

struct cudaChannelFormatDesc { int x, y, z, w; cudaChannelFormatKind f; };
struct cudaArray { cudaPitchedPtr memory; cudaExtent extent; cudaChannelFormatDesc format; };
struct cudaResourceDesc {
  cudaResourceType resType;
  union {
    struct { cudaArray_t array; } array;
    struct { void *devPtr; cudaChannelFormatDesc desc; size_t sizeInBytes; } linear;
    struct { void *devPtr; cudaChannelFormatDesc desc; size_t width, height, pitchInBytes; } pitch2D;
  } res;
};
struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3];
  cudaTextureFilterMode filterMode;
  cudaTextureReadMode readMode;
  float borderColor[4];
  int normalizedCoords;
};
struct cudaResourceViewDesc;

struct __weft_texture {
  char *data;
  size_t steps[3];
  int sizes[3], channels, channel_bytes;
  cudaChannelFormatKind kind;
  cudaTextureDesc mode;
};

static inline cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) { return {x, y, z, w, kind}; }
template <class V> static inline cudaChannelFormatDesc cudaCreateChannelDesc() {
  typedef typename __weft_parts<V>::lane T;
  const int bits = 8 * sizeof(T), count = sizeof(V) / sizeof(T);
  const cudaChannelFormatKind whole = T(-1) < T(0) ? cudaChannelFormatKindSigned : cudaChannelFormatKindUnsigned;
  return {bits, bits * (count > 1), bits * (count > 2), bits * (count > 3), T(0.5) == T(0) ? whole : cudaChannelFormatKindFloat};
}
static inline cudaChannelFormatDesc cudaCreateChannelDescHalf() { return {16, 0, 0, 0, cudaChannelFormatKindFloat}; }

// The size of an element, or zero if there is no such format.
static inline size_t __weft_element(cudaChannelFormatDesc format) {
  const int bits = format.x, last = format.w ? bits : 0;
  const bool sized = bits == 32 || bits == 16 || (bits == 8 && format.f != cudaChannelFormatKindFloat);
  const bool alike = format.z == last && format.w == last && (format.y == bits || format.y == last);
  return sized && alike && (unsigned)format.f <= cudaChannelFormatKindFloat ? (bits + format.y + 2 * last) / 8 : 0;
}

__WEFT_API cudaMalloc3DArray(cudaArray_t *array, const cudaChannelFormatDesc *format, cudaExtent extent, unsigned = 0) {
  __WEFT_REQUIRE(array && format && extent.width - 1 < INT_MAX);
  if (!__weft_element(*format)) return __weft_fail(cudaErrorInvalidChannelDescriptor);
  cudaArray made = {{}, {extent.width, extent.height + !extent.height, extent.depth + !extent.depth}, *format};
  __WEFT_TRY(cudaMalloc3D(&made.memory, {extent.width * __weft_element(*format), made.extent.height, made.extent.depth}));
  return *array = new cudaArray(made), cudaSuccess;
}
__WEFT_API cudaMallocArray(cudaArray_t *array, const cudaChannelFormatDesc *format, size_t width, size_t height = 0, unsigned flags = 0) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}
__WEFT_API cudaFreeArray(cudaArray_t array) {
  const cudaError_t code = cudaFree(array ? array->memory.ptr : nullptr);
  return delete array, code;
}
__WEFT_API cudaGetChannelDesc(cudaChannelFormatDesc *format, cudaArray_const_t array) {
  __WEFT_REQUIRE(format && array);
  return *format = array->format, cudaSuccess;
}

// Where an array takes part, widths and its own positions count elements.
__WEFT_API cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream = 0, bool __waits = false) {
  __WEFT_REQUIRE(copy);
  const cudaArray *array = copy->dstArray ? copy->dstArray : copy->srcArray;
  const size_t element = array ? __weft_element(array->format) : 1;
  const auto side = [=](const cudaArray *own, cudaPitchedPtr box, cudaPos at) {
    return own ? __weft_at(own->memory, {at.x * element, at.y, at.z}) : __weft_at(box, at);
  };
  return __weft().copy(side(copy->dstArray, copy->dstPtr, copy->dstPos), side(copy->srcArray, copy->srcPtr, copy->srcPos),
                       {copy->extent.width * element, copy->extent.height, copy->extent.depth}, copy->kind, stream, __waits);
}
__WEFT_API cudaMemcpy3D(const cudaMemcpy3DParms *copy) { return cudaMemcpy3DAsync(copy, 0, true); }

// Here they count bytes.
static inline char *__weft_in(cudaArray_const_t array, size_t x, size_t y) { return (char *)__weft_at(array->memory, {x, y, 0}).address; }
__WEFT_API cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height,
                                    cudaMemcpyKind kind, cudaStream_t stream = 0, bool __waits = false) {
  __WEFT_REQUIRE(to && x + width <= to->memory.xsize);
  return cudaMemcpy2DAsync(__weft_in(to, x, y), to->memory.pitch, from, pitch, width, height, kind, stream, __waits);
}
__WEFT_API cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DToArrayAsync(to, x, y, from, pitch, width, height, kind, 0, true);
}
__WEFT_API cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height,
                                      cudaMemcpyKind kind, cudaStream_t stream = 0, bool __waits = false) {
  __WEFT_REQUIRE(from && x + width <= from->memory.xsize);
  return cudaMemcpy2DAsync(to, pitch, __weft_in(from, x, y), from->memory.pitch, width, height, kind, stream, __waits);
}
__WEFT_API cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DFromArrayAsync(to, pitch, from, x, y, width, height, kind, 0, true);
}

// A run of bytes goes on in the next row. `copy` takes a column, a row, a count of the bytes before, and a box.
template <class Copy> __WEFT_API __weft_by_rows(cudaArray_const_t array, size_t x, size_t y, size_t size, Copy copy) {
  __WEFT_REQUIRE(array && x < array->memory.xsize);
  for (size_t done = 0, row = array->memory.xsize; done < size; x = 0) {
    const size_t width = size - done < row - x ? size - done : row - x, height = width == row ? (size - done) / row : 1;
    __WEFT_TRY(copy(x, y, done, width, height));
    done += width * height, y += height;
  }
  return cudaSuccess;
}
__WEFT_API cudaMemcpyToArray(cudaArray_t to, size_t left, size_t top, const void *from, size_t size, cudaMemcpyKind kind) {
  return __weft_by_rows(to, left, top, size, [=](size_t x, size_t y, size_t done, size_t width, size_t height) {
    return cudaMemcpy2DToArray(to, x, y, (const char *)from + done, width, width, height, kind);
  });
}
__WEFT_API cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t left, size_t top, size_t size, cudaMemcpyKind kind) {
  return __weft_by_rows(from, left, top, size, [=](size_t x, size_t y, size_t done, size_t width, size_t height) {
    return cudaMemcpy2DFromArray((char *)to + done, width, from, x, y, width, height, kind);
  });
}

__WEFT_API cudaCreateTextureObject(cudaTextureObject_t *object, const cudaResourceDesc *resource, const cudaTextureDesc *mode,
                                   const cudaResourceViewDesc *view) {
  __WEFT_REQUIRE(object && resource && mode && !view);
  cudaArray source;
  if (resource->resType == cudaResourceTypeLinear) {
    const auto &run = resource->res.linear;
    source = {{run.devPtr, 0, 0, 1}, {run.sizeInBytes / (__weft_element(run.desc) ?: 1), 1, 1}, run.desc};
  } else if (resource->resType == cudaResourceTypePitch2D) {
    const auto &rows = resource->res.pitch2D;
    source = {{rows.devPtr, rows.pitchInBytes, 0, rows.height}, {rows.width, rows.height, 1}, rows.desc};
  } else {
    __WEFT_REQUIRE(resource->resType == cudaResourceTypeArray && resource->res.array.array);
    source = *resource->res.array.array;
  }
  const size_t element = __weft_element(source.format), pitch = source.memory.pitch;
  if (!element) return __weft_fail(cudaErrorInvalidChannelDescriptor);
  const cudaExtent size = source.extent;
  __WEFT_REQUIRE(source.memory.ptr && size.width - 1 < INT_MAX && size.height - 1 < INT_MAX && size.depth - 1 < INT_MAX);
  __weft_texture texture = {(char *)source.memory.ptr, {element, pitch, pitch * source.memory.ysize},
                            {(int)size.width, (int)size.height, (int)size.depth},
                            (int)element * 8 / source.format.x, source.format.x / 8, source.format.f, *mode}, *copy;
  for (cudaTextureAddressMode &edge : texture.mode.addressMode)
    if (!mode->normalizedCoords && edge != cudaAddressModeBorder) edge = cudaAddressModeClamp;
  __WEFT_TRY(cudaMalloc(&copy, sizeof texture));
  *object = (cudaTextureObject_t)copy;
  return cudaMemcpy(copy, &texture, sizeof texture, cudaMemcpyHostToDevice);
}
__WEFT_API cudaCreateSurfaceObject(cudaSurfaceObject_t *object, const cudaResourceDesc *resource) {
  const cudaTextureDesc plain = {};
  return cudaCreateTextureObject(object, resource, &plain, nullptr);
}
__WEFT_API cudaDestroyTextureObject(cudaTextureObject_t object) { return cudaFree((void *)object); }
__WEFT_API cudaDestroySurfaceObject(cudaSurfaceObject_t object) { return cudaFree((void *)object); }
