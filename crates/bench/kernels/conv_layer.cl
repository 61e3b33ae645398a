// A 3 x 3 convolution layer with zero padding and ReLU. Channels are planes.
kernel void conv_layer(global const float *in, global const float *weights, global float *out,
                       int side, int channels) {
    int x = get_global_id(0), y = get_global_id(1), filter = get_global_id(2);
    float sum = 0;
    for (int c = 0; c < channels; c++)
        for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++) {
                int sx = x + dx - 1, sy = y + dy - 1;
                if (sx >= 0 && sx < side && sy >= 0 && sy < side)
                    sum += in[(c * side + sy) * side + sx]
                         * weights[((filter * channels + c) * 3 + dy) * 3 + dx];
            }
    out[(filter * side + y) * side + x] = fmax(sum, 0.0f);
}
