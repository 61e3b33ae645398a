// A clamped index is contiguous but for the edges, which go out of line.
// run: global=96,6 local=16,2 words=600 args=96,6
// check: call fastcc <8 x i32> @gather.near
kernel void k(global const uint *in, global uint *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    out[y * width + x] = in[y * width + max(x - 1, 0)] + 3 * in[min(y + 1, height - 1) * width + (x + 5) % width];
}
