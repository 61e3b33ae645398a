// LU decomposition in place, without pivoting: two launches for each column.
kernel void lu_scale(global float *a, int n, int k) {
    int i = k + 1 + get_global_id(0);
    if (i < n)
        a[i * n + k] /= a[k * n + k];
}

kernel void lu_update(global float *a, int n, int k) {
    int j = k + 1 + get_global_id(0), i = k + 1 + get_global_id(1);
    if (i < n && j < n)
        a[i * n + j] -= a[i * n + k] * a[k * n + j];
}
