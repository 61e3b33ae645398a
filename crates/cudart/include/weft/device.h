// What a thread knows of its launch, barriers and fences, and the device's part of the C library.
#pragma once

// clang's own: threadIdx, blockIdx, blockDim, gridDim and warpSize.
#include <__clang_cuda_builtin_vars.h>

#define __WEFT_CONVERSIONS(name)                                                                   \
  __device__ inline __cuda_builtin_##name##_t::operator dim3() const { return dim3(x, y, z); }     \
  __device__ inline __cuda_builtin_##name##_t::operator uint3() const { return {x, y, z}; }
__WEFT_CONVERSIONS(threadIdx)
__WEFT_CONVERSIONS(blockIdx)
__WEFT_CONVERSIONS(blockDim)
__WEFT_CONVERSIONS(gridDim)

// `__syncthreads` itself is built into clang.
#define __WEFT_COUNTING_BARRIER(name, instructions)                                                \
  __WEFT_DEVICE int __syncthreads_##name(int holds) {                                              \
    int result;                                                                                    \
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; " instructions "; }"                       \
                 : "=r"(result) : "r"(holds) : "memory");                                          \
    return result;                                                                                 \
  }
__WEFT_COUNTING_BARRIER(count, "bar.red.popc.u32 %0, 0, p")
__WEFT_COUNTING_BARRIER(and, "bar.red.and.pred p, 0, p; selp.s32 %0, 1, 0, p")
__WEFT_COUNTING_BARRIER(or, "bar.red.or.pred p, 0, p; selp.s32 %0, 1, 0, p")

__WEFT_DEVICE void __threadfence_block() { asm volatile("membar.cta;" ::: "memory"); }
__WEFT_DEVICE void __threadfence() { asm volatile("membar.gl;" ::: "memory"); }
__WEFT_DEVICE void __threadfence_system() { asm volatile("membar.sys;" ::: "memory"); }
__WEFT_DEVICE long long clock64() {
  long long cycles;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycles)::"memory");
  return cycles;
}
__WEFT_DEVICE long clock() { return clock64(); }
__WEFT_DEVICE void __nanosleep(unsigned) {}
__attribute__((noreturn)) __WEFT_DEVICE void __trap() { __builtin_trap(); }

// Each argument of printf is packed as two words: its class and one lane, and then its value.
extern "C" __device__ int __weft_printf(const char *format, const void *words, size_t bytes);
struct __weft_argument {
  unsigned long long kind, value;
};
__WEFT_DEVICE __weft_argument __weft_pack(double real) { return {0x101, __weft_bits<unsigned long long>(real)}; }
__WEFT_DEVICE __weft_argument __weft_pack(float real) { return __weft_pack((double)real); }
template <class T> __WEFT_DEVICE __weft_argument __weft_pack(T *address) { return {0x102, (unsigned long long)address}; }
template <class T> __WEFT_DEVICE __weft_argument __weft_pack(T integer) { return {0x100, (unsigned long long)integer}; }

template <class... Args> __WEFT_DEVICE int printf(const char *format, Args... args) {
  const __weft_argument words[] = {__weft_pack(args)..., {0, 0}};
  return __weft_printf(format, words, sizeof...(args) * sizeof *words) < 0 ? -1 : sizeof...(args);
}

extern "C" __device__ void __weft_assertion_failed();
__attribute__((noreturn)) __WEFT_DEVICE void __assert_fail(const char *claim, const char *file, unsigned line, const char *function) {
  printf("%s:%u: %s: block [%u,%u,%u], thread [%u,%u,%u]: assertion `%s` failed\n", file, line,
         function, +blockIdx.x, +blockIdx.y, +blockIdx.z, +threadIdx.x, +threadIdx.y, +threadIdx.z, claim);
  __weft_assertion_failed();
  __builtin_trap();
}

__WEFT_DEVICE void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }
__WEFT_DEVICE void *memset(void *to, int value, size_t size) { return __builtin_memset(to, value, size); }

extern "C" __device__ __attribute__((malloc)) void *__weft_malloc(size_t);
extern "C" __device__ void __weft_free(void *);
__WEFT_DEVICE void *malloc(size_t size) { return __weft_malloc(size); }
__WEFT_DEVICE void free(void *address) { __weft_free(address); }
