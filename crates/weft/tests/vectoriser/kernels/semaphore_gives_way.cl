// An addition that is taken back is no progress.
// run: global=64 local=32 words=16
kernel void k(global uint *total) {
    local int free;
    local uint sum;
    if (get_local_id(0) == 0)
        free = 1, sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    while (atomic_dec(&free) <= 0)
        atomic_inc(&free);
    sum += get_global_id(0);
    atomic_inc(&free);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        total[get_group_id(0)] = sum;
}
