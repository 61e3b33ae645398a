// Adds two vectors, in CUDA.
//
//     weft cc vector_add.cu -o vector_add && ./vector_add

#include <cstdio>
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
  cudaMalloc(&device_a, bytes);
  cudaMalloc(&device_b, bytes);
  cudaMalloc(&device_sum, bytes);
  cudaMemcpy(device_a, a.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(device_b, b.data(), bytes, cudaMemcpyHostToDevice);
  add<<<(count + 255) / 256, 256>>>(device_a, device_b, device_sum, count);
  cudaMemcpy(sum.data(), device_sum, bytes, cudaMemcpyDeviceToHost);
  for (float *memory : {device_a, device_b, device_sum}) cudaFree(memory);
  if (cudaError_t error = cudaGetLastError()) return printf("%s\n", cudaGetErrorString(error)), 1;

  int right = 0;
  for (int i = 0; i < count; i++) right += sum[i] == 3 * i;
  printf("%d of %d sums are right\n", right, count);
  return right != count;
}
