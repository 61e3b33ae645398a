// One work-group of 64 for each row, which it reads as float4.
kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void layer_norm(global const float4 *in, global const float4 *gain, global float4 *out, int quads) {
    local float2 moments[64];
    uint lid = get_local_id(0), first = get_group_id(0) * quads;
    float2 own = 0;
    for (uint i = lid; i < quads; i += 64) {
        float4 v = in[first + i];
        own += (float2)(v.x + v.y + v.z + v.w, dot(v, v));
    }
    moments[lid] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 32; step > 0; step >>= 1) {
        if (lid < step)
            moments[lid] += moments[lid + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float2 mean = moments[0] / (4 * quads);
    float scale = rsqrt(mean.y - mean.x * mean.x + 1e-5f);
    for (uint i = lid; i < quads; i += 64)
        out[first + i] = (in[first + i] - mean.x) * scale * gain[i];
}
