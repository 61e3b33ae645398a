// A square filter over a single-channel picture, with a border that is not written.
kernel void convolution(global const float *in, constant float *weights, global float *out,
                        int width, int height, int size) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    int pitch = width + size - 1;
    float sum = 0;
    for (int row = 0; row < size; row++)
        for (int column = 0; column < size; column++)
            sum += weights[row * size + column] * in[(y + row) * pitch + x + column];
    out[y * width + x] = sum;
}
