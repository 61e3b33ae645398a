"""Heat spreads over a plate whose rows are divided among MPI ranks.

Before each step, neighbours exchange their edge rows. Run it as `mpirun -n 4 python heat_mpi.py`.
"""

import numpy as np
import pyopencl as cl
from mpi4py import MPI

SIDE, STEPS = 256, 100
SOURCE = """
kernel void spread(global const float *old, global float *new, int width) {
    int x = get_global_id(0), at = (get_global_id(1) + 1) * width + x;
    float left = x > 0 ? old[at - 1] : 0, right = x + 1 < width ? old[at + 1] : 0;
    new[at] = 0.2f * (old[at] + left + right + old[at - width] + old[at + width]);
}
"""


def simulate(
    ranks: MPI.Intracomm, queue: cl.CommandQueue, plate: np.ndarray
) -> list[np.ndarray] | None:
    """Gives the first rank every rank's rows after the last step."""
    rows = np.array_split(plate, ranks.size)[ranks.rank]
    height, row_bytes = len(rows), rows[0].nbytes
    above = ranks.rank - 1 if ranks.rank > 0 else MPI.PROC_NULL
    below = ranks.rank + 1 if ranks.rank + 1 < ranks.size else MPI.PROC_NULL
    # The first and the last row of a buffer are the halo: copies of the neighbours' edges.
    padded = np.pad(rows, ((1, 1), (0, 0)))
    old, new = (
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=padded) for _ in range(2)
    )
    spread = cl.Program(queue.context, SOURCE).build().spread
    for _ in range(STEPS):
        for edge, to, halo, source in (1, above, height + 1, below), (height, below, 0, above):
            sent, received = np.empty(SIDE, np.float32), np.zeros(SIDE, np.float32)
            cl.enqueue_copy(queue, sent, old, src_offset=edge * row_bytes)
            ranks.Sendrecv(sent, dest=to, recvbuf=received, source=source)
            cl.enqueue_copy(queue, old, received, dst_offset=halo * row_bytes)
        spread(queue, (SIDE, height), None, old, new, np.int32(SIDE))
        old, new = new, old
    cl.enqueue_copy(queue, padded, old)
    return ranks.gather(padded[1:-1])


def main() -> None:
    # Weft offers each rank only its own cores and GPUs. The GPUs come last.
    device = cl.get_platforms()[0].get_devices()[-1]
    queue, world = cl.CommandQueue(cl.Context([device])), MPI.COMM_WORLD
    print(f"rank {world.rank} has {device.max_compute_units} compute units of {device.name}")
    plate = np.random.default_rng(1).random((SIDE, SIDE), np.float32)
    if parts := simulate(world, queue, plate):
        alone = simulate(MPI.COMM_SELF, queue, plate)
        assert alone and np.array_equal(np.vstack(parts), alone[0]), "the results differ"
        print(f"{world.size} ranks give the same plate as one")


if __name__ == "__main__":
    main()
