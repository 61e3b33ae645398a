// The sum of each work-group: sub-groups add up their own values, and the first adds up their sums.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
kernel void sub_group_sums(global const uint *in, global uint *sums) {
    local uint partial[256];
    uint sum = sub_group_reduce_add(in[get_global_id(0)]);
    if (get_sub_group_local_id() == 0)
        partial[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_id() == 0) {
        sum = 0;
        for (uint at = get_sub_group_local_id(); at < get_num_sub_groups(); at += get_sub_group_size())
            sum += partial[at];
        sum = sub_group_reduce_add(sum);
        if (get_sub_group_local_id() == 0)
            sums[get_group_id(0)] = sum;
    }
}
