// What the test programs share. Each prints every claim that fails, and then "done".
#pragma once

#include <cstdio>

#define CHECK(...) ((__VA_ARGS__) ? 0 : printf("%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__))
#define OK(...) CHECK((__VA_ARGS__) == cudaSuccess)

// Zeroed memory that both sides can use.
template <class T> T *managed(int count) {
  T *memory;
  OK(cudaMallocManaged(&memory, count * sizeof(T)));
  memset((void *)memory, 0, count * sizeof(T));
  return memory;
}

inline void finish() {
  OK(cudaGetLastError());
  OK(cudaDeviceSynchronize());
}
