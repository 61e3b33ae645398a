// A shuffle whose lanes are constants is a fixed one, even if they come from the local id. A reduction
// halves its vector, and its result is a scalar.
// run: global=192 local=96 words=256
// check: <32 x i32> <i32 16, i32 17,
// check: <32 x i32> <i32 31, i32 0, i32 1,
// check: add <4 x i32>
// check-not: avx2.permd
__attribute__((intel_reqd_sub_group_size(32)))
kernel void k(global const uint *in, global uint *out) {
    uint x = in[get_global_id(0)];
    for (int mask = get_max_sub_group_size() / 2; mask > 0; mask /= 2)
        x = 3 * x + sub_group_shuffle_xor(x, mask);
    x += sub_group_shuffle(x, (get_local_id(0) - 1) % 32);
    out[get_global_id(0)] = x + sub_group_reduce_add(x) + sub_group_scan_inclusive_max(x);
}
