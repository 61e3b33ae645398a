/* Mappings, and host memory under a transfer. */
#include <sys/mman.h>

#include "kit.h"

SCENARIO(launch_before_the_unmap, "use-while-mapped") {
    void *view = MAP(q1, a, WRITE, 0, BYTES);
    if (fixed)
        UNMAP(q1, a, view, ALONE);
    ADD(q1, a, ALONE); /* here */
    if (!fixed)
        UNMAP(q1, a, view, ALONE);
}

SCENARIO(write_while_mapped_for_reading, "use-while-mapped") {
    void *view = MAP(q1, a, READ, 0, BYTES);
    SET(look, !fixed, a), SET(look, fixed, b);
    RUN(q1, look, 0, ALONE); /* here */
    UNMAP(q1, a, view, ALONE);
}

SCENARIO(unmap_on_another_queue, "use-while-mapped") {
    handle *unmapped = new_event();
    UNMAP(q1, a, MAP(q1, a, WRITE, 0, BYTES), GIVING(unmapped));
    OK(clFlush(q1));
    GET(q2, a, 1, host, AFTER_IF(fixed, unmapped)); /* here */
}

SCENARIO(parent_of_a_mapped_sub_buffer, "use-while-mapped") {
    handle left = PART(a, 0, HALF), right = PART(a, HALF, HALF);
    void *view = MAP(q1, right, WRITE, 0, HALF);
    FILL(q1, fixed ? left : a, 0, HALF, ALONE); /* here */
    UNMAP(q1, right, view, ALONE);
}

SCENARIO(mappings_that_overlap, "use-while-mapped") {
    void *first = MAP(q1, a, WRITE, 0, HALF);
    void *second = MAP(q1, a, WRITE, fixed ? HALF : 64, HALF); /* here */
    UNMAP(q1, a, first, ALONE), UNMAP(q1, a, second, ALONE);
}

SCENARIO(coarse_memory_still_mapped, "use-while-mapped") {
    int *block = clSVMAlloc(context, fixed ? 1 << 10 : 0, BYTES, 0);
    OK(clEnqueueSVMMap(q1, 1, WRITE, block, BYTES, ALONE));
    memset(block, 0, BYTES);
    OK(clEnqueueSVMMemFill(q1, block, host, 4, 64, ALONE)); /* here */
    OK(clEnqueueSVMUnmap(q1, block, ALONE) || clFinish(q1));
    clSVMFree(context, block);
}

SCENARIO(empty_fill_of_a_mapped_buffer, "none") {
    void *view = MAP(q1, a, WRITE, 0, BYTES);
    FILL(q1, a, 0, 0, ALONE);
    UNMAP(q1, a, view, ALONE);
}

SCENARIO(two_maps_and_one_unmap, "missing-unmap") {
    void *first = MAP(q1, a, READ, 0, BYTES); /* here */
    void *second = MAP(q1, a, READ, 64, 64);
    UNMAP(q1, a, second, ALONE);
    if (fixed)
        UNMAP(q1, a, first, ALONE);
}

SCENARIO(block_freed_while_mapped, "missing-unmap") {
    void *block = clSVMAlloc(context, 0, BYTES, 0);
    OK(clEnqueueSVMMap(q1, 1, WRITE, block, BYTES, ALONE)); /* here */
    OK(fixed ? clEnqueueSVMUnmap(q1, block, ALONE) || clFinish(q1) : 0);
    clSVMFree(context, block);
}

SCENARIO(source_changed_behind_a_gate, "host-buffer-changed") {
    handle gate = later(clReleaseEvent, GATE());
    PUT(q1, a, 0, host, AFTER(&gate)); /* here */
    host[COUNT - 1] = !fixed;
    OK(clSetUserEventStatus(gate, 0) || clFinish(q1));
    host[0] = 1;
}

SCENARIO(source_changed_after_the_bytes_moved, "host-buffer-changed") {
    PUT(q1, a, 0, host, ALONE); /* here */
    OK(fixed ? clFinish(q1) : clFlush(q1));
    usleep(30000);
    host[5] = 1;
}

SCENARIO(one_array_for_every_upload, "host-buffer-changed") {
    for (int i = 0; i < 4; i++) {
        int value = i;
        OK(clEnqueueWriteBuffer(q1, a, fixed, 4 * i, 4, &value, ALONE)); /* here */
        if (i == 3)
            OK(clFinish(q1));
    }
}

