// A matrix times a vector, with one sub-group for each short row, whatever the sub-group's size.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
kernel void sub_group_rows(global const float *matrix, global const float *vector,
                           global float *out, int columns, int rows_per_group) {
    int first = get_group_id(0) * rows_per_group;
    for (int row = first + get_sub_group_id(); row < first + rows_per_group; row += get_num_sub_groups()) {
        float sum = 0;
        for (int at = get_sub_group_local_id(); at < columns; at += get_sub_group_size())
            sum += matrix[row * columns + at] * vector[at];
        sum = sub_group_reduce_add(sum);
        if (get_sub_group_local_id() == 0)
            out[row] = sum;
    }
}
