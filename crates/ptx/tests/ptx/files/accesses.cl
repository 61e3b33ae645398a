// The components of a vector are one access, and an unwritten buffer is read through its own cache.
// run: global=100
// plan: 1x1x1
// count: ld.global.nc.v4 = 1, ld.global.v4 = 1, st.global.v4 = 1, ld.global = 2, st = 1
kernel void vectors(global float4 *sum, global const float4 *term) {
    sum[get_global_id(0)] += term[get_global_id(0)];
}

// Not if the launch writes to it through another argument.
// run: global=100 same=1
// plan: 1x1x1
// count: ld.global.nc = 0
kernel void overlapping(global float4 *sum, global const float4 *term) {
    sum[get_global_id(0)] += term[get_global_id(0) + 100];
}

// Bytes join into words, and those into a vector, although the index is an `int` that could wrap.
// run: global=50
// plan: 1x1x1
// count: ld.global.nc.v4 = 1, ld.global = 1, st.global.u32 = 1, st = 1
kernel void bytes(global const uchar *in, global uchar4 *out) {
    int i = get_global_id(0);
    uchar4 sum = 0;
    for (int k = 0; k < 16; k++)
        sum = sum.yzwx + in[16 * i + k];
    out[i] = sum;
}

// Nothing is wider than its alignment.
// run: global=50
// plan: 1x1x1
// count: ld.global.nc.v2 = 2, ld.global = 2, st.global.f32 = 4
kernel void unaligned(global const float *in, global float *out) {
    int i = get_global_id(0);
    vstore4(vload4(0, in + 2 * i), 0, out + 5 * i);
}

typedef struct __attribute__((packed)) { char tag; int count; } Packed;

// A packed member moves in pieces.
// run: global=50
// plan: 1x1x1
// count: ld.global.u8 = 4, st.global.u8 = 4
kernel void packed(global Packed *records) {
    records[get_global_id(0)].count += 300;
}

// A load does not join an earlier one across a store that may change it.
// run: global=1 same=1
// count: ld.global.v2 = 0
kernel void store_between(global int *a, global int *b) {
    int first = a[0];
    b[1] = first + 1;
    b[2] = a[1];
}

typedef struct { float scale; int table[9]; } Settings;

// An argument is read where it is, unless its index is not known.
// run: global=9
// plan: 1x1x1
// count: ld.param.f32 = 1, cvta.param = 1, ld.u32 = 1, st.local = 0
kernel void by_value(global float *out, Settings settings) {
    out[get_global_id(0)] = settings.scale * (settings.table[get_global_id(0)] & 7);
}

// A long loop makes several trips at once, so that its loads join.
// run: global=10 n=404
// plan: 1x1x1
// count: ld.global.nc.v4 = 1, ld.global = 1
kernel void rows(global const float *in, global float *out, int n) {
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += in[get_global_id(0) * n + k];
    out[get_global_id(0)] = sum;
}

// The trips that are left over run one at a time.
// run: global=40 n=5
// plan: 1x1x1
// count: ld.global = 9
kernel void ragged(global const float *in, global float *out, int n) {
    float sum = 0;
    for (int k = get_global_id(0) * n; k >= 3; k -= 2)
        sum += in[k];
    out[get_global_id(0)] = sum;
}

#define FOUR_TIMES(step) step; step; step; step

// Steps this long may not go together, so the loop stays although four divides its trips.
// run: global=32
// plan: 1x1x1
// count: st.global = 1
kernel void long_steps(global uint *p) {
    uint x = p[get_global_id(0)];
    for (int i = 0; i < 1 << 29; i += 1 << 27) {
        FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(x = x * x + (x >> 3))));
        x += i;
    }
    p[get_global_id(0)] = x;
}
