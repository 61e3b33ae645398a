// A function that is not inlined runs for a vector of work-items, of which some are inactive.
// run: global=100 local=20 words=128
// check: <8 x i32> %mask
uint bump(global uint *at, uint depth) {
    uint history[4] = {1, 2, 3, 4};
    history[depth & 3] += get_global_id(0);
    if (depth > 0)
        *at += bump(at, depth / 3);
    return *at += history[*at & 3];
}

kernel void k(global uint *data, global uint *out) {
    size_t i = get_global_id(0);
    if (data[i] & 4)
        out[i] = bump(data + i, out[i]);
}
