// Additions that the kernel never reads are summed first, also when they collide in the table.
// run: global=4096 local=64 words=4400
// check-choice: %sums = alloca
kernel void k(global const uint *in, global uint *bins) {
    uint value = in[get_global_id(0)];
    atomic_add(&bins[value * 16], value);
    if (value & 1)
        atomic_inc(&bins[1]);
}
