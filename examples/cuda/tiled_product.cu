// Multiplies two matrices in tiles of shared memory, and times it with events.
//
//     weft cc tiled_product.cu -o tiled_product && ./tiled_product 1000

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

constexpr int TILE = 16;

__global__ void multiply(const float *a, const float *b, float *product, int n) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < n && column < n) product[row * n + column] = sum;
}

int main(int argc, char **argv) {
  const int n = argc > 1 ? atoi(argv[1]) : 100, tiles = (n + TILE - 1) / TILE;
  float *a, *b, *product;
  for (float **matrix : {&a, &b, &product})
    if (cudaMallocManaged(matrix, sizeof(float) * n * n)) return puts("out of memory"), 1;
  for (int i = 0; i < n * n; i++) a[i] = i % 7 - 3, b[i] = i % 5 - 2;

  cudaEvent_t start, end;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  cudaEventRecord(start);
  multiply<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(a, b, product, n);
  cudaEventRecord(end);
  cudaEventSynchronize(end);
  float milliseconds;
  cudaEventElapsedTime(&milliseconds, start, end);
  if (cudaError_t error = cudaGetLastError()) return printf("%s\n", cudaGetErrorString(error)), 1;

  int right = 0;
  for (int i = 0; i < n * n; i++) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
    right += product[i] == sum;
  }
  printf("%d of %d elements are right, in %.2f ms\n", right, n * n, milliseconds);
  return right != n * n;
}
