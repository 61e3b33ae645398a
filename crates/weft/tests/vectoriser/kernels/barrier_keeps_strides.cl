// Indices are recomputed after a barrier, even one that advances in the loop, so nothing is gathered.
// run: global=128 local=64 words=1024 args=5
// check-not: gather
// check-not: scatter
kernel void k(global uint *data, int turns) {
    local uint shared[64];
    int lid = get_local_id(0), at = get_global_id(0);
    uint sum = 0;
    for (int turn = 0; turn < turns; turn++, at += 128) {
        shared[lid] = data[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        sum = sum * 3 + shared[63 - lid];
        barrier(CLK_LOCAL_MEM_FENCE);
        data[at] = sum;
    }
}
