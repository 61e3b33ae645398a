// One work-group for each row: its maximum, the sum of exponentials, and the quotients.
float across_group(local float *shared, float value, bool maximum) {
    int lid = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[lid] = value;
    for (int half_size = get_local_size(0) / 2; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < half_size) {
            float other = shared[lid + half_size];
            shared[lid] = maximum ? fmax(shared[lid], other) : shared[lid] + other;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[0];
}

kernel void softmax(global const float *in, global float *out, int columns, local float *shared) {
    in += get_group_id(0) * columns;
    out += get_group_id(0) * columns;
    float top = -INFINITY, sum = 0;
    for (int i = get_local_id(0); i < columns; i += get_local_size(0))
        top = fmax(top, in[i]);
    top = across_group(shared, top, true);
    for (int i = get_local_id(0); i < columns; i += get_local_size(0))
        sum += out[i] = exp(in[i] - top);
    sum = across_group(shared, sum, false);
    for (int i = get_local_id(0); i < columns; i += get_local_size(0))
        out[i] /= sum;
}
