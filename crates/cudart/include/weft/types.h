// The types and constants of the runtime API.
#pragma once

#define __WEFT_ERRORS(X)                                                                           \
  X(cudaSuccess, 0, "no error")                                                                    \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                                  \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                                 \
  X(cudaErrorInitializationError, 3, "the runtime could not start")                                \
  X(cudaErrorCudartUnloading, 4, "the runtime is ending")                                          \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                            \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                      \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                           \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                                   \
  X(cudaErrorInvalidChannelDescriptor, 20, "invalid channel descriptor")                           \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid direction of a copy")                            \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old")                                      \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                                 \
  X(cudaErrorNoDevice, 100, "there is no device")                                                  \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                         \
  X(cudaErrorInvalidKernelImage, 200, "the device code cannot be loaded")                          \
  X(cudaErrorUnsupportedLimit, 215, "unsupported limit")                                           \
  X(cudaErrorPeerAccessUnsupported, 217, "these devices cannot reach each other")                  \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                                \
  X(cudaErrorIllegalState, 401, "the object is not in a state that allows this")                   \
  X(cudaErrorNotReady, 600, "device not ready")                                                    \
  X(cudaErrorIllegalAddress, 700, "a kernel used an illegal address")                              \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")                 \
  X(cudaErrorLaunchTimeout, 702, "a kernel ran out of time")                                       \
  X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is enabled already")                      \
  X(cudaErrorPeerAccessNotEnabled, 705, "peer access is not enabled")                              \
  X(cudaErrorAssert, 710, "a kernel's assertion failed")                                           \
  X(cudaErrorHostMemoryAlreadyRegistered, 712, "the memory is registered already")                 \
  X(cudaErrorHostMemoryNotRegistered, 713, "the memory is not registered")                         \
  X(cudaErrorLaunchFailure, 719, "a kernel failed")                                                \
  X(cudaErrorNotSupported, 801, "not supported")                                                   \
  X(cudaErrorStreamCaptureUnsupported, 900, "a captured stream does not allow this")               \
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
  X(cudaDevAttrMaxPitch, 11, p.memPitch)                                                           \
  X(cudaDevAttrMaxRegistersPerBlock, 12, p.regsPerBlock)                                           \
  X(cudaDevAttrClockRate, 13, p.clockRate)                                                         \
  X(cudaDevAttrTextureAlignment, 14, p.textureAlignment)                                           \
  X(cudaDevAttrGpuOverlap, 15, p.deviceOverlap)                                                    \
  X(cudaDevAttrMultiProcessorCount, 16, p.multiProcessorCount)                                     \
  X(cudaDevAttrKernelExecTimeout, 17, p.kernelExecTimeoutEnabled)                                  \
  X(cudaDevAttrIntegrated, 18, p.integrated)                                                       \
  X(cudaDevAttrCanMapHostMemory, 19, p.canMapHostMemory)                                           \
  X(cudaDevAttrComputeMode, 20, p.computeMode)                                                     \
  X(cudaDevAttrConcurrentKernels, 31, p.concurrentKernels)                                         \
  X(cudaDevAttrEccEnabled, 32, p.ECCEnabled)                                                       \
  X(cudaDevAttrPciBusId, 33, p.pciBusID)                                                           \
  X(cudaDevAttrPciDeviceId, 34, p.pciDeviceID)                                                     \
  X(cudaDevAttrMemoryClockRate, 36, p.memoryClockRate)                                             \
  X(cudaDevAttrGlobalMemoryBusWidth, 37, p.memoryBusWidth)                                         \
  X(cudaDevAttrL2CacheSize, 38, p.l2CacheSize)                                                     \
  X(cudaDevAttrMaxThreadsPerMultiProcessor, 39, p.maxThreadsPerMultiProcessor)                     \
  X(cudaDevAttrAsyncEngineCount, 40, p.asyncEngineCount)                                           \
  X(cudaDevAttrUnifiedAddressing, 41, p.unifiedAddressing)                                         \
  X(cudaDevAttrComputeCapabilityMajor, 75, p.major)                                                \
  X(cudaDevAttrComputeCapabilityMinor, 76, p.minor)                                                \
  X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81, p.sharedMemPerMultiprocessor)                 \
  X(cudaDevAttrMaxRegistersPerMultiprocessor, 82, p.regsPerMultiprocessor)                         \
  X(cudaDevAttrManagedMemory, 83, p.managedMemory)                                                 \
  X(cudaDevAttrHostNativeAtomicSupported, 86, p.hostNativeAtomicSupported)                         \
  X(cudaDevAttrPageableMemoryAccess, 88, p.pageableMemoryAccess)                                   \
  X(cudaDevAttrConcurrentManagedAccess, 89, p.concurrentManagedAccess)                             \
  X(cudaDevAttrCooperativeLaunch, 95, p.cooperativeLaunch)                                         \
  X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97, p.sharedMemPerBlockOptin)                         \
  X(cudaDevAttrMaxBlocksPerMultiprocessor, 106, p.maxBlocksPerMultiProcessor)                      \
  X(cudaDevAttrMemoryPoolsSupported, 115, p.memoryPoolsSupported)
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
  int pageableMemoryAccess, hostNativeAtomicSupported, memoryPoolsSupported, maxBlocksPerMultiProcessor;
  int maxTexture1D, maxTexture1DLinear, maxTexture2D[2], maxTexture3D[3], isMultiGpuBoard, tccDriver;
  int cooperativeMultiDeviceLaunch, streamPrioritiesSupported, computePreemptionSupported;
  size_t texturePitchAlignment, surfaceAlignment;
  char gcnArchName[256];
};

enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
enum cudaSharedCarveout { cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1, cudaSharedmemCarveoutMaxShared = 100 };
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum cudaMemPoolAttr { cudaMemPoolAttrReleaseThreshold = 4 };
enum cudaMemLocationType { cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost };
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
#define cudaHostRegisterDefault 0
#define cudaHostRegisterPortable 1
#define cudaHostRegisterMapped 2
#define cudaMemAttachGlobal 1
#define cudaMemAttachHost 2
#define cudaMemAttachSingle 4
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUmemPoolHandle_st *cudaMemPool_t;
typedef struct cudaArray *cudaArray_t;
typedef void (*cudaHostFn_t)(void *data);
typedef void (*cudaStreamCallback_t)(cudaStream_t stream, cudaError_t status, void *data);

struct cudaFuncAttributes {
  size_t sharedSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
  size_t constSizeBytes;
};
struct cudaMemLocation { cudaMemLocationType type; int id; };
struct cudaPointerAttributes { cudaMemoryType type; int device; void *devicePointer, *hostPointer; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
struct cudaPitchedPtr { void *ptr; size_t pitch, xsize, ysize; };
struct cudaMemcpy3DParms {
  cudaArray_t srcArray;
  cudaPos srcPos;
  cudaPitchedPtr srcPtr;
  cudaArray_t dstArray;
  cudaPos dstPos;
  cudaPitchedPtr dstPtr;
  cudaExtent extent;
  cudaMemcpyKind kind;
};
