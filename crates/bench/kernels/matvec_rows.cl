// y = A x. Each work-item walks along a row.
kernel void matvec_rows(global const float *a, global const float *x, global float *y, int n) {
    int row = get_global_id(0);
    if (row < n) {
        float sum = 0;
        for (int k = 0; k < n; k++)
            sum += a[row * n + k] * x[k];
        y[row] = sum;
    }
}
