// C = A transpose(A): both factors are read along their rows.
kernel void gram_matrix(global const float *a, global float *c, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i < n && j < n) {
        float sum = 0;
        for (int k = 0; k < n; k++)
            sum += a[i * n + k] * a[j * n + k];
        c[i * n + j] = sum;
    }
}
