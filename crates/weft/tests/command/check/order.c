/* Commands in no order, and queues that are not flushed. */
#include "kit.h"

SCENARIO(copy_of_what_a_kernel_writes, "queue-race") {
    handle *written = new_event();
    ADD(q1, a, GIVING(written));
    OK(clFlush(q1));
    OK(clEnqueueCopyBuffer(q2, a, b, 0, 0, BYTES, AFTER_IF(fixed, written))); /* here */
}

SCENARIO(sleep_in_place_of_a_wait, "queue-race") {
    FILL(q1, a, 0, BYTES, ALONE);
    OK(fixed ? clFinish(q1) : clFlush(q1));
    usleep(30000);
    GET(q2, a, 1, host, ALONE); /* here */
}

SCENARIO(write_after_a_read, "queue-race") {
    handle *read = new_event();
    GET(q1, a, 0, host, GIVING(read));
    OK(fixed ? clWaitForEvents(1, read) : 0);
    FILL(q2, a, BYTES - 4, 4, ALONE); /* here */
}

SCENARIO(wait_for_too_early_an_event, "queue-race") {
    handle *first = new_event(), *second = new_event();
    FILL(q1, a, 0, HALF, GIVING(first));
    FILL(q1, a, HALF, HALF, GIVING(second));
    OK(clFlush(q1));
    GET(q2, a, 1, host, AFTER(fixed ? second : first)); /* here */
}

SCENARIO(ranges_that_share_an_element, "queue-race") {
    FILL(q1, a, 0, fixed ? HALF : HALF + 4, ALONE);
    FILL(q2, a, HALF, HALF, ALONE); /* here */
}

SCENARIO(sub_buffers_that_overlap, "queue-race") {
    handle left = PART(a, 0, HALF), right = PART(a, fixed ? HALF : HALF - 128, HALF);
    FILL(q1, left, 0, HALF, ALONE);
    ADD(q2, right, ALONE); /* here */
}

SCENARIO(columns_that_overlap, "queue-race") {
    size_t zero[] = {0, 0, 0}, next[] = {fixed ? 16 : 15, 0, 0}, box[] = {16, 8, 1};
    OK(clEnqueueWriteBufferRect(q1, a, 0, zero, zero, box, 64, 0, 0, 0, host, ALONE));
    OK(clEnqueueWriteBufferRect(q2, a, 0, next, zero, box, 64, 0, 0, 0, host, ALONE)); /* here */
}

SCENARIO(kernels_whose_elements_overlap, "queue-race") {
    ADD(q1, a, ALONE);
    RUN(q2, add, fixed ? 16 : 15, ALONE); /* here */
}

SCENARIO(tiles_of_an_image, "queue-race") {
    uint32_t rgba8[] = {0x10b5, 0x10d2};
    handle image = later(clReleaseMemObject, clCreateImage2D(context, 0, rgba8, 8, 8, 0, 0, NULL));
    size_t zero[] = {0, 0, 0}, next[] = {fixed ? 4 : 3, 0, 0}, box[] = {4, 8, 1};
    OK(clEnqueueFillImage(q1, image, host, zero, box, ALONE));
    OK(clEnqueueFillImage(q2, image, host, next, box, ALONE)); /* here */
}

SCENARIO(two_readers, "none") {
    SET(look, 0, a), SET(look, 1, b);
    RUN(q1, look, 0, ALONE);
    GET(q2, a, 1, host, ALONE);
}

SCENARIO(marker_in_place_of_a_barrier, "queue-race") {
    ADD(unordered, a, ALONE);
    OK((fixed ? clEnqueueBarrierWithWaitList : clEnqueueMarkerWithWaitList)(unordered, ALONE));
    ADD(unordered, a, ALONE); /* here */
}

SCENARIO(blocking_read_out_of_order, "queue-race") {
    FILL(unordered, a, 0, BYTES, ALONE);
    if (fixed)
        OK(clFinish(unordered));
    else
        GET(unordered, b, 1, host, ALONE);
    GET(unordered, a, 1, host, ALONE); /* here */
}

SCENARIO(race_among_many_unordered, "queue-race") {
    for (int i = 0; i < 200; i++)
        FILL(unordered, a, 4 * (fixed || i < 199 ? i : 3), 4, ALONE); /* here */
}

