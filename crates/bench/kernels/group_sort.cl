// A bitonic sort of each group's keys in local memory. Each work-item compares one pair.
kernel void group_sort(global const uint *in, global uint *out, local uint *keys) {
    uint lid = get_local_id(0), pairs = get_local_size(0), first = get_group_id(0) * 2 * pairs;
    keys[lid] = in[first + lid];
    keys[lid + pairs] = in[first + lid + pairs];
    for (uint run = 1; run <= pairs; run *= 2)
        for (uint gap = run; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint low = 2 * lid - (lid & (gap - 1));
            uint a = keys[low], b = keys[low + gap];
            if ((a > b) == ((lid & run) == 0)) {
                keys[low] = b;
                keys[low + gap] = a;
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[first + lid] = keys[lid];
    out[first + lid + pairs] = keys[lid + pairs];
}
