/* With no argument, lists the scenarios and their kinds. With a name, runs that one, or its correct
 * twin if there is another argument. */
#include "kit.h"

static const char *SOURCE =
    "kernel void add(global int *v) { v[get_global_id(0)] += 1; }\n"
    "kernel void look(global int *from, global int *to) {\n"
    "    to[get_global_id(0)] = from[get_global_id(0)];\n"
    "}\n"
    "kernel void count(global int *v, int slot) { atomic_inc(v + slot); }\n";

int fixed, host[COUNT];
handle device, context, program, q1, q2, unordered, add, look, a, b;

static struct { const char *name, *kind; void (*body)(void); } scenarios[128];
static struct { int (*release)(handle); handle object; } owned[64];
static int scenario_count, owned_count;

void enrol(const char *name, const char *kind, void (*body)(void))
{
    scenarios[scenario_count].name = name;
    scenarios[scenario_count].kind = kind;
    scenarios[scenario_count++].body = body;
}

handle later(int (*release)(handle), handle object)
{
    owned[owned_count].release = release;
    return owned[owned_count++].object = object;
}

handle *new_event(void)
{
    later(clReleaseEvent, NULL);
    return &owned[owned_count - 1].object;
}

int status(handle event)
{
    int value;
    OK(clGetEventInfo(event, 0x11d3, sizeof value, &value, NULL));
    return value;
}

void in_threads(void *(*first)(void *), void *(*second)(void *), int in_turn)
{
    pthread_t threads[2];
    OK(pthread_create(&threads[0], NULL, first, (void *)0));
    if (in_turn)
        OK(pthread_join(threads[0], NULL));
    OK(pthread_create(&threads[1], NULL, second, (void *)1));
    if (!in_turn)
        OK(pthread_join(threads[0], NULL));
    OK(pthread_join(threads[1], NULL));
}

static void run(void (*body)(void))
{
    handle platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, 0xffffffff, 1, &device, NULL));
    context = later(clReleaseContext, clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    q1 = later(clReleaseCommandQueue, clCreateCommandQueue(context, device, 0, NULL));
    q2 = later(clReleaseCommandQueue, clCreateCommandQueue(context, device, 0, NULL));
    unordered = clCreateCommandQueue(context, device, OUT_OF_ORDER, NULL);
    later(clReleaseCommandQueue, unordered);
    program = later(clReleaseProgram, clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL));
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    add = later(clReleaseKernel, clCreateKernel(program, "add", NULL));
    look = later(clReleaseKernel, clCreateKernel(program, "look", NULL));
    a = later(clReleaseMemObject, BUFFER(COPY_HOST, host));
    b = later(clReleaseMemObject, BUFFER(COPY_HOST, host));
    body();
    OK(clFinish(q1) || clFinish(q2) || clFinish(unordered));
    while (owned_count--)
        if (owned[owned_count].object)
            OK(owned[owned_count].release(owned[owned_count].object));
}

int main(int count, char **arguments)
{
    /* A hang fails the test. */
    alarm(60);
    fixed = count > 2;
    for (int i = 0; i < scenario_count; i++) {
        if (count == 1)
            printf("%s %s\n", scenarios[i].name, scenarios[i].kind);
        else if (!strcmp(arguments[1], scenarios[i].name))
            return run(scenarios[i].body), 0;
    }
    return count > 1;
}
