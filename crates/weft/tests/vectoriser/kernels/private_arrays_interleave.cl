// With an index that work-items share, an element of a private array is one vector.
// run: global=64 local=32 words=64 args=300,7
// check-not: gather
// check-not: scatter
kernel void k(global uint *data, int count, int step) {
    uint table[300], value = data[get_global_id(0)];
    for (int i = 0; i < count; i++)
        table[i] = value = value * 9 + i;
    for (int i = 0; i < count; i++)
        value ^= table[i * step % count] + i;
    data[get_global_id(0)] = value;
}
