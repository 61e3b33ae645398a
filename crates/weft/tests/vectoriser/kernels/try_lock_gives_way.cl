// A loop that retries only while a lock is free is one try at it, and the loop around it waits.
// run: global=64 local=32 words=16
bool try_lock(volatile local uint *word) {
    uint seen = *word;
    while (!(seen & 1)) {
        uint found = atomic_cmpxchg(word, seen, seen | 1);
        if (found == seen)
            return true;
        seen = found;
    }
    return false;
}

kernel void k(global uint *total) {
    volatile local uint word;
    local uint sum;
    if (get_local_id(0) == 0)
        word = sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    while (!try_lock(&word)) {}
    sum += get_global_id(0);
    atomic_xchg(&word, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        total[get_group_id(0)] = sum;
}