SCENARIO(order_through_a_third_queue, "none") {
    handle *first = new_event(), *second = new_event();
    ADD(q1, a, GIVING(first));
    OK(clEnqueueMarkerWithWaitList(unordered, 1, first, second));
    OK(clFlush(q1) || clFlush(unordered));
    GET(q2, a, 1, host, AFTER(second));
    CHECK(host[0] == 1);
}

SCENARIO(two_reads_into_one_array, "queue-race") {
    GET(q1, a, 0, host, ALONE);
    GET(fixed ? q1 : q2, b, 0, host, ALONE); /* here */
}

SCENARIO(gate_opened_before_the_wait, "queue-race") {
    handle gate = later(clReleaseEvent, GATE());
    FILL(q1, a, 0, BYTES, ALONE);
    ADD(q2, a, AFTER(&gate)); /* here */
    OK((fixed ? clFinish(q1) : 0) || clSetUserEventStatus(gate, 0));
}

static void open_gate(handle event, int state, void *gate) { OK(clSetUserEventStatus(gate, 0)); }

SCENARIO(order_through_a_callback, "none") {
    handle gate = later(clReleaseEvent, GATE()), *done = new_event();
    ADD(q1, a, GIVING(done));
    OK(clSetEventCallback(*done, 0, open_gate, gate) || clFlush(q1));
    GET(q2, a, 1, host, AFTER(&gate));
    CHECK(host[0] == 1);
}

static void *fill_and_finish(void *which) {
    FILL(which ? q2 : q1, a, 0, BYTES, ALONE); /* here */
    OK(clFinish(which ? q2 : q1));
    return NULL;
}

SCENARIO(threads_that_each_finish, "queue-race") {
    in_threads(fill_and_finish, fill_and_finish, fixed);
}

SCENARIO(read_after_an_unflushed_event, "missing-flush") {
    handle *done = new_event();
    ADD(q1, a, GIVING(done));
    OK(fixed ? clFlush(q1) : 0);
    GET(q2, a, 1, host, AFTER(done)); /* here */
}

SCENARIO(queues_finished_in_the_wrong_order, "missing-flush") {
    handle *done = new_event();
    FILL(q1, a, 0, BYTES, GIVING(done));
    ADD(q2, a, AFTER(done)); /* here */
    OK(clFinish(fixed ? q1 : q2));
}

SCENARIO(flush_before_the_command, "missing-flush") {
    handle *done = new_event();
    OK(clFlush(q1));
    FILL(q1, a, 0, BYTES, GIVING(done));
    if (fixed)
        GET(q1, b, 1, host, ALONE);
    GET(q2, a, 1, host, AFTER(done)); /* here */
}

SCENARIO(unflushed_two_queues_away, "missing-flush") {
    handle *first = new_event(), *second = new_event();
    FILL(q1, a, 0, BYTES, GIVING(first));
    OK(clEnqueueMarkerWithWaitList(unordered, 1, first, second)); /* here */
    OK(clFlush(unordered) || (fixed ? clFlush(q1) : 0));
    GET(q2, a, 1, host, AFTER(second));
}

SCENARIO(polling_without_a_flush, "missing-flush") {
    handle *done = new_event();
    ADD(q1, a, GIVING(done));
    OK(fixed ? clFlush(q1) : 0);
    for (int state = 1; state > 0;)
        OK(clGetEventInfo(*done, 0x11d3, sizeof state, &state, NULL)); /* here */
    GET(q2, a, 1, host, ALONE);
}

SCENARIO(one_look_at_a_status, "none") {
    handle *done = new_event();
    ADD(q1, a, GIVING(done));
    status(*done);
    OK(clWaitForEvents(1, done));
    CHECK(status(*done) == 0);
}

static handle *produced;
static sem_t handed;

static void *produce(void *unused) {
    FILL(q1, a, 0, BYTES, GIVING(produced));
    sem_post(&handed);
    usleep(30000);
    OK(fixed ? clFlush(q1) : 0);
    return NULL;
}

static void *consume(void *unused) {
    sem_wait(&handed);
    GET(q2, a, 1, host, AFTER(produced)); /* here */
    OK(clFlush(q2));
    return NULL;
}

SCENARIO(another_thread_flushes_or_not, "missing-flush") {
    produced = new_event();
    in_threads(produce, consume, !fixed);
}
