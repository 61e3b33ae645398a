// A warp takes a whole group, so that its barriers cost next to nothing.
// run: global=1280 local=128 scratch=512
// plan: 4x1x1 work-items spread out in a thread, 4 groups
// count: bar.warp.sync = 8, bar.sync = 0, cvta = 0
kernel void tree(global const float *in, global float *sums, local float *scratch) {
    uint own = get_local_id(0);
    scratch[own] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint half_size = get_local_size(0) / 2; half_size > 0; half_size /= 2) {
        if (own < half_size)
            scratch[own] += scratch[own + half_size];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        sums[get_group_id(0)] = scratch[0];
}

// Tiles in local memory move as vectors.
// run: global=48,16 local=16,16
// plan: 4x2x1 work-items in a thread, 3 groups in a block.
// count: st.shared.v4 = 2, st.shared = 2, ld.shared.v2 = 4, ld.shared = 4
kernel void tiles(global const float *in, global float *out) {
    local float tile[16][16];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * 48 + get_global_id(0);
    tile[y][x] = in[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = tile[x][y];
}

// Work-items that have returned count as arrived, so each keeps a thread.
// run: global=128 local=64
// count: plans = 1, barrier.sync = 1
kernel void leavers(global int *out) {
    local int ids[64];
    int own = get_local_id(0);
    ids[own] = get_global_id(0);
    if (own % 3 == 0)
        return;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = ids[63 - own];
}

int peek(const int *p) {
    return *p + get_local_id(0) + (to_local(p) != 0) * 1000;
}

// A generic pointer reaches every space.
// run: global=24 local=12
// count: isspacep = 2, ld.u32 = 1
kernel void generic_pointers(global int *out) {
    local int shared[12];
    int own = 7, id = get_local_id(0);
    shared[id] = 3 * id;
    out[get_global_id(0)] = peek(id % 3 == 0 ? (int *)&own : id % 3 == 1 ? (int *)(shared + id) : (int *)(out + 99));
}

// A sum whose result nobody reads does not wait for it.
// run: global=128 local=64
// plan: 1x1x1
// count: red.relaxed.gpu.global = 1, atom = 0
kernel void counts(global uint *total) {
    atomic_add(total, get_local_id(0));
}
