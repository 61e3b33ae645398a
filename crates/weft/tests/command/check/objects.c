/* References, kernels that threads share, and user events. */
#include <sys/wait.h>

#include "kit.h"

SCENARIO(buffer_never_released, "leaked-object") {
    handle buffer = BUFFER(0, NULL); /* here */
    OK(fixed ? clReleaseMemObject(buffer) : 0);
}

SCENARIO(event_of_each_turn, "leaked-object") {
    for (int i = 0; i < 50; i++)
        FILL(q1, a, 0, 4, GIVING(fixed ? NULL : &(handle){0})); /* here */
}

SCENARIO(context_retained, "leaked-object") {
    OK(clRetainContext(context)); /* here */
    OK(fixed ? clReleaseContext(context) : 0);
}

SCENARIO(block_never_freed, "leaked-object") {
    void *block = clSVMAlloc(context, 0, BYTES, 0); /* here */
    OK(fixed ? clEnqueueSVMFree(q1, 1, &block, NULL, NULL, ALONE) : 0);
}

static handle global;
__attribute__((destructor)) static void tidy(void) { OK(global ? clReleaseMemObject(global) : 0); }

SCENARIO(released_by_a_destructor, "none") { global = BUFFER(0, NULL); }

SCENARIO(child_exits_with_the_objects, "none") {
    if (!fork())
        exit(0);
    wait(NULL);
}

SCENARIO(parent_used_after_its_release, "released-object") {
    handle parent = BUFFER(COPY_HOST, host);
    PART(parent, 0, HALF);
    OK(fixed ? 0 : clReleaseMemObject(parent));
    GET(q1, parent, 1, host, ALONE); /* here */
    OK(fixed ? clReleaseMemObject(parent) : 0);
}

SCENARIO(released_twice, "released-object") {
    handle buffer = BUFFER(0, NULL);
    OK((fixed ? clRetainMemObject(buffer) : 0) || clReleaseMemObject(buffer));
    clReleaseMemObject(buffer); /* here */
}

SCENARIO(wait_for_a_released_event, "released-object") {
    handle done;
    ADD(q1, a, GIVING(&done));
    OK(fixed ? 0 : clReleaseEvent(done));
    clWaitForEvents(1, &done); /* here */
    OK(fixed ? clReleaseEvent(done) : 0);
}

SCENARIO(argument_released_before_the_launch, "released-object") {
    handle buffer = BUFFER(COPY_HOST, host);
    SET(add, 0, buffer);
    OK(fixed ? 0 : clReleaseMemObject(buffer));
    clEnqueueNDRangeKernel(q1, add, 1, NULL, &(size_t){16}, NULL, ALONE); /* here */
    OK(fixed ? clReleaseMemObject(buffer) : 0);
}

SCENARIO(block_freed_under_a_command, "released-object") {
    void *block = clSVMAlloc(context, 0, BYTES, 0);
    OK(clEnqueueSVMMemFill(q1, block, host, 4, BYTES, ALONE) || (fixed ? clFinish(q1) : 0));
    clSVMFree(context, block); /* here */
}

SCENARIO(block_used_after_its_free, "released-object") {
    void *block = clSVMAlloc(context, 0, BYTES, 0);
    clSVMFree(context, fixed ? NULL : block);
    OK(clEnqueueSVMMemFill(q1, block, host, 4, BYTES, ALONE)); /* here */
    OK(fixed ? clEnqueueSVMFree(q1, 1, &block, NULL, NULL, ALONE) : 0);
}

SCENARIO(handle_from_a_query, "none") {
    handle parent = BUFFER(COPY_HOST, host), part = PART(parent, 0, HALF);
    OK(clReleaseMemObject(parent));
    OK(clGetMemObjectInfo(part, 0x1107, sizeof parent, &parent, NULL));
    GET(q1, parent, 1, host, ALONE);
}

static void ask_status(handle event, int state, void *unused) { CHECK(status(event) == 0); }

SCENARIO(callback_of_a_released_event, "none") {
    handle gate = later(clReleaseEvent, GATE()), done;
    ADD(q1, a, 1, &gate, &done);
    OK(clSetEventCallback(done, 0, ask_status, NULL) || clReleaseEvent(done));
    OK(clSetUserEventStatus(gate, 0));
}

