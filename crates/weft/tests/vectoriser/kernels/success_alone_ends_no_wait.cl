// A loop that goes round after its compare-and-swap has succeeded waits for something else.
// run: global=64 local=32 words=16
kernel void k(global uint *total) {
    volatile local uint word;
    local uint sum;
    if (get_local_id(0) == 0)
        word = sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint seen;
    do
        seen = word;
    while (atomic_cmpxchg(&word, seen, seen | 1) != seen || seen & 1);
    sum += get_global_id(0);
    atomic_xchg(&word, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        total[get_group_id(0)] = sum;
}
