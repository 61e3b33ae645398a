// A loop that crosses a page in each turn fetches ahead, harmlessly past the end of its buffer.
// run: global=1024 local=64 words=5008 args=5000
// check: @llvm.prefetch
// check-not: gather
kernel void k(global const uint *in, global uint *out, int count) {
    uint sum = 0;
    for (int i = get_global_id(0); i < count; i += get_global_size(0))
        sum = sum * 3 + in[i];
    out[get_global_id(0)] = sum;
}
