// Four turns along a work-item's own row are one wide load; the three left over are not lost.
// run: global=32 local=16 words=4096 args=103
// check: load <4 x i32>
kernel void k(global const uint *matrix, global uint *out, int length) {
    uint row = get_global_id(0), sum = 0;
    for (int i = 0; i < length; i++)
        sum = sum * 3 + matrix[row * length + i];
    out[row] = sum;
}
