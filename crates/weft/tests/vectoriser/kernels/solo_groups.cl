// Work-groups of one work-item share a vector, each with its own local variables.
// run: global=37 local=1 words=64
kernel void k(global uint *data) {
    local uint counts[8];
    uint value = data[get_group_id(0)];
    for (int i = 0; i < 8; i++)
        counts[i] = i + value;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[value % 8]);
    data[get_group_id(0)] = counts[value / 8 % 8];
}
