// A lane that holds a lock goes on to release it while its neighbours spin.
// run: global=96 local=32 words=16
kernel void k(global uint *total) {
    local int lock;
    local uint sum;
    if (get_local_id(0) == 0)
        lock = sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    while (atomic_cmpxchg(&lock, 0, 1) != 0) {}
    sum += get_global_id(0);
    atomic_xchg(&lock, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        total[get_group_id(0)] = sum;
}
