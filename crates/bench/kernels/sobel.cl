// Edge strength of a grey picture of bytes. The border is black.
kernel void sobel(global const uchar *in, global uchar *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    int strength = 0;
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1) {
        global const uchar *up = in + i - width, *down = in + i + width;
        int across = up[1] + 2 * in[i + 1] + down[1] - up[-1] - 2 * in[i - 1] - down[-1];
        int along = down[-1] + 2 * down[0] + down[1] - up[-1] - 2 * up[0] - up[1];
        strength = (abs(across) + abs(along)) / 2;
    }
    out[i] = convert_uchar_sat(strength);
}
