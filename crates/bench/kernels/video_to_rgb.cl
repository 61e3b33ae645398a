// An NV12 video frame, whose colour plane has half the resolution, to packed 24-bit RGB.
kernel void video_to_rgb(global const uchar *frame, global uchar *rgb, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), i = mad24(y, width, x);
    global const uchar *colour = frame + (height + y / 2) * width + (x & ~1);
    int luma = 298 * (frame[i] - 16) + 128, u = colour[0] - 128, v = colour[1] - 128;
    rgb[3 * i] = clamp((luma + 409 * v) >> 8, 0, 255);
    rgb[3 * i + 1] = clamp((luma - 100 * u - 208 * v) >> 8, 0, 255);
    rgb[3 * i + 2] = clamp((luma + 516 * u) >> 8, 0, 255);
}
