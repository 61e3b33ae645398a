// One work-group prices a call option, by folding a binomial tree in local memory.
kernel void binomial_option(global const float *spots, global float *prices, local float *values,
                            int steps) {
    int lid = get_local_id(0);
    values[lid] = fmax(spots[get_group_id(0)] * exp(0.02f * (2 * lid - steps)) - 1, 0.0f);
    for (int level = steps; level > 0; level--) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float value = 0;
        if (lid < level)
            value = 0.499f * values[lid] + 0.5f * values[lid + 1];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < level)
            values[lid] = value;
    }
    if (lid == 0)
        prices[get_group_id(0)] = values[0];
}
