// A function that calls itself, even the kernel, runs for the lanes that have not yet stopped.
// run: global=96 local=32 words=96 args=3
// check: %mask
uint paths(uint n) {
    return n < 2 ? 1 : paths(n - 1) + 3 * paths(n - 2);
}

kernel void k(global uint *data, int depth) {
    size_t i = get_global_id(0);
    data[i] += paths(data[i] % 9);
    if (depth > 0 && data[i] % 3 != 0)
        k(data, depth - 1);
}
