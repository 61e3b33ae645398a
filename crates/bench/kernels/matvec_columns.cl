// y = transpose(A) x. Each work-item walks down a column, and keeps its sum in memory.
kernel void matvec_columns(global const float *a, global const float *x, global float *y, int n) {
    int column = get_global_id(0);
    if (column < n) {
        y[column] = 0;
        for (int k = 0; k < n; k++)
            y[column] += a[k * n + column] * x[k];
    }
}
