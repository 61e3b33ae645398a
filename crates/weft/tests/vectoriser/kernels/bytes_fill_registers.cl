// A kernel on bytes takes 32 work-items to a vector.
// run: global=250 local=50 words=128
// check: <32 x i8>
kernel void k(global const uchar *a, global const uchar *b, global uchar *out) {
    size_t i = get_global_id(0);
    uchar x = a[i], y = b[i + 1], z = a[i + 4];
    out[i] = max(min(x, y), min(max(x, y), z));
}
