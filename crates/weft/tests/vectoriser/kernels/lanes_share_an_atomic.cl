// Lanes that share an address make one atomic, and each finds what it would have in its turn.
// options: -cl-std=CL3.0
// run: global=96 local=96 words=2400 args=20
// check-not: atomicrmw fadd
kernel void k(global const int *in, global int *shared, global int *found, int run) {
    int id = get_global_id(0), value = in[id] - 100;
    local int own[2];
    int first = 77;
    if (id == 0) {
        own[0] = own[1] = 0;
        shared[6] = first;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    found += id;
    found[0 * 96] = atomic_xchg(&shared[0], value);
    found[1 * 96] = atomic_max(&shared[1], value + id);
    found[2 * 96] = atomic_sub(&shared[2], value);
    found[3 * 96] = atomic_cmpxchg(&own[0], value & 1, value >> 1 & 1);
    // These share one in most vectors.
    found[4 * 96] = atomic_xor(&shared[16 + id / run], value);
    found[5 * 96] = atomic_xchg(&shared[32 + id / 32], value);
    if (value % 3 == 0 && id / 16 != 2) {
        found[6 * 96] = atomic_xchg(&shared[3], value);
        found[7 * 96] = atomic_min(&shared[4], value - id);
        found[8 * 96] = atomic_and(&shared[5], ~(1 << id / 12));
        found[9 * 96] = atomic_cmpxchg(&shared[6], value & 1 ? first : 0, id & 4 ? first : 0);
        found[10 * 96] = atomic_xchg(&own[1], value);
        volatile global atomic_float *sum = (volatile global atomic_float *)&shared[8];
        found[11 * 96] = as_int(atomic_fetch_add(sum, value * 0.1f));
        found[12 * 96] = atomic_load((volatile global atomic_int *)&shared[9]);
        atomic_store((volatile global atomic_int *)&shared[10], value);
    }
}
