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
// count: plans = 1, bar.warp.sync = 1, bar.sync = 1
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

// Each trip knows which of three buffers it has.
// run: global=64 local=32 n=20
// plan: 1x1x1
// count: mul.hi = 2, st.shared = 8
kernel void rotation(global int *out, int n) {
    local int rows[3][32];
    int own = get_local_id(0);
    rows[2][own] = out[get_global_id(0)];
    for (int step = 0; step < n; step++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        rows[step % 3][own] = rows[(step + 2) % 3][31 - own] + step;
    }
    out[get_global_id(0)] = rows[1][own];
}

// A column of a tile is spread over the banks.
// run: global=128 local=32
// plan: 1x1x1 work-items in a thread, 4 groups in a block, skewed
// count: ld.shared = 8, ld.shared.v4 = 0, st.shared = 8
kernel void columns(global const int *in, global int *out) {
    local int tile[8][32];
    int own = get_local_id(0), sum = 0;
    for (int row = 0; row < 8; row++)
        tile[row][own] = in[get_global_id(0) + 128 * row];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 8; k++)
        sum = 3 * sum + tile[0][8 * own + k];
    out[get_global_id(0)] = sum;
}

// A block takes two groups in turn, and updates a bin once for both.
// run: global=448 local=64
// plan: 1x1x1 work-items in a thread, a block for each group, 2 rounds.
// count: red.relaxed.gpu.global = 2, red.relaxed.cta.shared = 1
kernel void histogram(global const uchar *data, global uint *bins) {
    local uint partial[64];
    int own = get_local_id(0);
    partial[own] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&partial[data[get_global_id(0)] & 63]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (partial[own] != 0)
        atomic_add(&bins[own], partial[own]);
}

// Lanes leave a lock one at a time, so they wait for each other before they part for a ballot.
// run: global=40 local=40
// count: activemask = 2, bar.warp.sync = 1
kernel void after_a_lock(global uint *p) {
    uint seen, own = get_local_id(0);
    while ((seen = atomic_xchg(p, 7)) == 7) {}
    atomic_xchg(p, seen + 8);
    if (own % 3 != 0)
        p[1 + own] = sub_group_ballot(own % 2).x;
}

// A thread may have the whole depth of its group, while groups are stacked in the block.
// run: global=8,4,4 local=4,4,2
// plan: 1x1x2 work-items in a thread, 2 groups
// count: st.global = 2
kernel void deep(global int *out) {
    out[(get_global_id(2) * 4 + get_global_id(1)) * 8 + get_global_id(0)] = get_local_id(2) + 1;
}

// An exchange of halves retries, so the lanes that skip it may be ahead at the barrier.
// run: global=128 local=64
// plan: 1x1x1
// count: bar.warp.sync = 3, bar.sync = 1
kernel void after_an_exchange(global atomic_half *p, global int *out) {
    local int ids[64];
    int own = get_local_id(0);
    if (own % 3 == 0)
        atomic_exchange_explicit(p, as_half((ushort)7), memory_order_relaxed);
    ids[own] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = ids[63 - own];
}
