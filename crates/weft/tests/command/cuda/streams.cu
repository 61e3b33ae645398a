// One stream computes, and another copies the result. It is a HIP program with `hip` for `cuda`.
#include <cuda_runtime.h>

template <int FACTOR> __global__ void scale(int *values) { values[threadIdx.x] *= FACTOR; }

int main() {
  int *values, *result;
  cudaStream_t computing, copying;
  cudaEvent_t computed;
  cudaMalloc(&values, 256), cudaMallocHost(&result, 256), cudaEventCreate(&computed);
  cudaStreamCreate(&computing), cudaStreamCreate(&copying);
  cudaMemset(values, 1, 256);
  scale<3><<<1, 64, 0, computing>>>(values);
  cudaEventRecord(computed, computing);
  cudaStreamWaitEvent(copying, computed);
  cudaMemcpyAsync(result, values, 128, cudaMemcpyDeviceToHost, copying);
  cudaStreamSynchronize(copying);
  cudaFree(values), cudaFree(values), cudaStreamCreateWithFlags(&copying, 99);
  return result[31] != 0x03030303;
}
