// HIP's own names, where they are not CUDA's with another prefix.

#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include "check.h"

#ifdef __CUDA_ARCH__
#error "this is no CUDA"
#endif

__constant__ float4 steps;

template <class T, int Scale> __global__ void mirror(T *out) {
  HIP_DYNAMIC_SHARED(T, row)
  const int id = hipThreadIdx_x;
  const float4 moved = steps * 2.0f + steps;
  row[id] = __shfl_xor(id, 1) * Scale + __half2float(__float2half(moved.w));
  cooperative_groups::this_thread_block().sync();
  CHECK(__popcll(__ballot(id % 2)) == warpSize / 2 && __lane_id() == id % 32);
  unsafeAtomicAdd(&out[id], row[hipBlockDim_x - 1 - id]);
}

int main() {
  hipDeviceProp_t properties;
  hipStream_t stream;
  hipEvent_t end;
  int units;
  float *host, *device;
  const float4 given = {1, 2, 3, 4};
  OK(hipGetDeviceProperties(&properties, 0));
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  CHECK(units == properties.multiProcessorCount);
  CHECK(hipMalloc(&device, 1ull << 50) == hipErrorOutOfMemory && hipGetLastError() && !hipGetLastError());
  OK(hipStreamCreate(&stream)), OK(hipEventCreate(&end));
  OK(hipHostMalloc(&host, 256, hipHostMallocDefault)), OK(hipMalloc(&device, 256));
  OK(hipMemcpyToSymbol(HIP_SYMBOL(steps), &given, sizeof given)), OK(hipMemsetAsync(device, 0, 256, stream));
  hipLaunchKernelGGL(HIP_KERNEL_NAME(mirror<float, 10>), 1, 64, 256, stream, device);
  OK(hipMemcpyDtoHAsync(host, device, 256, stream));
  OK(hipEventRecord(end, stream)), OK(hipEventSynchronize(end));
  CHECK(host[0] == 632 && host[63] == 22);
  OK(hipHostFree(host)), OK(hipFree(device));
  puts("done");
}
