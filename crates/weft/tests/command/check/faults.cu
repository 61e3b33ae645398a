// A write past an allocation and a race in shared memory, which go if there is any argument.
__global__ void fill(int *values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        values[i] = i; // here
}

__global__ void reverse(int *values, bool waits) {
    __shared__ int tile[64];
    tile[threadIdx.x] = values[threadIdx.x]; // here
    if (waits)
        __syncthreads();
    values[threadIdx.x] = tile[63 - threadIdx.x]; // here
}

int main(int count, char **) {
    bool fixed = count > 1;
    int *values;
    cudaMalloc(&values, 100 * sizeof(int));
    fill<<<2, 64>>>(values, fixed ? 100 : 101);
    reverse<<<1, 64>>>(values, fixed);
    return cudaDeviceSynchronize() || cudaFree(values);
}
