// Adds two vectors, in HIP.
//
//     weft cc vector_add.hip -o vector_add && ./vector_add

#include <cstdio>
#include <hip/hip_runtime.h>
#include <vector>

__global__ void add(const float *a, const float *b, float *sum, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}

int main() {
  const int count = 100000, bytes = count * sizeof(float);
  std::vector<float> a(count), b(count), sum(count);
  for (int i = 0; i < count; i++) a[i] = i, b[i] = 2 * i;

  float *device_a, *device_b, *device_sum;
  hipMalloc(&device_a, bytes);
  hipMalloc(&device_b, bytes);
  hipMalloc(&device_sum, bytes);
  hipMemcpy(device_a, a.data(), bytes, hipMemcpyHostToDevice);
  hipMemcpy(device_b, b.data(), bytes, hipMemcpyHostToDevice);
  hipLaunchKernelGGL(add, (count + 255) / 256, 256, 0, 0, device_a, device_b, device_sum, count);
  hipMemcpy(sum.data(), device_sum, bytes, hipMemcpyDeviceToHost);
  for (float *memory : {device_a, device_b, device_sum}) hipFree(memory);
  if (hipError_t error = hipGetLastError()) return printf("%s\n", hipGetErrorString(error)), 1;

  int right = 0;
  for (int i = 0; i < count; i++) right += sum[i] == 3 * i;
  printf("%d of %d sums are right\n", right, count);
  return right != count;
}
