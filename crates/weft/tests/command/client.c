/* An OpenCL program for the command's tests. It finds the loader at run time, needs no headers, and
 * exits with 0 if every result is right. Its argument names one of the scenarios at the end. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fenv.h>
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void *handle;
#define EVENTS uint32_t, const handle *, handle *
#define FUNCTIONS(X)                                                                        \
    X(int, clGetPlatformIDs, uint32_t, handle *, uint32_t *)                                \
    X(int, clGetDeviceIDs, handle, uint64_t, uint32_t, handle *, uint32_t *)                \
    X(int, clGetDeviceInfo, handle, uint32_t, size_t, void *, size_t *)                     \
    X(handle, clCreateContext, void *, uint32_t, handle *, void *, void *, int *)           \
    X(handle, clCreateCommandQueue, handle, handle, uint64_t, int *)                        \
    X(handle, clCreateBuffer, handle, uint64_t, size_t, void *, int *)                      \
    X(handle, clCreateProgramWithSource, handle, uint32_t, const char **, size_t *, int *)  \
    X(int, clBuildProgram, handle, uint32_t, handle *, const char *, void *, void *)        \
    X(handle, clCreateKernel, handle, const char *, int *)                                  \
    X(int, clSetKernelArg, handle, uint32_t, size_t, const void *)                          \
    X(handle, clCreateUserEvent, handle, int *)                                             \
    X(int, clSetUserEventStatus, handle, int)                                               \
    X(int, clFinish, handle)                                                                \
    X(int, clEnqueueReadBuffer, handle, handle, uint32_t, size_t, size_t, void *, EVENTS)   \
    X(int, clEnqueueNDRangeKernel, handle, handle, uint32_t, const size_t *, const size_t *, \
      const size_t *, EVENTS)
#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
FUNCTIONS(DECLARE)

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(3)))

enum { WIDTH = 192, HEIGHT = 96, COUNT = WIDTH * HEIGHT, GPU = 4, ANY = 0xffffffff };

/* A work-item that runs twice or never shows in `mix`, as does a wrong assumption about an argument. */
static const char *SOURCE =
    "kernel void mix(global uint *to, global const uint *from, uint rounds) {\n"
    "    size_t i = get_global_id(1) * 192 + get_global_id(0);\n"
    "    to[i] += 1;\n"
    "    uint x = from[i];\n"
    "    for (uint k = 0; k < rounds; k++) x = x * 5 + (x >> 7) + get_local_id(0);\n"
    "    to[i] += x;\n"
    "}\n"
    "kernel void meet(volatile global uint *v, uint all) {\n"
    "    atomic_inc(v);\n"
    "    while (atomic_add(v, 0) < all) {}\n"
    "}\n"
    "kernel void third(global float *v) { v[get_global_id(0)] /= 3; }\n";

static handle platform, device, context, queue, program, kernel, buffers[2];
static uint32_t expected[2][COUNT];

static void set_up(uint64_t type)
{
    uint32_t platforms = 0;
    CHECK(clGetPlatformIDs(1, &platform, &platforms) == 0 && platforms == 1);
    CHECK(clGetDeviceIDs(platform, type, 1, &device, NULL) == 0);
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    CHECK(queue = clCreateCommandQueue(context, device, 0, NULL));
    CHECK(program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL));
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL) == 0);
    CHECK(kernel = clCreateKernel(program, "mix", NULL));
    for (int b = 0; b < 2; b++) {
        for (int i = 0; i < COUNT; i++)
            expected[b][i] = i * (b + 2);
        CHECK(buffers[b] = clCreateBuffer(context, 1 | 32, sizeof expected[b], expected[b], NULL));
    }
}

