// The runtime API.

#include <atomic>
#include <cassert>

#include "check.h"

#define FAILS(code, ...) CHECK((__VA_ARGS__) == code && cudaGetLastError() == code && !cudaGetLastError())

__constant__ int factors[2] = {2, 5};
__device__ int counter = 40;

__global__ void scale(int *values) { values[threadIdx.x] = values[threadIdx.x] * factors[1] + factors[0]; }
__global__ void count(int *alias) { counter++, *alias *= 2, counter++; }
__global__ __launch_bounds__(32) void insist(int claim) { assert(claim); }

// Both arguments are one array.
__global__ void overlap(int *a, int *b) { a[0] = 1, b[0] = 2, a[1] = a[0]; }

void errors() {
  int *memory, word;
  FAILS(cudaErrorMemoryAllocation, cudaMalloc(&memory, 1ull << 50));
  FAILS(cudaErrorInvalidValue, cudaFree(&word));
  FAILS(cudaErrorInvalidDevice, cudaSetDevice(99));
  FAILS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(word, &word, 4));
  FAILS(cudaErrorInvalidValue, cudaMemcpyToSymbol(counter, &word, 4, 1));
  OK(cudaMalloc(&memory, 8));
  FAILS(cudaErrorInvalidValue, cudaMemset(memory + 1, 0, 8));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(&word, memory, 4, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidConfiguration, (scale<<<1, 2000>>>(memory), cudaPeekAtLastError()));
  FAILS(cudaErrorInvalidValue, (insist<<<1, 64>>>(1), cudaPeekAtLastError()));
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream)), OK(cudaStreamDestroy(stream));
  FAILS(cudaErrorInvalidResourceHandle, cudaStreamSynchronize(stream));
}

void memory() {
  int rows[3][5], back[3][5] = {}, *pitched, *pair = managed<int>(2);
  size_t pitch;
  for (int i = 0; i < 15; i++) rows[i / 5][i % 5] = i;
  OK(cudaMallocPitch(&pitched, &pitch, 20, 3));
  OK(cudaMemcpy2D(pitched, pitch, rows, 20, 20, 3, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(pitched + 4, pitch, 0xff, 4, 2));
  OK(cudaMemcpy2D(back, 20, pitched, pitch, 20, 3, cudaMemcpyDefault));
  CHECK((size_t)pitched % 256 == 0 && back[1][3] == 8 && back[1][4] == -1 && back[2][4] == 14);
  overlap<<<1, 1>>>(pair, pair);
  finish();
  CHECK(pair[1] == 2);
}

void symbols() {
  int three = 3, found, *alias;
  OK(cudaMemcpyToSymbol(factors, &three, sizeof three, sizeof three));
  OK(cudaGetSymbolAddress((void **)&alias, counter));
  count<<<1, 1>>>(alias);
  scale<<<1, 1>>>(alias);
  OK(cudaMemcpyFromSymbol(&found, counter, sizeof found));
  CHECK(found == 83 * 3 + 2);
}

// A callback holds one stream back. What must follow it does, and a non-blocking stream does not.
void streams() {
  static std::atomic<bool> open;
  cudaStream_t first, second;
  cudaEvent_t start, middle;
  int *pinned, *device;
  OK(cudaStreamCreate(&first)), OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  OK(cudaEventCreate(&start)), OK(cudaEventCreate(&middle));
  OK(cudaMallocHost(&pinned, 8)), OK(cudaMalloc(&device, 4));
  OK(cudaEventRecord(start, first));
  OK(cudaLaunchHostFunc(first, [](void *word) { while (!open) {} *(int *)word = 1; }, pinned));
  OK(cudaMemcpyAsync(device, pinned, 4, cudaMemcpyHostToDevice, first));
  scale<<<1, 1>>>(device);
  OK(cudaEventRecord(middle));
  OK(cudaStreamSynchronize(second));
  OK(cudaStreamWaitEvent(second, middle));
  scale<<<1, 1, 0, second>>>(device);
  OK(cudaMemcpyAsync(pinned + 1, device, 4, cudaMemcpyDeviceToHost, second));
  CHECK(cudaStreamQuery(second) == cudaErrorNotReady && !cudaGetLastError());
  open = true;
  OK(cudaStreamSynchronize(second));
  float milliseconds = -1;
  OK(cudaEventElapsedTime(&milliseconds, start, middle));
  CHECK(pinned[1] == 17 && milliseconds >= 0);
}

void failure() {
  int found;
  insist<<<1, 1>>>(0);
  FAILS(cudaErrorAssert, cudaDeviceSynchronize());
  FAILS(cudaErrorAssert, cudaMemcpyFromSymbol(&found, counter, sizeof found));
  OK(cudaDeviceReset());
  OK(cudaMemcpyFromSymbol(&found, counter, sizeof found));
  CHECK(found == 40);
}

int main() {
  errors(), memory(), symbols(), streams(), failure();
  finish();
  puts("done");
}
