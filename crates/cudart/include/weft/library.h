// The one function that a program needs of libweftcl.so, and the table that it gives.
#pragma once

#include "types.h"

struct __weft_device {
  char name[256];
  size_t memory, free_memory, shared_bytes, cache_bytes;
  int multiprocessors, megahertz, is_host;
};
struct __weft_corner { const void *address; size_t row_pitch, slice_pitch; };
struct __weft_configuration { dim3 grid, block; size_t shared_bytes; cudaStream_t stream; };

struct __weft_table {
  cudaError_t *(*last_error)();
  cudaError_t (*register_module)(size_t *number, const char *contents);
  cudaError_t (*register_symbol)(size_t module, const void *host, const char *name, bool is_variable);
  cudaError_t (*settle)();

  cudaError_t (*count_devices)(int *count);
  cudaError_t (*current_device)(int *number);
  cudaError_t (*select_device)(int number);
  cudaError_t (*describe_device)(__weft_device *description, int number);
  cudaError_t (*synchronize)();
  cudaError_t (*reset)();

  cudaError_t (*allocate)(void **address, size_t size, cudaMemoryType kind);
  cudaError_t (*release)(void *address, bool is_pinned);
  cudaError_t (*locate)(cudaMemoryType *kind, int *device, const void *address);
  cudaError_t (*variable)(void **address, size_t *size, const void *shadow);
  cudaError_t (*copy)(__weft_corner to, __weft_corner from, cudaExtent, cudaMemcpyKind, cudaStream_t, bool blocking);
  cudaError_t (*fill)(__weft_corner to, unsigned char value, cudaExtent, cudaStream_t, bool blocking);

  cudaError_t (*create_stream)(cudaStream_t *, bool blocking);
  cudaError_t (*destroy_stream)(cudaStream_t);
  cudaError_t (*wait_stream)(cudaStream_t, bool blocking);
  cudaError_t (*follow_event)(cudaStream_t, cudaEvent_t);
  cudaError_t (*call_host)(cudaStream_t, cudaHostFn_t, void *data);

  cudaError_t (*create_event)(cudaEvent_t *, bool is_timed);
  cudaError_t (*destroy_event)(cudaEvent_t);
  cudaError_t (*record_event)(cudaEvent_t, cudaStream_t);
  cudaError_t (*wait_event)(cudaEvent_t, bool blocking);
  cudaError_t (*elapsed)(float *milliseconds, cudaEvent_t start, cudaEvent_t end);

  cudaError_t (*describe_kernel)(cudaFuncAttributes *, const void *stub);
  cudaError_t (*launch_kernel)(const void *stub, __weft_configuration, void **arguments);

  cudaError_t (*register_host)(void *address, size_t size);
  cudaError_t (*unregister_host)(void *address);
  cudaError_t (*heap_limit)(size_t *bytes);
  cudaError_t (*limit_heap)(size_t bytes);

  cudaError_t (*create_graph)(cudaGraph_t *);
  cudaError_t (*destroy_graph)(cudaGraph_t);
  cudaError_t (*assign_graph)(cudaGraph_t to, cudaGraph_t from);
  cudaError_t (*launch_graph)(cudaGraph_t, cudaStream_t);
  cudaError_t (*begin_capture)(cudaStream_t, cudaGraph_t);
  cudaError_t (*end_capture)(cudaGraph_t *, cudaStream_t);
  cudaError_t (*is_captured)(bool *answer, cudaStream_t);

  cudaError_t (*begin_call)(bool *must_end, const char *name, bool is_hip);
  cudaError_t (*fail_call)(cudaError_t);
  cudaError_t (*end_call)();
};

extern "C" const __weft_table *weftCudaRuntime(unsigned version);

static inline const __weft_table &__weft() {
  static const __weft_table *const table = weftCudaRuntime(3);
  if (!table) fputs("weft: this program needs a later libweftcl.so\n", stderr), abort();
  return *table;
}

static inline cudaError_t __weft_fail(cudaError_t code) { return __weft().fail_call(code), *__weft().last_error() = code; }

// For work that a graph could not repeat.
static inline cudaError_t __weft_refuse_capture(cudaStream_t stream) {
  bool is_captured;
  if (cudaError_t failure = __weft().is_captured(&is_captured, stream)) return failure;
  return is_captured ? __weft_fail(cudaErrorStreamCaptureUnsupported) : cudaSuccess;
}

// Set by HIP's header, which has the same functions under other names.
inline bool &__weft_is_hip() {
  static bool is_hip;
  return is_hip;
}

// Lets `weft trace` show a call. `weft cc` puts one first in the body of each function of the API.
struct __weft_call {
  bool must_end;
  explicit __weft_call(const char *name) { __weft().begin_call(&must_end, name, __weft_is_hip()); }
  ~__weft_call() { if (must_end) __weft().end_call(); }
};

#define __WEFT_CALL __weft_call __call(__func__);
#define __WEFT_API static inline cudaError_t
#define __WEFT_TRY(call) if (cudaError_t failure = call) return failure
#define __WEFT_REQUIRE(condition) if (!(condition)) return __weft_fail(cudaErrorInvalidValue)
