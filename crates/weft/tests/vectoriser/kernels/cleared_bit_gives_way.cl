// A compare-and-swap that expects the last value without its lock bit waits for the lock.
// run: global=64 local=32 words=16
kernel void k(global uint *total) {
    volatile local uint word;
    if (get_local_id(0) == 0)
        word = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint open;
    do
        open = word & ~1u;
    while (atomic_cmpxchg(&word, open, open | 1) != open);
    atomic_xchg(&word, open + 2 * get_global_id(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        total[get_group_id(0)] = word;
}
