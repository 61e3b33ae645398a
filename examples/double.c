// Doubles a vector, and reads the kernel's time from its event.
//
// Like many programs it asks for a GPU. `weft run --as-gpu` lets the CPU answer.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// A real program includes <CL/cl.h>. These few declarations let this one build without it.
typedef void *handle;
enum { DEVICE_TYPE_GPU = 1 << 2, QUEUE_PROFILING_ENABLE = 1 << 1, MEM_COPY_HOST_PTR = 1 << 5 };
enum { PROFILING_COMMAND_START = 0x1282, PROFILING_COMMAND_END = 0x1283 };
int clGetPlatformIDs(unsigned, handle *, unsigned *);
int clGetDeviceIDs(handle, uint64_t, unsigned, handle *, unsigned *);
handle clCreateContext(const intptr_t *, unsigned, const handle *, void (*)(void), void *, int *);
handle clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
handle clCreateProgramWithSource(handle, unsigned, const char **, const size_t *, int *);
int clBuildProgram(handle, unsigned, const handle *, const char *, void (*)(void), void *);
handle clCreateKernel(handle, const char *, int *);
int clSetKernelArg(handle, unsigned, size_t, const void *);
int clEnqueueNDRangeKernel(handle, handle, unsigned, const size_t *, const size_t *,
                           const size_t *, unsigned, const handle *, handle *);
int clEnqueueReadBuffer(handle, handle, unsigned, size_t, size_t, void *, unsigned,
                        const handle *, handle *);
int clGetEventProfilingInfo(handle, unsigned, size_t, void *, size_t *);
int clReleaseEvent(handle), clReleaseKernel(handle), clReleaseProgram(handle);
int clReleaseMemObject(handle), clReleaseCommandQueue(handle), clReleaseContext(handle);

static void check(int status, const char *step) {
    if (status != 0) {
        fprintf(stderr, "cannot %s: error %d\n", step, status);
        exit(1);
    }
}

enum { COUNT = 1 << 20 };
static float numbers[COUNT];

int main(void) {
    const char *source = "kernel void twice(global float *v) { v[get_global_id(0)] *= 2; }";
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i;

    int status;
    handle platform, device, event;
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, DEVICE_TYPE_GPU, 1, &device, NULL), "find a GPU");
    handle context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "create a context");
    handle queue = clCreateCommandQueue(context, device, QUEUE_PROFILING_ENABLE, &status);
    check(status, "create a queue");
    handle buffer = clCreateBuffer(context, MEM_COPY_HOST_PTR, sizeof numbers, numbers, &status);
    check(status, "create a buffer");
    handle program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "create a program");
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build the program");
    handle kernel = clCreateKernel(program, "twice", &status);
    check(status, "create the kernel");

    size_t items = COUNT;
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "set the argument");
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event), "launch");
    check(clEnqueueReadBuffer(queue, buffer, 1, 0, sizeof numbers, numbers, 0, NULL, NULL), "read");

    uint64_t start, end;
    check(clGetEventProfilingInfo(event, PROFILING_COMMAND_START, 8, &start, NULL), "get a time");
    check(clGetEventProfilingInfo(event, PROFILING_COMMAND_END, 8, &end, NULL), "get a time");
    for (int i = 0; i < COUNT; i++)
        check(numbers[i] != 2.0f * i, "confirm the result");
    printf("doubled %d numbers in %.3f ms\n", COUNT, (end - start) / 1e6);

    clReleaseEvent(event);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