static void mix(int from, uint32_t rounds, size_t local_width, size_t first_row)
{
    static uint32_t got[COUNT];
    size_t offset[] = {0, first_row}, global[] = {WIDTH, HEIGHT - first_row}, local[] = {local_width, 1};
    CHECK(clSetKernelArg(kernel, 0, sizeof(handle), &buffers[0]) == 0);
    CHECK(clSetKernelArg(kernel, 1, sizeof(handle), &buffers[from]) == 0);
    CHECK(clSetKernelArg(kernel, 2, sizeof rounds, &rounds) == 0);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, offset, global, local, 0, NULL, NULL) == 0);
    CHECK(clEnqueueReadBuffer(queue, buffers[0], 1, 0, sizeof got, got, 0, NULL, NULL) == 0);
    for (size_t i = first_row * WIDTH; i < COUNT; i++) {
        expected[0][i] += 1;
        uint32_t x = expected[from][i];
        for (uint32_t k = 0; k < rounds; k++)
            x = x * 5 + (x >> 7) + i % local_width;
        expected[0][i] += x;
    }
    CHECK(memcmp(got, expected[0], sizeof got) == 0);
}

static void twice(void)
{
    mix(1, 3, 32, 0);
    mix(1, 3, 32, 0);
}

/* Breaks each thing that code might assume, in more combinations than get their own. */
static void changing(void)
{
    static const size_t widths[] = {32, 1, 3, 64, 192};
    for (int turn = 0; turn < 60; turn++)
        mix(turn % 2, turn % 7, widths[turn % 5], turn % 3 == 2);
}

static void until_input_ends(void)
{
    struct pollfd input = {.fd = 0, .events = POLLIN};
    while (poll(&input, 1, 0) == 0)
        mix(1, 100, 32, 0);
    for (int turn = 0; turn < 5; turn++)
        mix(1, 100, 32, 0);
    changing();
}

