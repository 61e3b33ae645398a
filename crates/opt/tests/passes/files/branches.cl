// count: branch = 1, or = 1
kernel void bounds(global int *out, int a, int b, int n) {
    if (a >= n || b >= n)
        return;
    out[0] = 1;
}

// count: branch = 0, select = 0, smin = 1, umax = 1
kernel void extremes(global int *out, int a, int b) {
    out[0] = a < b ? a : b;
    if ((uint)a < (uint)b)
        a = b;
    out[1] = a;
}

// count: branch = 0, select = 0, smin = 1, smax = 1
kernel void spelled_clamp(global int *out, int x) {
    x = x < 3 ? 3 : x;
    out[0] = x > 50 ? 50 : x;
}

// The first test settles the second, and the clamp.
// count: branch = 1, smin = 0
kernel void implied(global int *out, int a, int n) {
    if (a < n) {
        out[0] = min(a, n - 1);
        if (n <= a)
            out[1] = 1;
    }
}

// A load may fault, so its test stays.
// count: branch = 1
kernel void guarded_load(global int *p, int n) {
    p[0] = n > 2 ? p[n] : 0;
}

bool find(global const int *p, int *found) {
    if (p[0] < 0)
        return false;
    *found = p[1];
    return p[2] > 0;
}

// `return false` goes straight past the caller's test, so no truth value is left to gather.
// count: branch = 2, ne = 0, slot_addr = 0, select = 0, and = 0
kernel void early_false(global int *p) {
    int found;
    if (find(p, &found))
        p[3] = found;
}
