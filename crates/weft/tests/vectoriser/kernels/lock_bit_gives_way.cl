// A loop that retries with the value it last saw still waits while that value says "locked".
// run: global=64 local=32 words=16
kernel void k(global uint *total) {
    volatile local uint word;
    if (get_local_id(0) == 0)
        word = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint seen;
    do
        seen = word;
    while (seen & 1 || atomic_cmpxchg(&word, seen, seen | 1) != seen);
    atomic_xchg(&word, seen + 2 * get_global_id(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        total[get_group_id(0)] = word;
}
