// Each work-group waits for the one before it, and its lanes are along its columns.
// run: global=32,48 local=4,6 words=4096
kernel void k(global uint *data) {
    local uint shared;
    volatile global uint *done = data + 4000;
    size_t group = get_group_id(1) * 8 + get_group_id(0);
    size_t x = get_global_id(0), y = get_global_id(1);
    uint sum = 0;
    for (int i = 0; i < 9; i++)
        sum += data[(x * 64 + y + i) & 1023] + data[x * 64 + y + i];
    if (get_local_id(0) + get_local_id(1) == 0) {
        if (group)
            while (done[group - 1] != 1000) {}
        done[group] = 1000;
        shared = group;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    data[2100 + x * 48 + y] = sum + shared;
}
