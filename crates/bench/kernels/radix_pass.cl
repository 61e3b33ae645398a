// The local step of a radix sort: each group orders its keys by four bits, one split at a time.
#define GROUP 128

uint inclusive_sum(local uint *sums, uint value) {
    uint lid = get_local_id(0);
    sums[lid] = 0;
    sums[GROUP + lid] = value;
    for (uint back = 1; back < GROUP; back *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        value += sums[GROUP + lid - back];
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[GROUP + lid] = value;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

kernel void radix_pass(global const uint *in, global uint *out, uint shift) {
    local uint sums[2 * GROUP], keys[GROUP];
    uint lid = get_local_id(0), key = in[get_global_id(0)];
    for (uint bit = shift; bit < shift + 4; bit++) {
        uint set = key >> bit & 1, ones = inclusive_sum(sums, set);
        keys[set ? GROUP - sums[2 * GROUP - 1] + ones - 1 : lid - ones] = key;
        barrier(CLK_LOCAL_MEM_FENCE);
        key = keys[lid];
    }
    out[get_global_id(0)] = key;
}
