// A whole tile runs without masks, and gives up if the bound cuts through it.
// run: global=256 local=64 words=256 args=203
// check: ret i1 false
// check: store <8 x i32>
// check-not: scatter
kernel void k(global uint *data, int count) {
    int i = get_global_id(0);
    if (i < count)
        data[i] = data[i] * 5 + 1;
}
