// An index is recomputed after a barrier even if it is long, as LLVM's remainders make it.
// run: global=32,4 local=16,4 words=4096 args=5
// check-not: gather
// check-not: scatter
kernel void k(global uint *data, int turns) {
    local uint tile[4][33];
    int e = get_local_id(1) * 16 + get_local_id(0) + 64;
    int row = e >> 5, at = (get_group_id(0) * 4 + row) * 32 + e + row * -32;
    uint sum = 0;
    for (int turn = 0; turn < turns; turn++) {
        tile[row][e + row * -32] = data[at] + sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        sum = sum * 3 + tile[2 + turn % 2][get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    data[at] = sum;
}
