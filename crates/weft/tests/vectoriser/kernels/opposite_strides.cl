// The terms of an index may each wrap within a tile, though their sum has a small stride.
// run: global=128 local=64 words=256
kernel void k(global const uchar *in, global uint *out) {
    uint i = get_global_id(0), zero = out[255] >> 8;
    out[i] = in[i * 0x10000001u + max(i * 0xf0000000u, zero)];
}
