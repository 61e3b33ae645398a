// Narrow indices wrap within a vector, and an inactive lane's index is no address.
// run: global=320 local=64 words=320
kernel void k(global const uint *in, global uint *out) {
    uint i = get_global_id(0), sum = in[(uchar)(i + 3)] + in[(char)(i + 5) + 128];
    if (i > 0)
        sum += 7 * in[i - 1];
    out[i] = sum;
}
