// The local steps of a prefix sum: each group scans its counts, and its weights as shares of their sum.
kernel void group_scan(global const uint *counts, global const float *weights,
                       global uint *offsets, global float *shares) {
    size_t i = get_global_id(0);
    offsets[i] = work_group_scan_exclusive_add(counts[i]);
    float weight = weights[i];
    shares[i] = work_group_scan_inclusive_add(weight) / work_group_reduce_add(weight);
}