static void forking(void)
{
    int status;
    twice();
    if (fork() == 0) {
        set_up(ANY);
        twice();
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    twice();
}

/* As many work-groups as the tests have threads, each waiting for the others. */
static void meeting(void)
{
    size_t global = 3, local = 1;
    uint32_t arrived = 0;
    handle meet = clCreateKernel(program, "meet", NULL);
    CHECK(clSetKernelArg(meet, 0, sizeof(handle), &buffers[0]) == 0);
    for (uint32_t turn = 1; turn <= 20; turn++) {
        /* The launches in which nobody waits teach the device that the kernel is tiny. */
        uint32_t all = turn % 10 ? 0 : 3 * turn;
        CHECK(clSetKernelArg(meet, 1, sizeof all, &all) == 0);
        CHECK(clEnqueueNDRangeKernel(queue, meet, 1, NULL, &global, &local, 0, NULL, NULL) == 0);
    }
    CHECK(clEnqueueReadBuffer(queue, buffers[0], 1, 0, sizeof arrived, &arrived, 0, NULL, NULL) == 0);
    CHECK(arrived == 60);
}

static void *divide_rounding_down(void *unused)
{
    static float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = 1;
    size_t count = COUNT;
    handle third = clCreateKernel(program, "third", NULL);
    handle buffer = clCreateBuffer(context, 1 | 32, sizeof values, values, NULL);
    CHECK(clSetKernelArg(third, 0, sizeof buffer, &buffer) == 0);
    fesetround(FE_DOWNWARD);
    CHECK(clEnqueueNDRangeKernel(queue, third, 1, NULL, &count, NULL, 0, NULL, NULL) == 0);
    CHECK(clEnqueueReadBuffer(queue, buffer, 1, 0, sizeof values, values, 0, NULL, NULL) == 0);
    volatile float one = 1;
    CHECK(one / 3 == 0x1.555554p-2f);
    for (int i = 0; i < COUNT; i++)
        CHECK(values[i] == 0x1.555556p-2f);
    return unused;
}

/* A thread with a small stack and its own rounding mode. */
static void odd_thread(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    CHECK(pthread_create(&thread, &small, divide_rounding_down, NULL) == 0);
    pthread_join(thread, NULL);
}

/* One queue divides and another reads, three times. A user event holds back the first launch. */
static void relay(void)
{
    size_t count = COUNT;
    handle reader = clCreateCommandQueue(context, device, 0, NULL), launched;
    handle third = clCreateKernel(program, "third", NULL), gate = clCreateUserEvent(context, NULL);
    CHECK(clSetKernelArg(third, 0, sizeof(handle), buffers) == 0);
    for (int turn = 0; turn < 3; turn++) {
        const handle *first = turn == 0 ? &gate : NULL;
        CHECK(clEnqueueNDRangeKernel(queue, third, 1, NULL, &count, NULL, !!first, first, &launched) == 0);
        CHECK(clEnqueueReadBuffer(reader, *buffers, 0, 0, 4 * count, *expected, 1, &launched, NULL) == 0);
        CHECK(!first || clSetUserEventStatus(gate, 0) == 0);
        CHECK(clFinish(reader) == 0);
        usleep(20000);
    }
}

static void crash(void)
{
    size_t count = COUNT;
    handle third = clCreateKernel(program, "third", NULL);
    twice();
    CHECK(clSetKernelArg(third, 0, sizeof(handle), NULL) == 0);
    CHECK(clEnqueueNDRangeKernel(queue, third, 1, NULL, &count, NULL, 0, NULL, NULL) == 0);
    clFinish(queue);
}

/* A thread that is awake may still be starting, or moving between processors. */
static int is_awake(int thread)
{
    char path[64], state = 'S';
    sprintf(path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    int is_read = file && fscanf(file, "%*[^)]) %c", &state) == 1;
    if (file)
        fclose(file);
    return is_read && state != 'S';
}

/* Lists the CPU's compute units, the first byte of each GPU's UUID, and each thread's processors. */
static void share(void)
{
    enum { COMPUTE_UNITS = 0x1002, UUID = 0x106a };
    uint32_t units, count;
    handle gpus[8];
    twice();
    glob_t tasks;
    CHECK(glob("/proc/self/task/*", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        int id = atoi(strrchr(tasks.gl_pathv[i], '/') + 1);
        cpu_set_t set;
        while (id != getpid() && is_awake(id))
            usleep(1000);
        if (sched_getaffinity(id, sizeof set, &set) != 0)
            continue;
        printf(id == getpid() ? "main" : "weft");
        for (int processor = 0; processor < CPU_SETSIZE; processor++)
            if (CPU_ISSET(processor, &set))
                printf(" %d", processor);
        puts("");
    }
    CHECK(clGetDeviceInfo(device, COMPUTE_UNITS, sizeof units, &units, NULL) == 0);
    printf("units %u\n", units);
    clGetDeviceIDs(platform, GPU, 8, gpus, &count);
    for (uint32_t i = 0; i < count && i < 8; i++) {
        uint8_t uuid[16];
        CHECK(clGetDeviceInfo(gpus[i], UUID, sizeof uuid, uuid, NULL) == 0);
        printf("gpu %d\n", uuid[0]);
    }
}

static void size(void)
{
    enum { COMPUTE_UNITS = 0x1002, GLOBAL_MEMORY = 0x101F };
    uint32_t units;
    uint64_t bytes;
    CHECK(clGetDeviceInfo(device, COMPUTE_UNITS, sizeof units, &units, NULL) == 0);
    CHECK(clGetDeviceInfo(device, GLOBAL_MEMORY, sizeof bytes, &bytes, NULL) == 0);
    printf("%u units, %u MiB\n", units, (unsigned)(bytes >> 20));
}

int main(int argc, char **argv)
{
    static const struct { const char *name; uint64_t device; void (*run)(void); } SCENARIOS[] = {
        {"twice", ANY, twice},         {"gpu", GPU, twice},       {"changing", ANY, changing},
        {"hot", ANY, until_input_ends}, {"forking", ANY, forking}, {"odd-thread", ANY, odd_thread},
        {"meeting", ANY, meeting},      {"relay", ANY, relay},    {"crash", ANY, crash},
        {"share", ANY, share},          {"size", ANY, size},
    };
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    CHECK(loader && argc == 2);
    alarm(300);
    CHECK(pthread_setname_np(pthread_self(), "</script><i>\x1b\"") == 0); /* Tools keep it as text. */
#define BIND(result, name, ...) CHECK(name = dlsym(loader, #name));
    FUNCTIONS(BIND)
    for (size_t i = 0; i < sizeof SCENARIOS / sizeof *SCENARIOS; i++) {
        if (strcmp(SCENARIOS[i].name, argv[1]) == 0) {
            set_up(SCENARIOS[i].device);
            SCENARIOS[i].run();
            return 0;
        }
    }
    return 4;
}
