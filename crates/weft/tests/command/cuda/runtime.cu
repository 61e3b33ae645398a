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

// The host learns of this variable only from a kernel.
static __device__ int unnamed[32];
__global__ void reveal(int **address) { *address = unnamed; }
__global__ void overlap_unnamed(int *alias) {
  const int id = threadIdx.x;
  unnamed[id] = 1, alias[id] = 2;
  CHECK(unnamed[id] == 2);
}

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
  cudaMemcpy3DParms copy = {};
  copy.kind = (cudaMemcpyKind)7;
  FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy3D(&copy));
  FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy(memory, &word, 4, copy.kind));
  FAILS(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(nullptr));
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream)), OK(cudaStreamDestroy(stream));
  FAILS(cudaErrorInvalidResourceHandle, cudaStreamSynchronize(stream));
}

void devices() {
  int count, current, lanes;
  size_t free_bytes, total;
  cudaDeviceProp properties;
  OK(cudaGetDeviceCount(&count)), OK(cudaSetDevice(count - 1)), OK(cudaGetDevice(&current));
  OK(cudaGetDeviceProperties(&properties, current)), OK(cudaMemGetInfo(&free_bytes, &total));
  OK(cudaDeviceGetAttribute(&lanes, cudaDevAttrWarpSize, current));
  CHECK(count == 1 && current == 0 && lanes == 32 && properties.name[0] && properties.multiProcessorCount > 0);
  CHECK(total == properties.totalGlobalMem && free_bytes <= total && properties.sharedMemPerBlock >= 32768);
}

void memory_in_a_stream() {
  cudaStream_t stream;
  cudaPitchedPtr box;
  char *pinned, *device;
  OK(cudaStreamCreate(&stream)), OK(cudaHostAlloc(&pinned, 16, cudaHostAllocDefault));
  OK(cudaMallocAsync(&device, 4, stream)), OK(cudaMalloc3D(&box, make_cudaExtent(3, 2, 2)));
  OK(cudaMemsetAsync(device, 7, 4, stream)), OK(cudaMemset3DAsync(box, 1, make_cudaExtent(3, 2, 2), stream));
  OK(cudaMemcpyAsync((char *)box.ptr + 3 * box.pitch, device, 2, cudaMemcpyDeviceToDevice, stream));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = box, copy.dstPtr = make_cudaPitchedPtr(pinned, 3, 3, 2);
  copy.extent = make_cudaExtent(3, 2, 2), copy.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3DAsync(&copy, stream));
  const auto add = [](cudaStream_t, cudaError_t code, void *bytes) { ((char *)bytes)[12] = ((char *)bytes)[10] + 1 + code; };
  OK(cudaStreamAddCallback(stream, add, pinned, 0));
  OK(cudaFreeAsync(device, stream)), OK(cudaStreamSynchronize(stream));
  CHECK(!memcmp(pinned + 8, "\1\7\7\1\10", 5));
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
  const void *passed_on = factors;
  OK(cudaMemcpyToSymbol(passed_on, &three, sizeof three, sizeof three));
  OK(cudaGetSymbolAddress((void **)&alias, counter));
  count<<<1, 1>>>(alias);
  scale<<<1, 1>>>(alias);
  OK(cudaMemcpyFromSymbol(&found, counter, sizeof found));
  CHECK(found == 83 * 3 + 2);
  int **revealed = managed<int *>(1);
  reveal<<<1, 1>>>(revealed);
  finish();
  overlap_unnamed<<<1, 32>>>(*revealed);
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
  OK(cudaEventRecord(start, first)), OK(cudaDeviceSynchronize());
  OK(cudaLaunchHostFunc(first, [](void *word) { while (!open) {} *(int *)word = 1; }, pinned));
  OK(cudaMemcpyAsync(device, pinned, 4, cudaMemcpyHostToDevice, first));
  CHECK(cudaStreamQuery(0) == cudaErrorNotReady);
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

__managed__ int tally[2] = {5, 6};
__global__ void gather(int *own) { atomicAdd(&tally[1], tally[0]), own[threadIdx.x] = threadIdx.x; }

__managed__ __align__(8192) int aligned = 3;
__global__ void square() { aligned *= aligned; }

void shared_with_the_host() {
  aligned++;
  square<<<1, 1>>>();
  finish();
  CHECK(aligned == 16);
  static int own[3];
  CHECK(tally[1] == 6);
  cudaPointerAttributes place;
  OK(cudaPointerGetAttributes(&place, tally + 1));
  CHECK(place.type == cudaMemoryTypeManaged && place.devicePointer == tally + 1);
  tally[0] = 10;
  OK(cudaHostRegister(own, sizeof own, cudaHostRegisterMapped));
  FAILS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(own + 1, 4, 0));
  gather<<<1, 3>>>(own);
  finish();
  CHECK(tally[1] == 36 && own[2] == 2);
  FAILS(cudaErrorInvalidValue, cudaFreeHost(own));
  OK(cudaHostUnregister(own));
  FAILS(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(own));
}

