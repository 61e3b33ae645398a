// The 8 x 8 cosine transform of JPEG. Each work-group is one block.
kernel void dct(global const float *in, constant float *basis, global float *out, uint width) {
    local float rows[64];
    uint x = get_local_id(0), y = get_local_id(1);
    uint start = get_global_id(1) * width + get_group_id(0) * 8;
    float sum = 0;
    for (uint k = 0; k < 8; k++)
        sum += basis[x * 8 + k] * in[start + k];
    rows[y * 8 + x] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (uint k = 0; k < 8; k++)
        sum += basis[y * 8 + k] * rows[k * 8 + x];
    out[start + x] = sum;
}
