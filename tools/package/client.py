"""Runs a kernel on every OpenCL platform in one process, and says whether each was right."""

import numpy as np
import pyopencl as cl

SOURCE = "kernel void square(global int *v) { int i = get_global_id(0); v[i] *= v[i]; }"

for platform in cl.get_platforms():
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)
    numbers = np.arange(4096, dtype=np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
    cl.Program(context, SOURCE).build().square(queue, numbers.shape, None, buffer)
    squares = np.empty_like(numbers)
    cl.enqueue_copy(queue, squares, buffer)
    print(f"{platform.name}: {'right' if np.array_equal(squares, numbers**2) else 'WRONG'}")
