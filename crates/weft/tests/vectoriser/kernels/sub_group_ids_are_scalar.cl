// What a sub-group has in common is a scalar, so its rows are plain loads and its barrier costs nothing.
// run: global=128 local=64 words=1024 args=3
// check-not: gather
// check-not: scatter
kernel void k(global const uint *in, global uint *out, int turns) {
    local uint tile[4][16];
    uint team = get_sub_group_id(), lane = get_sub_group_local_id(), sum = 0;
    for (int turn = 0; turn < turns; turn++) {
        tile[team][lane] = in[sub_group_reduce_min(in[get_global_id(0)] + turn) + lane];
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        sum = 3 * sum + tile[team][15 - lane];
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}
