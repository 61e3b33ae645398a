// 2 x 2 pooling over a flat index, as tensor libraries write it.
kernel void max_pool(global const float *in, global float *out, int count, int side) {
    int i = get_global_id(0);
    if (i < count) {
        int x = i % side, y = i / side % side, plane = i / side / side;
        global const float *corner = in + (plane * 2 * side + 2 * y) * 2 * side + 2 * x;
        out[i] = fmax(fmax(corner[0], corner[1]), fmax(corner[2 * side], corner[2 * side + 1]));
    }
}
