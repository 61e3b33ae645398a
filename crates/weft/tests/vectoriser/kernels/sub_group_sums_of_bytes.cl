// A sum of absolute differences has all of its lanes, although LLVM has an instruction for it.
// run: global=64 local=32 words=64
__attribute__((intel_reqd_sub_group_size(16)))
kernel void k(global const uchar *a, global const uchar *b, global uint *narrow, global ulong *wide) {
    size_t i = get_global_id(0);
    narrow[i] = sub_group_reduce_add((uint)abs_diff(a[i], b[63 - i]));
    wide[i / 2] = sub_group_reduce_add((ulong)abs_diff(a[i + 64], (uchar)9));
}
