// Addresses at constant distances from each other are wide accesses and shuffles.
// run: global=192 local=64 words=1024
// check: store <24 x i8>
// check-not: avx2.gather
kernel void k(global const uint *in, global uint *out, global uchar *pixels) {
    int i = get_global_id(0);
    uint mixed = in[i & ~1] + 3 * in[i >> 1] + 5 * in[3 * i + 1];
    out[i ^ 1] = mixed;
    pixels[3 * i] = mixed;
    pixels[3 * i + 1] = mixed >> 3;
    pixels[3 * i + 2] = mixed >> 5;
}