// Far more passes through the heap than it holds.
__global__ void churn(int **kept) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  for (int turn = 0; turn < 40; turn++) {
    delete[] kept[id];
    kept[id] = new int[id + 1];
    kept[id][0] = kept[id][id] = id;
  }
}
__global__ void inspect(int **kept) {
  const int id = threadIdx.x;
  CHECK(kept[id][0] == id && kept[id][id] == id && (size_t)kept[id] % 16 == 0);
  kept[id] = (int *)malloc(1 << 20);
}

void heap() {
  int **kept = managed<int *>(128);
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 10));
  churn<<<2, 64>>>(kept);
  inspect<<<1, 128>>>(kept);
  finish();
  CHECK(!kept[127]);
  FAILS(cudaErrorInvalidValue, cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 20));
}

// `scale` gives 3 * x + 2 by now.
void graphs() {
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaGraph_t captured, built;
  cudaGraphExec_t instance;
  cudaGraphNode_t node;
  int *values = managed<int>(2), found = -1;
  OK(cudaStreamCreate(&first)), OK(cudaStreamCreate(&second)), OK(cudaEventCreate(&event));
  OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  scale<<<1, 1, 0, first>>>(values);
  OK(cudaEventRecord(event, first)), OK(cudaStreamWaitEvent(second, event));
  OK(cudaMemcpyAsync(&found, values, 4, cudaMemcpyDeviceToHost, second));
  OK(cudaEventRecord(event, second)), OK(cudaStreamWaitEvent(first, event));
  FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(second));
  FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamAddCallback(first, [](cudaStream_t, cudaError_t, void *) {}, nullptr, 0));
  OK(cudaStreamEndCapture(first, &captured)), OK(cudaStreamSynchronize(second));
  CHECK(found == -1 && values[0] == 0);

  const cudaMemsetParams fill = {values, 0, 0x102, 4, 2, 1};
  OK(cudaGraphCreate(&built, 0)), OK(cudaGraphAddMemsetNode(&node, built, nullptr, 0, &fill));
  for (int turn = 0; turn < 2; turn++) OK(cudaGraphAddChildGraphNode(&node, built, &node, 1, captured));
  OK(cudaGraphInstantiate(&instance, built, nullptr, nullptr, 0)), OK(cudaGraphDestroy(built));
  OK(cudaGraphLaunch(instance, second)), OK(cudaStreamSynchronize(second));
  CHECK(found == 0x102 * 9 + 8 && values[1] == 0x102);
  FAILS(cudaErrorIllegalState, cudaStreamEndCapture(first, &captured));
}

__global__ void paint(cudaSurfaceObject_t surface) {
  surf2Dwrite<unsigned char>(255, surface, 3, 1), surf2Dwrite<unsigned char>(9, surface, 4, 0, cudaBoundaryModeZero);
}
__global__ void sample(cudaTextureObject_t plain, cudaTextureObject_t smooth) {
  CHECK(tex2D<unsigned char>(plain, 1.9f, 1) == 51 && tex2D<unsigned char>(plain, 7, -3) == 30);
  // The columns wrap and the rows are mirrored.
  CHECK(fabsf(tex2D<float>(smooth, 1, 1.25f) - 148 / 255.0f) < 1e-6f);
  CHECK(fabsf(tex2D<float>(smooth, -0.625f, 0.5f) - 30.5f / 255) < 1e-6f);
}

void textures() {
  const unsigned char pixels[] = {0, 10, 20, 30, 41, 51, 61, 71};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned char>();
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaTextureDesc point = {}, linear = {{cudaAddressModeWrap, cudaAddressModeMirror}, cudaFilterModeLinear, cudaReadModeNormalizedFloat};
  cudaTextureObject_t plain, smooth, surface;
  linear.normalizedCoords = 1;
  OK(cudaMallocArray(&resource.res.array.array, &format, 4, 2));
  OK(cudaMemcpyToArray(resource.res.array.array, 1, 0, pixels + 1, 7, cudaMemcpyHostToDevice));
  OK(cudaCreateTextureObject(&plain, &resource, &point, nullptr)), OK(cudaCreateTextureObject(&smooth, &resource, &linear, nullptr));
  OK(cudaCreateSurfaceObject(&surface, &resource));
  paint<<<1, 1>>>(surface);
  sample<<<1, 1>>>(plain, smooth);
  OK(cudaDestroyTextureObject(plain)), OK(cudaFreeArray(resource.res.array.array));
}

void failure() {
  int found;
  insist<<<1, 1>>>(0);
  FAILS(cudaErrorAssert, cudaDeviceSynchronize());
  FAILS(cudaErrorAssert, cudaMemcpyFromSymbol(&found, counter, sizeof found));
  OK(cudaDeviceReset());
  // Nothing has loaded the variable's module again yet.
  OK(cudaMemset(tally + 1, 1, sizeof(int)));
  OK(cudaMemcpy(&found, tally + 1, sizeof found, cudaMemcpyDeviceToHost));
  CHECK(found == 0x01010101);
  OK(cudaMemcpyFromSymbol(&found, counter, sizeof found));
  CHECK(found == 40);
}

int main() {
  errors(), devices(), memory(), memory_in_a_stream(), symbols(), streams();
  shared_with_the_host(), heap(), graphs(), textures(), failure();
  finish();
  puts("done");
}
