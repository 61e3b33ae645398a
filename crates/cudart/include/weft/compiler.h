// The functions that clang's own code calls, to register device code, to launch kernels, and for
// complex numbers.
#pragma once

#define __WEFT_HOOK extern "C" inline __attribute__((used, visibility("hidden")))

// The configurations of launches whose arguments are being computed, which may launch others.
struct __weft_pending {
  int count;
  __weft_configuration at[16];
};
inline __weft_pending &__weft_launches() {
  static thread_local __weft_pending pending;
  return pending;
}

__WEFT_HOOK unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = 0) {
  __weft_pending &pending = __weft_launches();
  pending.at[pending.count++ & 15] = {grid, block, shared_bytes, stream};
  return 0;
}

__WEFT_HOOK unsigned __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream) {
  __weft_pending &pending = __weft_launches();
  const __weft_configuration &last = pending.at[--pending.count & 15];
  *grid = last.grid, *block = last.block, *shared_bytes = last.shared_bytes, *stream = last.stream;
  return 0;
}

// The wrapper is two words of 32 bits and then the address of what `weft cc` embedded.
__WEFT_HOOK void *__cudaRegisterFatBinary(const char **wrapper) {
  size_t number = 0;
  __weft().register_module(&number, wrapper[1]);
  return (void *)number;
}

__WEFT_HOOK int __cudaRegisterFunction(void *number, const void *stub, const char *name, const char *, int, void *, void *, void *, void *, void *) {
  return __weft().register_symbol((size_t)number, stub, name, false);
}

__WEFT_HOOK void __cudaRegisterVar(void *number, const void *shadow, const char *name, const char *, int, size_t, int, int) {
  __weft().register_symbol((size_t)number, shadow, name, true);
}

__WEFT_HOOK void __cudaRegisterFatBinaryEnd(void *) {}

// No kernel may still be running when the program's memory goes.
__WEFT_HOOK void __cudaUnregisterFatBinary(void *) { __weft().settle(); }

// A quotient goes by the ratio of the divisor's parts, so that no square overflows.
#define __WEFT_COMPLEX_HOOKS(T, letter)                                                            \
  extern "C" __device__ inline T _Complex __mul##letter##c3(T a, T b, T c, T d) {                  \
    return __builtin_complex(a * c - b * d, a * d + b * c);                                        \
  }                                                                                                \
  extern "C" __device__ inline T _Complex __div##letter##c3(T a, T b, T c, T d) {                  \
    const bool is_flat = fabs(c) >= fabs(d);                                                       \
    const T x = is_flat ? 1 : c / d, y = is_flat ? d / c : 1, scale = c * x + d * y;               \
    return __builtin_complex((a * x + b * y) / scale, (b * x - a * y) / scale);                    \
  }
__WEFT_COMPLEX_HOOKS(float, s) __WEFT_COMPLEX_HOOKS(double, d)

// clang embeds no device code in a file that has nothing to register, as one of functions alone.
#if defined(__CUDACC_RDC__) && !defined(__WEFT_ON_DEVICE)
static __device__ __attribute__((used)) char __weft_anchor;
#endif
