// The fields of a record move together, wherever it is.
// run: global=128 local=64 words=1100
// check: load <4 x i32>
// check: store <4 x i32>
// check-not: avx2.gather
kernel void k(global const uint4 *in, global uint4 *out) {
    size_t i = get_global_id(0);
    uint4 own = in[i];
    out[i] = own.wzyx * 3 + in[own.y];
}
