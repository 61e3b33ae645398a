"""Dask's workers blur the tiles of an image.

Run it as `python blur_dask.py`, which starts two workers here, or pass a scheduler's address.
"""

import sys

import numpy as np
import pyopencl as cl
from distributed import Client, LocalCluster

SIDE, TILE, RADIUS = 768, 256, 2
SOURCE = """
kernel void blur(global const uchar *padded, global uchar *out, int radius) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    int span = 2 * radius + 1, sum = 0;
    for (int row = y; row < y + span; row++)
        for (int column = x; column < x + span; column++)
            sum += padded[row * (width + 2 * radius) + column];
    out[y * width + x] = sum / (span * span);
}
"""


def device() -> cl.Device:
    """Weft offers each worker only its own cores and GPUs. The GPUs come last."""
    return cl.get_platforms()[0].get_devices()[-1]


def blur(padded: np.ndarray) -> np.ndarray:
    """Blurs a square that has a border of `RADIUS` pixels, and gives it without the border."""
    queue = cl.CommandQueue(cl.Context([device()]))
    out = np.empty((len(padded) - 2 * RADIUS,) * 2, np.uint8)
    source = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=padded.copy())
    target = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, out.nbytes)
    program = cl.Program(queue.context, SOURCE).build()
    program.blur(queue, out.shape, None, source, target, np.int32(RADIUS))
    cl.enqueue_copy(queue, out, target)
    return out


def main() -> None:
    image = np.random.default_rng(1).integers(0, 256, (SIDE, SIDE), np.uint8)
    padded = np.pad(image, RADIUS, mode="edge")
    cuts = [slice(start, start + TILE + 2 * RADIUS) for start in range(0, SIDE, TILE)]
    cluster = (
        sys.argv[1]
        if sys.argv[1:]
        else LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
    )
    with Client(cluster) as client:
        for worker, units in client.run(lambda: device().max_compute_units).items():
            print(f"{worker} has {units} compute units")
        tiles = client.gather([client.map(blur, [padded[y, x] for x in cuts]) for y in cuts])
    assert np.array_equal(np.block(tiles), blur(padded)), "the results differ"
    print(f"{len(cuts) ** 2} tiles give the same image as one process")


if __name__ == "__main__":
    main()