SCENARIO(target_changed_before_a_read, "host-buffer-changed") {
    handle gate = later(clReleaseEvent, GATE());
    GET(q1, a, 0, host, AFTER(&gate)); /* here */
    host[3] = !fixed;
    OK(clSetUserEventStatus(gate, 0));
}

SCENARIO(target_changed_after_a_read, "host-buffer-changed") {
    FILL(q1, a, 0, BYTES, ALONE);
    GET(q1, a, 0, host, ALONE); /* here */
    OK(fixed ? clFinish(q1) : clFlush(q1));
    usleep(30000);
    host[3] = 1;
}

SCENARIO(source_freed, "host-buffer-changed") {
    void *source = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(clEnqueueWriteBuffer(q1, a, fixed, 0, 64, source, ALONE)); /* here */
    munmap(source, BYTES);
}

SCENARIO(change_between_the_rows, "host-buffer-changed") {
    size_t zero[] = {0, 0, 0}, box[] = {16, 8, 1};
    OK(clEnqueueWriteBufferRect(q1, a, 0, zero, zero, box, 0, 0, 64, 0, host, ALONE)); /* here */
    host[fixed ? 20 : 19] = 1;
}

SCENARIO(memory_in_place_changed_under_a_kernel, "host-buffer-changed") {
    static _Alignas(128) int memory[COUNT];
    handle buffer = later(clReleaseMemObject, BUFFER(USE_HOST, memory));
    ADD(q1, buffer, ALONE); /* here */
    void *view = fixed ? MAP(q1, buffer, WRITE, 0, BYTES) : NULL;
    memory[COUNT - 1] = 5;
    if (fixed)
        UNMAP(q1, buffer, view, ALONE);
}

SCENARIO(commands_change_the_array, "none") {
    PUT(q1, a, 0, host, ALONE);
    ADD(q1, a, ALONE);
    GET(q1, a, 0, host, ALONE);
    PUT(q1, b, 0, host, ALONE);
    ADD(q1, b, ALONE);
    GET(q1, b, 1, host, ALONE);
    CHECK(host[0] == 2);
}

SCENARIO(staging_in_a_mapping, "none") {
    handle pinned = later(clReleaseMemObject, BUFFER(ALLOC_HOST, NULL));
    int *staging = MAP(q1, pinned, WRITE, 0, BYTES);
    memset(staging, 0, BYTES);
    PUT(q1, a, 0, staging, ALONE);
    UNMAP(q1, pinned, staging, ALONE);
    ADD(q1, pinned, ALONE);
}

static sem_t finished;
static void on_upload(handle event, int state, void *unused) { host[0]++, sem_post(&finished); }
static void on_destroy(handle memory, void *unused) { host[0]++, sem_post(&finished); }

SCENARIO(callbacks_give_the_array_back, "none") {
    handle *done = new_event(), buffer = BUFFER(0, NULL);
    PUT(q1, a, 0, host, GIVING(done));
    OK(clSetEventCallback(*done, 0, on_upload, NULL) || clFlush(q1) || sem_wait(&finished));
    PUT(q1, buffer, 0, host, ALONE);
    OK(clSetMemObjectDestructorCallback(buffer, on_destroy, NULL) || clReleaseMemObject(buffer));
    OK(clFlush(q1) || sem_wait(&finished));
}

SCENARIO(unaligned_host_pointer, "misaligned-host-pointer") {
    static _Alignas(128) char memory[BYTES + 4];
    OK(clReleaseMemObject(BUFFER(USE_HOST, memory + 4 * !fixed))); /* here */
}

SCENARIO(same_upload_twice, "needless-copy") {
    PUT(q1, a, 1, host, ALONE);
    host[COUNT - 1] = fixed;
    PUT(q1, a, 1, host, ALONE); /* here */
}

SCENARIO(large_group_unasked, "large-work-group") {
    size_t size = 512, limit;
    OK(fixed ? clGetKernelWorkGroupInfo(add, device, 0x11b0, sizeof limit, &limit, NULL) : 0);
    SET(add, 0, a);
    OK(clEnqueueNDRangeKernel(q1, add, 1, NULL, &size, &size, ALONE)); /* here */
}
