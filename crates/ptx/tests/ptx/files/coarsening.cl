// Neighbours share their bounds check and their accesses.
// run: global=1024 n=1000
// plan: 4x1x1 work-items in
// count: ld.global = 1, st.global.v4 = 1, st = 1, setp = 1
kernel void whole(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = 2 * in[i];
}

// Where they disagree, they go one by one.
// run: global=1024 n=1001
// plan: 4x1x1 work-items in
// count: st.global.v4 = 1, st.global.f32 = 4
kernel void ragged(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = 2 * in[i];
}

// Sixteen work-items load eight operands for each trip.
// run: global=16,12 n=36
// plan: 4x4x1
// count: ld.global.nc.v4 = 8, ld.global = 8, fma = 64
kernel void product(global const float *a, global const float *b, global float *c, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

// Only the outer two of the clamped neighbours need loads of their own.
// run: global=64 n=64
// plan: 4x1x1 work-items in
// count: ld.global.nc.v4 = 1, ld.global = 3
kernel void clamped(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = in[max(i - 1, 0)] + in[i] * in[min(i + 1, n - 1)];
}

// A loop whose trips differ runs for each work-item in turn, with what it finds kept apart.
// run: global=30,5,3
// plan: 1x2x2
// count: st.global = 8
kernel void divergent(global const float *in, global int *out) {
    int i = (get_global_id(2) * 5 + get_global_id(1)) * 30 + get_global_id(0), steps = 0;
    for (float x = in[i]; x < 50; x = x * 1.5f + 1)
        if (++steps > 4 && in[i + steps] > 3)
            break;
    out[i] = steps;
}

// A lock must not be shared by the work-items of one thread.
// run: global=8
// count: plans = 1
kernel void retries(global int *p) {
    for (int seen = 0, old; (old = atomic_cmpxchg(p, seen, seen + 1)) != seen;)
        seen = old;
}
