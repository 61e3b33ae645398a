// Any other shuffle permutes registers, and reads zero from a lane that is not active. The rows are
// shorter than a sub-group, and the last sub-group is partial.
// run: global=14,6 local=7,3 words=512
// check: avx2.permd
kernel void k(global const uint *in, global ulong *out) {
    size_t i = get_global_id(1) * 14 + get_global_id(0);
    uint x = in[i];
    if (x % 5 != 0)
        out[i] = sub_group_shuffle(x * 0x100000001ul, x >> 2) + sub_group_shuffle((uchar)i, x);
}
