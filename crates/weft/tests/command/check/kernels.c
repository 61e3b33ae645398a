/* Faults in kernels whose finding depends on what the host has said. */
#include "kit.h"

enum { WRITE_ONLY = 2, READ_ONLY = 4, FINE = 1 << 10 };

/* The kernel `k(global int *v)` with this body, which is on a marked line. */
#define KERNEL(body) kernel_of("kernel void k(global int *v) {\n" body " // here\n}")

static handle kernel_of(const char *source)
{
    handle own = later(clReleaseProgram, clCreateProgramWithSource(context, 1, &source, NULL, NULL));
    OK(clBuildProgram(own, 1, &device, "-DI=get_global_id(0)", NULL, NULL));
    return later(clReleaseKernel, clCreateKernel(own, "k", NULL));
}

static void run_on_buffer(handle kernel, handle buffer)
{
    SET(kernel, 0, buffer);
    RUN(q1, kernel, 0, ALONE);
}

static void run_on_block(handle kernel, uint64_t flags, size_t size)
{
    void *block = clSVMAlloc(context, flags | FINE, size, 4096);
    OK(clSetKernelArgSVMPointer(kernel, 0, block));
    RUN(q1, kernel, 0, ALONE);
    OK(clEnqueueSVMFree(q1, 1, &block, NULL, NULL, ALONE));
}

SCENARIO(write_past_a_sub_buffer_is_not_made, "out-of-bounds") {
    run_on_buffer(KERNEL("v[I] = 1;"), PART(a, 0, fixed ? 64 : 60));
    GET(q1, a, 1, host, ALONE);
    CHECK(host[14] == 1 && host[15] == fixed);
}

SCENARIO(write_past_a_block, "out-of-bounds") { run_on_block(KERNEL("v[I] = 1;"), 0, fixed ? 64 : 60); }

SCENARIO(buffer_partly_filled, "uninitialized-read") {
    handle buffer = later(clReleaseMemObject, BUFFER(0, NULL));
    FILL(q1, buffer, 0, fixed ? 64 : 60, ALONE);
    run_on_buffer(KERNEL("v[I] += 1;"), buffer);
}

SCENARIO(buffer_partly_written_through_a_mapping, "uninitialized-read") {
    handle buffer = later(clReleaseMemObject, BUFFER(0, NULL));
    UNMAP(q1, buffer, memset(MAP(q1, buffer, WRITE, 0, 64), 0, fixed ? 64 : 60), ALONE);
    run_on_buffer(KERNEL("v[I] += 1;"), buffer);
}

SCENARIO(read_only_parent, "access-flags") {
    handle parent = later(clReleaseMemObject, BUFFER(fixed ? WRITE_ONLY : READ_ONLY, NULL));
    run_on_buffer(KERNEL("v[I] = 1;"), PART(parent, 0, HALF));
}

SCENARIO(read_only_block, "access-flags") {
    run_on_block(KERNEL("v[I] = 1;"), fixed ? WRITE_ONLY : READ_ONLY, BYTES);
}

/* For the command's own tests. */
SCENARIO(intended_race, "other") {
    run_on_buffer(KERNEL("*v = I; /* weft: allow(data-race) */"), a);
}
