// The runtime API: graphs. Nodes run in the order in which they were added, which honours every
// dependency, and an instance is a copy.
#pragma once

#include "api.h"
#include "arrays.h"

typedef struct CUgraphExec_st *cudaGraphExec_t;
typedef struct CUgraphNode_st *cudaGraphNode_t;

enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaGraphExecUpdateResult { cudaGraphExecUpdateSuccess, cudaGraphExecUpdateError };

struct cudaGraphExecUpdateResultInfo { cudaGraphExecUpdateResult result; cudaGraphNode_t errorNode, errorFromNode; };
struct cudaKernelNodeParams { void *func; dim3 gridDim, blockDim; unsigned sharedMemBytes; void **kernelParams, **extra; };
struct cudaMemsetParams { void *dst; size_t pitch; unsigned value, elementSize; size_t width, height; };
struct cudaHostNodeParams { cudaHostFn_t fn; void *userData; };

__WEFT_API cudaGraphCreate(cudaGraph_t *graph, unsigned) { return __weft().create_graph(graph); }
__WEFT_API cudaGraphDestroy(cudaGraph_t graph) { return __weft().destroy_graph(graph); }
__WEFT_API cudaGraphClone(cudaGraph_t *copy, cudaGraph_t graph) {
  __WEFT_TRY(cudaGraphCreate(copy, 0));
  const cudaError_t code = __weft().assign_graph(*copy, graph);
  if (code) cudaGraphDestroy(*copy);
  return code;
}

__WEFT_API cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph, unsigned long long = 0) {
  __WEFT_REQUIRE(instance);
  cudaGraph_t copy;
  __WEFT_TRY(cudaGraphClone(&copy, graph));
  return *instance = (cudaGraphExec_t)copy, cudaSuccess;
}
__WEFT_API cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph, cudaGraphNode_t *, char *, size_t) { return cudaGraphInstantiate(instance, graph); }
__WEFT_API cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph, unsigned long long = 0) { return cudaGraphInstantiate(instance, graph); }
__WEFT_API cudaGraphExecDestroy(cudaGraphExec_t instance) { return cudaGraphDestroy((cudaGraph_t)instance); }
__WEFT_API cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) { return __weft().launch_graph((cudaGraph_t)instance, stream); }
__WEFT_API cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph, cudaGraphNode_t *, cudaGraphExecUpdateResult *result) {
  const cudaError_t code = __weft().assign_graph((cudaGraph_t)instance, graph);
  if (result) *result = code ? cudaGraphExecUpdateError : cudaGraphExecUpdateSuccess;
  return code;
}
__WEFT_API cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *info) {
  return cudaGraphExecUpdate(instance, graph, nullptr, info ? &(*info = {}).result : nullptr);
}

__WEFT_API cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode = cudaStreamCaptureModeGlobal) {
  cudaGraph_t graph;
  __WEFT_TRY(cudaGraphCreate(&graph, 0));
  const cudaError_t code = __weft().begin_capture(stream, graph);
  if (code) cudaGraphDestroy(graph);
  return code;
}
__WEFT_API cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) { return __weft().end_capture(graph, stream); }
__WEFT_API cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
  __WEFT_REQUIRE(status);
  bool is_captured;
  __WEFT_TRY(__weft().is_captured(&is_captured, stream));
  return *status = (cudaStreamCaptureStatus)is_captured, cudaSuccess;
}

// Captures what `work` gives to a stream. No call takes a node but as a dependency, so any name will do.
template <class Work> __WEFT_API __weft_add_node(cudaGraphNode_t *node, cudaGraph_t graph, Work work) {
  __WEFT_REQUIRE(node);
  cudaStream_t stream;
  __WEFT_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaError_t code = __weft().begin_capture(stream, graph);
  if (!code) code = work(stream);
  *node = (cudaGraphNode_t)stream;
  return cudaStreamDestroy(stream), code;
}
#define __WEFT_NODE(name, work, ...)                                                               \
  __WEFT_API name(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *, size_t, ##__VA_ARGS__) { \
    return __weft_add_node(node, graph, [&](cudaStream_t stream) { return (void)stream, work; });  \
  }

// Fills with an element of up to four bytes. If they differ, each is the one column of a box.
__WEFT_API __weft_fill_elements(const cudaMemsetParams &fill, cudaStream_t stream) {
  const unsigned size = fill.elementSize;
  __WEFT_REQUIRE(size == 1 || size == 2 || size == 4);
  const size_t pitch = fill.height > 1 ? fill.pitch : fill.width * size;
  if ((fill.value ^ (fill.value & 0xff) * 0x01010101) << (32 - 8 * size) == 0)
    return cudaMemset2DAsync(fill.dst, pitch, fill.value, fill.width * size, fill.height, stream);
  for (unsigned i = 0; i < size; i++)
    __WEFT_TRY(__weft().fill({(char *)fill.dst + i, size, pitch}, fill.value >> 8 * i, {1, fill.width, fill.height}, stream, false));
  return cudaSuccess;
}

__WEFT_NODE(cudaGraphAddEmptyNode, cudaSuccess)
__WEFT_NODE(cudaGraphAddChildGraphNode, __weft().launch_graph(child, stream), cudaGraph_t child)
__WEFT_NODE(cudaGraphAddHostNode, cudaLaunchHostFunc(stream, call->fn, call->userData), const cudaHostNodeParams *call)
__WEFT_NODE(cudaGraphAddMemsetNode, __weft_fill_elements(*fill, stream), const cudaMemsetParams *fill)
__WEFT_NODE(cudaGraphAddMemcpyNode, cudaMemcpy3DAsync(copy, stream), const cudaMemcpy3DParms *copy)
__WEFT_NODE(cudaGraphAddMemcpyNode1D, cudaMemcpyAsync(to, from, size, kind, stream), void *to, const void *from, size_t size, cudaMemcpyKind kind)
__WEFT_NODE(cudaGraphAddKernelNode,
            cudaLaunchKernel(launch->func, launch->gridDim, launch->blockDim, launch->kernelParams, launch->sharedMemBytes, stream),
            const cudaKernelNodeParams *launch)
