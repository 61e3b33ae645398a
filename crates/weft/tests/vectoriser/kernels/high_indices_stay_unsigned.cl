// A buffer that holds a window of a larger array is reached by indices of more than 31 bits.
// run: global=64 local=32 words=64
kernel void k(global uchar *window, global const uint *place) {
    ulong first = 3000000000 + place[0];
    uint index = first + get_global_id(0);
    (window - first)[index] += 1;
}
