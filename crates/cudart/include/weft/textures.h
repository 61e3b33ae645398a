// Textures and surfaces in kernels. They are ordinary loads and stores, on a GPU too.
#pragma once

// Brings an index into the texture, or makes it negative for the border.
__WEFT_DEVICE int __weft_wrap(int index, int size, cudaTextureAddressMode mode) {
  if ((unsigned)index < (unsigned)size) return index;
  if (mode == cudaAddressModeClamp) return index < 0 ? 0 : size - 1;
  if (mode == cudaAddressModeBorder) return -1;
  const int distance = index < 0 ? ~index : index, rest = distance % size;
  const bool backwards = mode == cudaAddressModeWrap ? index < 0 : distance / size % 2;
  return backwards ? size - 1 - rest : rest;
}

template <class T> __WEFT_DEVICE T __weft_channel(const __weft_texture &texture, const char *element, int channel) {
  if (channel >= texture.channels) return 0;
  if (texture.channel_bytes == sizeof(T)) return ((const T *)element)[channel];
  const bool is_byte = texture.channel_bytes == 1, is_signed = texture.kind == cudaChannelFormatKindSigned;
  const unsigned short bits = is_byte ? (unsigned char)element[channel] : ((const unsigned short *)element)[channel];
  const int whole = !is_signed ? bits : is_byte ? (signed char)bits : (short)bits;
  if (texture.kind == cudaChannelFormatKindFloat) {
    float real;
    asm("cvt.f32.f16 %0, %1;" : "=f"(real) : "h"(bits));
    return real;
  }
  if (texture.mode.readMode == cudaReadModeElementType) return whole;
  return fmaxf(-1, whole / float((is_byte ? 0xff : 0xffff) >> is_signed));
}

// The element at an address, or the border's colour for none.
template <class V> __WEFT_DEVICE V __weft_texel(const __weft_texture &texture, const char *element) {
  typedef typename __weft_parts<V>::lane T;
  V value;
  for (unsigned i = 0; i < sizeof(V) / sizeof(T); i++)
    ((T *)&value)[i] = element ? __weft_channel<T>(texture, element, i) : (T)texture.mode.borderColor[i];
  return value;
}

// `Axes` is the number of coordinates.
template <class V, int Axes> __WEFT_DEVICE V __weft_sample(cudaTextureObject_t object, float3 point, int layer = 0) {
  typedef typename __weft_parts<V>::lane T;
  const __weft_texture &texture = *(const __weft_texture *)object;
  const bool blends = __is_same(T, float) && texture.mode.filterMode == cudaFilterModeLinear;
  const float place[] = {point.x, point.y, point.z};
  int first[Axes];
  float beyond[Axes];
  for (int axis = 0; axis < Axes; axis++) {
    const float x = place[axis] * (texture.mode.normalizedCoords ? texture.sizes[axis] : 1) - (blends ? 0.5f : 0);
    first[axis] = fminf(fmaxf(floorf(x), -1e9f), 1e9f);
    // As in NVIDIA's hardware, a weight has eight bits after the point.
    beyond[axis] = rintf((x - floorf(x)) * 256) / 256;
  }
  const char *start = texture.data + (layer > 0 ? min(layer, texture.sizes[2] - 1) * texture.steps[2] : 0);
  V sum{};
#pragma nounroll
  for (int corner = 0; corner < 1 << Axes; corner++) {
    size_t offset = 0;
    float weight = 1;
    bool inside = true;
    for (int axis = 0; axis < Axes; axis++) {
      const int far = corner >> axis & 1, index = __weft_wrap(first[axis] + far, texture.sizes[axis], texture.mode.addressMode[axis]);
      offset += index * texture.steps[axis], inside &= index >= 0, weight *= far ? beyond[axis] : 1 - beyond[axis];
    }
    const V value = __weft_texel<V>(texture, inside ? start + offset : nullptr);
    if (!blends) return value;
    for (unsigned i = 0; i < sizeof(V) / sizeof(T); i++) ((T *)&sum)[i] += weight * ((const T *)&value)[i];
  }
  return sum;
}

template <class V> __WEFT_DEVICE V tex1Dfetch(cudaTextureObject_t object, int x) {
  const __weft_texture &texture = *(const __weft_texture *)object;
  return (unsigned)x < (unsigned)texture.sizes[0] ? __weft_texel<V>(texture, texture.data + x * texture.steps[0]) : V{};
}
template <class V> __WEFT_DEVICE V tex1D(cudaTextureObject_t object, float x) { return __weft_sample<V, 1>(object, {x, 0, 0}); }
template <class V> __WEFT_DEVICE V tex2D(cudaTextureObject_t object, float x, float y) { return __weft_sample<V, 2>(object, {x, y, 0}); }
template <class V> __WEFT_DEVICE V tex3D(cudaTextureObject_t object, float x, float y, float z) { return __weft_sample<V, 3>(object, {x, y, z}); }
template <class V> __WEFT_DEVICE V tex1DLayered(cudaTextureObject_t object, float x, int layer) { return __weft_sample<V, 1>(object, {x, 0, 0}, layer); }
template <class V> __WEFT_DEVICE V tex2DLayered(cudaTextureObject_t object, float x, float y, int layer) {
  return __weft_sample<V, 2>(object, {x, y, 0}, layer);
}

// The form that leaves its result in a variable.
#define __WEFT_INTO(name)                                                                          \
  template <class V, class... Place> __WEFT_DEVICE void name(V *value, cudaTextureObject_t object, Place... place) { \
    *value = name<V>(object, place...);                                                            \
  }
__WEFT_INTO(tex1Dfetch) __WEFT_INTO(tex1D) __WEFT_INTO(tex2D) __WEFT_INTO(tex3D)

// A surface's first coordinate counts bytes. The result is null for a place that is to be ignored.
template <class V> __WEFT_DEVICE V *__weft_surface(cudaSurfaceObject_t object, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
  const __weft_texture &surface = *(const __weft_texture *)object;
  const int last_x = surface.sizes[0] * surface.steps[0] - sizeof(V);
  const int3 at = {min(max(x, 0), last_x), min(max(y, 0), surface.sizes[1] - 1), min(max(z, 0), surface.sizes[2] - 1)};
  const bool is_outside = at.x != x || at.y != y || at.z != z;
  if (is_outside && mode == cudaBoundaryModeTrap) __trap();
  if (is_outside && mode == cudaBoundaryModeZero) return nullptr;
  return (V *)(surface.data + at.x + at.y * surface.steps[1] + at.z * surface.steps[2]);
}
#define __WEFT_SURFACE(name, y, z, ...)                                                            \
  template <class V> __WEFT_DEVICE V name##read(cudaSurfaceObject_t object, __VA_ARGS__, cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) { \
    const V *place = __weft_surface<V>(object, x, y, z, mode);                                     \
    return place ? *place : V{};                                                                   \
  }                                                                                                \
  template <class V> __WEFT_DEVICE void name##write(V value, cudaSurfaceObject_t object, __VA_ARGS__, cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) { \
    if (V *place = __weft_surface<V>(object, x, y, z, mode)) *place = value;                       \
  }                                                                                                \
  __WEFT_INTO(name##read)
__WEFT_SURFACE(surf1D, 0, 0, int x)
__WEFT_SURFACE(surf2D, y, 0, int x, int y)
__WEFT_SURFACE(surf3D, y, z, int x, int y, int z)