SCENARIO(calls_that_are_made_to_fail, "none") {
    CHECK(clReleaseMemObject(NULL) && clReleaseMemObject(q1) && clReleaseEvent(a));
    CHECK(clEnqueueWriteBuffer(q1, a, 0, 4, BYTES, host, ALONE));
    CHECK(!MAP(q1, a, WRITE, 4, BYTES) && clEnqueueUnmapMemObject(q1, a, host, ALONE));
    CHECK(!clEnqueueMapBuffer(q1, a, 1, WRITE, 0, BYTES, 1, NULL, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(q1, add, 1, NULL, &(size_t){512}, &(size_t){512}, ALONE));
    CHECK(!clCreateBuffer(context, 0, 0, NULL, NULL));
    host[0] = 1;
    FILL(q2, a, 0, BYTES, ALONE);
}

static handle counters[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_set;
static int is_locked, meets;

static void *launch_own_slot(void *which) {
    int slot = which != NULL;
    OK(is_locked ? pthread_mutex_lock(&lock) : 0);
    SET(counters[slot], 0, a), SET(counters[slot], 1, slot);
    if (meets)
        pthread_barrier_wait(&both_set);
    RUN(q1, counters[slot], 0, ALONE); /* here */
    OK(is_locked ? pthread_mutex_unlock(&lock) : 0);
    return NULL;
}

static void share_a_kernel(int clones, int in_turn) {
    counters[0] = counters[1] = later(clReleaseKernel, clCreateKernel(program, "count", NULL));
    if (clones)
        counters[1] = later(clReleaseKernel, clCloneKernel(counters[0], NULL));
    in_threads(launch_own_slot, launch_own_slot, in_turn);
}

SCENARIO(arguments_overwritten, "kernel-arg-race") {
    meets = !pthread_barrier_init(&both_set, NULL, 2);
    share_a_kernel(fixed, 0);
}

SCENARIO(one_quick_launch_each_with_no_lock, "kernel-arg-race") {
    is_locked = fixed;
    share_a_kernel(0, 0);
}

static void *set_a_few_times(void *unused) {
    for (int i = 0; i < 5; i++)
        SET(add, 0, a), usleep(1000);
    return NULL;
}

static void *launch_as_it_is(void *unused) { return RUN(q1, add, 0, ALONE), NULL; } /* here */

SCENARIO(one_thread_sets_as_another_launches, "kernel-arg-race") {
    SET(add, 0, a);
    in_threads(launch_as_it_is, set_a_few_times, fixed);
}

SCENARIO(threads_in_turn, "none") { share_a_kernel(0, 1); }

SCENARIO(threads_that_only_launch, "none") {
    SET(add, 0, a);
    in_threads(launch_as_it_is, launch_as_it_is, 0);
}

SCENARIO(gate_released_unset, "unfinished-user-event") {
    handle gate = GATE();
    ADD(q1, a, AFTER(&gate)); /* here */
    OK((fixed ? clSetUserEventStatus(gate, -1) : 0) || clReleaseEvent(gate));
}

SCENARIO(gate_that_nothing_waits_for, "none") { OK(clReleaseEvent(GATE())); }

SCENARIO(wait_before_the_set, "unfinished-user-event") {
    handle gate = later(clReleaseEvent, GATE());
    ADD(q1, a, AFTER(&gate));
    OK(fixed ? clSetUserEventStatus(gate, 0) : 0);
    int result = clEnqueueReadBuffer(q1, a, 1, 0, BYTES, host, ALONE); /* here */
    CHECK((result == 0) == fixed);
}

static handle shared_gate;
static void *await_gate(void *unused) { return clWaitForEvents(1, &shared_gate), NULL; } /* here */

static void *set_gate_late(void *unused) {
    usleep(fixed ? 700000 : 0);
    OK(fixed ? clSetUserEventStatus(shared_gate, 0) : 0);
    return NULL;
}

SCENARIO(thread_that_sets_it_late_or_never, "unfinished-user-event") {
    shared_gate = later(clReleaseEvent, GATE());
    in_threads(await_gate, set_gate_late, 0);
}

static void set_slowly(handle event, int state, void *unused) { set_gate_late(NULL); }

SCENARIO(slow_callback_sets_it_or_not, "unfinished-user-event") {
    handle start = later(clReleaseEvent, GATE()), *done = new_event();
    shared_gate = later(clReleaseEvent, GATE());
    OK(clEnqueueMarkerWithWaitList(q1, 1, &shared_gate, NULL));
    ADD(q2, a, 1, &start, done);
    OK(clSetEventCallback(*done, 0, set_slowly, NULL) || clFlush(q2));
    OK(clSetUserEventStatus(start, 0));
    clFinish(q1); /* here */
}

static sem_t called;
static void wake(handle event, int state, void *unused) { sem_post(&called); }

SCENARIO(wait_for_a_gated_callback, "unfinished-user-event") {
    handle gate = later(clReleaseEvent, GATE());
    OK(clSetEventCallback(gate, 0, wake, NULL)); /* here */
    OK((fixed ? clSetUserEventStatus(gate, 0) : 0) || sem_wait(&called));
}

static void *tick(void *unused) {
    while (usleep(10000) == 0) {}
    return NULL;
}

/* These two are for the command's own tests. */
SCENARIO(deadlock_beside_a_ticking_thread, "other") {
    OK(pthread_create(&(pthread_t){0}, NULL, tick, NULL));
    shared_gate = later(clReleaseEvent, GATE());
    await_gate(NULL);
}

SCENARIO(races_and_then_a_crash, "other") {
    for (int i = 0; i < 3; i++) {
        FILL(q1, a, 0, 4, ALONE);
        FILL(q2, a, 0, 4, ALONE); /* Shown as text: [2J */
        FILL(q1, b, 0, 4, ALONE);
        /* weft: allow(data-race, queue-race) */
        FILL(q2, b, 0, 4, ALONE);
        OK(clFinish(q1) || clFinish(q2));
    }
    if (!fixed)
        abort();
}
