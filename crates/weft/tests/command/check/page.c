/* What the snippets of docs/pitfalls.md stand on. The test puts them in `snippets.h`. */
#include "kit.h"

typedef handle cl_event, cl_mem, cl_kernel;
typedef uint64_t cl_mem_flags;
enum { CL_FALSE, CL_TRUE, CL_COMPLETE = 0, CL_MAP_READ = 1, CL_MAP_WRITE = 2 };
enum { CL_MEM_READ_WRITE = 1, CL_MEM_READ_ONLY = 4, CL_MEM_COPY_HOST_PTR = 32 };

static const size_t n = 64, size = 256;
static _Thread_local cl_mem mine;
static pthread_barrier_t both;

static void other_work(void) { pthread_barrier_wait(&both); }

/* Runs the kernel in app.cl. */
static void launch(const char *name, int takes_image)
{
    const char *source = "#include \"app.cl\"";
    handle own = later(clReleaseProgram, clCreateProgramWithSource(context, 1, &source, NULL, NULL));
    OK(clBuildProgram(own, 1, &device, "-I.", NULL, NULL));
    for (int i = 0; i < n; i++)
        host[i] = i;
    uint32_t red_int[] = {0x10b0, 0x10d9};
    handle kernel = later(clReleaseKernel, clCreateKernel(own, name, NULL));
    handle out = later(clReleaseMemObject, clCreateBuffer(context, COPY_HOST, size, host, NULL));
    handle in = takes_image ? clCreateImage2D(context, COPY_HOST, red_int, 8, 8, 0, host, NULL)
                            : clCreateBuffer(context, COPY_HOST, size, host, NULL);
    later(clReleaseMemObject, in);
    SET(kernel, 0, out), SET(kernel, 1, in);
    OK(clEnqueueNDRangeKernel(q1, kernel, 1, NULL, &n, &(size_t){16}, ALONE));
}

static void (*shared_body)(void);
static void *with_own_buffer(void *which) { return mine = which ? a : b, shared_body(), NULL; }

static void run_host(void (*body)(void), int in_two_threads)
{
    SET(add, 0, a);
    shared_body = body;
    OK(pthread_barrier_init(&both, NULL, 2));
    in_two_threads ? in_threads(with_own_buffer, with_own_buffer, 0) : body();
}

#include "snippets.h"
