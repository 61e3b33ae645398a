// The types and constants of the runtime API.
#pragma once

#define __WEFT_ERRORS(X)                                                                           \
  X(cudaSuccess, 0, "no error")                                                                    \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                                  \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                                 \
  X(cudaErrorInitializationError, 3, "the runtime could not start")                                \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                            \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                      \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                           \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid direction of a copy")                            \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                                 \
  X(cudaErrorNoDevice, 100, "there is no device")                                                  \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                         \
  X(cudaErrorInvalidKernelImage, 200, "the device code cannot be loaded")                          \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                                \
  X(cudaErrorNotReady, 600, "device not ready")                                                    \
  X(cudaErrorIllegalAddress, 700, "a kernel used an illegal address")                              \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")                 \
  X(cudaErrorAssert, 710, "a kernel's assertion failed")                                           \
  X(cudaErrorLaunchFailure, 719, "a kernel failed")                                                \
  X(cudaErrorNotSupported, 801, "not supported")                                                   \
  X(cudaErrorUnknown, 999, "unknown error")

#define __WEFT_ENUMERATOR(name, number, ...) name = number,
typedef enum cudaError : int { __WEFT_ERRORS(__WEFT_ENUMERATOR) } cudaError_t;

// Each attribute, its number, and its value among the properties `p`.
#define __WEFT_ATTRIBUTES(X)                                                                       \
  X(cudaDevAttrMaxThreadsPerBlock, 1, p.maxThreadsPerBlock)                                        \
  X(cudaDevAttrMaxBlockDimX, 2, p.maxThreadsDim[0])                                                \
  X(cudaDevAttrMaxBlockDimY, 3, p.maxThreadsDim[1])                                                \
  X(cudaDevAttrMaxBlockDimZ, 4, p.maxThreadsDim[2])                                                \
  X(cudaDevAttrMaxGridDimX, 5, p.maxGridSize[0])                                                   \
  X(cudaDevAttrMaxGridDimY, 6, p.maxGridSize[1])                                                   \
  X(cudaDevAttrMaxGridDimZ, 7, p.maxGridSize[2])                                                   \
  X(cudaDevAttrMaxSharedMemoryPerBlock, 8, p.sharedMemPerBlock)                                    \
  X(cudaDevAttrTotalConstantMemory, 9, p.totalConstMem)                                            \
  X(cudaDevAttrWarpSize, 10, p.warpSize)                                                           \
  X(cudaDevAttrMaxRegistersPerBlock, 12, p.regsPerBlock)                                           \
  X(cudaDevAttrClockRate, 13, p.clockRate)                                                         \
  X(cudaDevAttrMultiProcessorCount, 16, p.multiProcessorCount)                                     \
  X(cudaDevAttrIntegrated, 18, p.integrated)                                                       \
  X(cudaDevAttrCanMapHostMemory, 19, p.canMapHostMemory)                                           \
  X(cudaDevAttrComputeMode, 20, p.computeMode)                                                     \
  X(cudaDevAttrConcurrentKernels, 31, p.concurrentKernels)                                         \
  X(cudaDevAttrMemoryClockRate, 36, p.memoryClockRate)                                             \
  X(cudaDevAttrGlobalMemoryBusWidth, 37, p.memoryBusWidth)                                         \
  X(cudaDevAttrL2CacheSize, 38, p.l2CacheSize)                                                     \
  X(cudaDevAttrMaxThreadsPerMultiProcessor, 39, p.maxThreadsPerMultiProcessor)                     \
  X(cudaDevAttrUnifiedAddressing, 41, p.unifiedAddressing)                                         \
  X(cudaDevAttrComputeCapabilityMajor, 75, p.major)                                                \
  X(cudaDevAttrComputeCapabilityMinor, 76, p.minor)                                                \
  X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81, p.sharedMemPerMultiprocessor)                 \
  X(cudaDevAttrManagedMemory, 83, p.managedMemory)                                                 \
  X(cudaDevAttrConcurrentManagedAccess, 89, p.concurrentManagedAccess)                             \
  X(cudaDevAttrCooperativeLaunch, 95, p.cooperativeLaunch)                                         \
  X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97, p.sharedMemPerBlockOptin)
enum cudaDeviceAttr { __WEFT_ATTRIBUTES(__WEFT_ENUMERATOR) };

// What Weft does not know, such as the memory's clock, is zero.
struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, totalConstMem, memPitch, textureAlignment;
  size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
  int major, minor, multiProcessorCount, warpSize, clockRate, memoryClockRate, memoryBusWidth, l2CacheSize;
  int maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxThreadsDim[3], maxGridSize[3];
  int regsPerBlock, regsPerMultiprocessor, integrated, computeMode, canMapHostMemory, concurrentKernels;
  int deviceOverlap, asyncEngineCount, unifiedAddressing, managedMemory, concurrentManagedAccess;
  int cooperativeLaunch, ECCEnabled, kernelExecTimeoutEnabled, pciBusID, pciDeviceID, pciDomainID;
};

enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout };
enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy
};

#define cudaCpuDeviceId (-1)
#define cudaDeviceScheduleAuto 0
#define cudaDeviceScheduleSpin 1
#define cudaDeviceScheduleYield 2
#define cudaDeviceScheduleBlockingSync 4
#define cudaDeviceMapHost 8
#define cudaEventDefault 0
#define cudaEventBlockingSync 1
#define cudaEventDisableTiming 2
#define cudaHostAllocDefault 0
#define cudaHostAllocPortable 1
#define cudaHostAllocMapped 2
#define cudaHostAllocWriteCombined 4
#define cudaMemAttachGlobal 1
#define cudaMemAttachHost 2
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef void (*cudaHostFn_t)(void *data);
typedef void (*cudaStreamCallback_t)(cudaStream_t stream, cudaError_t status, void *data);

struct cudaFuncAttributes { size_t sharedSizeBytes, localSizeBytes; int maxThreadsPerBlock; };
struct cudaPointerAttributes { cudaMemoryType type; int device; void *devicePointer, *hostPointer; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
struct cudaPitchedPtr { void *ptr; size_t pitch, xsize, ysize; };
struct cudaMemcpy3DParms {
  cudaPos srcPos;
  cudaPitchedPtr srcPtr;
  cudaPos dstPos;
  cudaPitchedPtr dstPtr;
  cudaExtent extent;
  cudaMemcpyKind kind;
};
