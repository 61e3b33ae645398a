// In a matrix product, rows of work-items share loads, also where tiles overhang the matrix.
// run: global=50,42 local=10,6 words=2600 args=47
// check-not: gather
kernel void k(global const uint *a, global const uint *b, global uint *c, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    if (row >= n || column >= n)
        return;
    uint sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[row * n + i] * b[i * n + column];
    c[row * n + column] = sum;
}
