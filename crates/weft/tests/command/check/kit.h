/* What the checker's test programs share. They link to the loader and need no headers. The helpers
 * are macros, so that a call site is a line of the scenario. */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *handle;
#define EVENTS uint32_t, const handle *, handle *
typedef const size_t *sizes;
int clGetPlatformIDs(uint32_t, handle *, uint32_t *);
int clGetDeviceIDs(handle, uint64_t, uint32_t, handle *, uint32_t *);
handle clCreateContext(void *, uint32_t, handle *, void *, void *, int *);
handle clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
handle clCreateSubBuffer(handle, uint64_t, uint32_t, const void *, int *);
handle clCreateImage2D(handle, uint64_t, const void *, size_t, size_t, size_t, void *, int *);
handle clCreateProgramWithSource(handle, uint32_t, const char **, size_t *, int *);
int clBuildProgram(handle, uint32_t, handle *, const char *, void *, void *);
handle clCreateKernel(handle, const char *, int *), clCloneKernel(handle, int *);
handle clCreateUserEvent(handle, int *);
void *clSVMAlloc(handle, uint64_t, size_t, uint32_t);
void clSVMFree(handle, void *);
int clSetKernelArg(handle, uint32_t, size_t, const void *);
int clSetKernelArgSVMPointer(handle, uint32_t, const void *);
int clSetUserEventStatus(handle, int), clWaitForEvents(uint32_t, const handle *);
int clSetEventCallback(handle, int, void (*)(handle, int, void *), void *);
int clSetMemObjectDestructorCallback(handle, void (*)(handle, void *), void *);
int clGetEventInfo(handle, uint32_t, size_t, void *, size_t *);
int clGetMemObjectInfo(handle, uint32_t, size_t, void *, size_t *);
int clGetKernelWorkGroupInfo(handle, handle, uint32_t, size_t, void *, size_t *);
int clFlush(handle), clFinish(handle), clRetainMemObject(handle), clRetainContext(handle);
int clReleaseMemObject(handle), clReleaseEvent(handle), clReleaseKernel(handle);
int clReleaseProgram(handle), clReleaseCommandQueue(handle), clReleaseContext(handle);
int clEnqueueReadBuffer(handle, handle, uint32_t, size_t, size_t, void *, EVENTS);
int clEnqueueWriteBuffer(handle, handle, uint32_t, size_t, size_t, const void *, EVENTS);
int clEnqueueWriteBufferRect(handle, handle, uint32_t, sizes, sizes, sizes, size_t, size_t, size_t,
                             size_t, const void *, EVENTS);
int clEnqueueCopyBuffer(handle, handle, handle, size_t, size_t, size_t, EVENTS);
int clEnqueueFillBuffer(handle, handle, const void *, size_t, size_t, size_t, EVENTS);
int clEnqueueFillImage(handle, handle, const void *, sizes, sizes, EVENTS);
void *clEnqueueMapBuffer(handle, handle, uint32_t, uint64_t, size_t, size_t, EVENTS, int *);
int clEnqueueUnmapMemObject(handle, handle, void *, EVENTS);
int clEnqueueNDRangeKernel(handle, handle, uint32_t, sizes, sizes, sizes, EVENTS);
int clEnqueueMarkerWithWaitList(handle, EVENTS), clEnqueueBarrierWithWaitList(handle, EVENTS);
int clEnqueueSVMMemFill(handle, void *, const void *, size_t, size_t, EVENTS);
int clEnqueueSVMMap(handle, uint32_t, uint64_t, void *, size_t, EVENTS);
int clEnqueueSVMUnmap(handle, void *, EVENTS);
int clEnqueueSVMFree(handle, uint32_t, void **, void *, void *, EVENTS);

enum { READ = 1, WRITE = 2, OUT_OF_ORDER = 1, USE_HOST = 8, ALLOC_HOST = 16, COPY_HOST = 32 };
enum { COUNT = 2048, BYTES = 4 * COUNT, HALF = BYTES / 2 };

/* Whether to run a scenario's correct twin. */
extern int fixed;
/* Made before a scenario and released after it. `a` and `b` have COUNT zeros. */
extern handle device, context, program, q1, q2, unordered, add, look, a, b;
extern int host[COUNT];

/* Has an object released after the scenario. */
handle later(int (*release)(handle), handle object);
/* A place for an event, which is released after the scenario. */
handle *new_event(void);
int status(handle event);
/* Runs two functions in two threads, or the second when the first has been joined. */
void in_threads(void *(*first)(void *), void *(*second)(void *), int in_turn);

/* `kind` is what the faulty form gives, first of all at the line marked "here", or else "none". */
void enrol(const char *name, const char *kind, void (*body)(void));
#define SCENARIO(name, kind)                                                             \
    static void name(void);                                                              \
    __attribute__((constructor)) static void enrol_##name(void) { enrol(#name, kind, name); } \
    static void name(void)

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(3)))
#define OK(call) CHECK((call) == 0)

/* The last three arguments of a command. */
#define ALONE 0, NULL, NULL
#define GIVING(event) 0, NULL, event
#define AFTER(event) 1, event, NULL
#define AFTER_IF(condition, event) !!(condition), (condition) ? event : NULL, NULL

#define BUFFER(flags, memory) clCreateBuffer(context, flags, BYTES, memory, NULL)
#define PART(parent, offset, size) \
    later(clReleaseMemObject, clCreateSubBuffer(parent, 0, 0x1220, (size_t[]){offset, size}, NULL))
#define GATE() clCreateUserEvent(context, NULL)
#define FILL(queue, buffer, offset, size, ...) \
    OK(clEnqueueFillBuffer(queue, buffer, &(int){7}, 4, offset, size, __VA_ARGS__))
#define PUT(queue, buffer, blocking, from, ...) \
    OK(clEnqueueWriteBuffer(queue, buffer, blocking, 0, BYTES, from, __VA_ARGS__))
#define GET(queue, buffer, blocking, to, ...) \
    OK(clEnqueueReadBuffer(queue, buffer, blocking, 0, BYTES, to, __VA_ARGS__))
#define MAP(queue, buffer, flags, offset, size) \
    clEnqueueMapBuffer(queue, buffer, 1, flags, offset, size, ALONE, NULL)
#define UNMAP(queue, buffer, ...) OK(clEnqueueUnmapMemObject(queue, buffer, __VA_ARGS__))
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof(value), &(value)))
/* Runs 16 work-items, from `first`. */
#define RUN(queue, kernel, first, ...) \
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, &(size_t){first}, &(size_t){16}, NULL, __VA_ARGS__))
/* Adds 1 to 16 of a buffer's elements. */
#define ADD(queue, buffer, ...) (SET(add, 0, buffer), RUN(queue, add, 0, __VA_ARGS__))
