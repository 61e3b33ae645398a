kernel void scalar(global int *out) { int x OR(, = 0); out[I] = x; } // here

kernel void one_path(global int *out) {
    int x;
    if (I % 2) x = 1; OR(, else x = 2;)
    out[I] = x * 2; // here
}

kernel void accumulator(global float *out, global int *in) {
    float sum OR(, = 0);
    for (int k = 0; k < 4; k++) sum += in[k];
    out[I] = sqrt(exp(sum)); // here
}

kernel void each_turn(global int *out) {
    for (int k = 0; k < 2; k++) {
        int x;
        if (k < OR(1, 2)) x = 1;
        out[I] = x; // here
    }
}

kernel void condition(global int *out) {
    bool found OR(, = false);
    if (I == 3) found = true;
    if (found) out[I] = 1; // here
}

kernel void subscript(global int *out, global int *in) {
    int best OR(, = 0);
    if (I) best = I;
    out[I] = in[best]; // here
}

kernel void divisor(global int *out) {
    int d OR(, = 1);
    int unused = I / d; // here
}

kernel void array(global int *out) {
    int a[8];
    for (int k = 0; k < OR(7, 8); k++) a[k] = k;
    out[I] = a[I % 8]; // here
}

kernel void member(global int *out) {
    struct { int a, b; } s;
    s.a = 1; OR(, s.b = 2;)
    out[I] = s.a + s.b; // here
}

kernel void lane(global float *out) {
    float4 v;
    v.xyz = 1; OR(, v.w = 0;)
    out[I] = dot(v, v); // here
}

kernel void computed_lane(global int4 *out) {
    int4 v;
    v.xyz = 1; OR(, v.w = 0;)
    if (I < 16) out[I] = v + 1; // here
}

kernel void stored_lane(global int4 *out) {
    int4 v;
    v.xyz = 1; OR(, v.w = 0;)
    if (I < 16) out[I] = v; // here
}

typedef struct { char tag; int value; } Tagged;
kernel void stored_member(global Tagged *out) {
    Tagged t;
    t.tag = 1; OR(, t.value = 2;)
    if (I < 32) out[I] = t; // here
}

int sign_of(int x) { if (x > 0) return 1; OR(, return 0;) }
kernel void no_return(global int *out) { out[I] = sign_of(I); } // here

void set(int *p, int n) { if (n > 0) set(p, n - 1); else if (n == 0) *p = 1; }
kernel void by_callee(global int *out) {
    int x;
    set(&x, OR(I - 1, I));
    out[I] = x; // here
}

int pass(int x, int n) { return n ? pass(x, n - 1) : x; }
kernel void through_calls(global int *out) {
    int x OR(, = 1);
    out[I] = pass(x, 2); // here
}

kernel void tile(global int *out) {
    local uchar tile[32];
    if (L < OR(31, 32)) tile[L] = 1;
    barrier(LOCAL);
    out[I] = tile[31 - L]; // here
}

kernel void from_last_group(global int *out, local int *scratch) {
    if (G < OR(1, 2)) scratch[L] = 1;
    out[I] = scratch[L]; // here
}

kernel void buffer(global int *out, global int *fresh) { OR(, fresh[I] = 1;) out[I] = fresh[I]; } // here

kernel void added_to(global int *out) { out[I] OR(+=, =) 1; } // here

kernel void whole_vector(global int4 *out, global int4 *fresh, global int4 *in) {
    if (I < 16) out[I] = OR(fresh, in)[I]; // here
}

kernel void bins(global int *out) {
    local int bins[32];
    OR(, bins[L] = 0;)
    barrier(LOCAL);
    atomic_inc(bins + L / 2); // here
}

kernel void counter(global int *fresh, global int *zeros) { atomic_add(OR(fresh, zeros), 1); } // here

kernel void copied_out(global int *out, local int *scratch) {
    if (L < OR(31, 32)) scratch[L] = 1;
    barrier(LOCAL);
    event_t e = async_work_group_copy(out + 32 * G, scratch, 32, 0); // here
    wait_group_events(1, &e);
}

kernel void collective(global int *out) {
    int x;
    if (L < OR(31, 32)) x = 1;
    out[I] = work_group_reduce_add(x); // here
}

kernel void broadcast(global int *out) {
    int x;
    if (L % 16 == 0) x = 1;
    out[I] = work_group_broadcast(x, 0) + sub_group_broadcast(x, OR(1, 0)); // here
}

kernel void bits(global int *out) {
    int x;
    x = x & ~0xff | 5;
    out[I] = x >> OR(4, 0) & 0xff; // here
}

kernel void image(global int *out, read_only image2d_t fresh, read_only image2d_t in) {
    out[I] = read_imagei(OR(fresh, in), (int2)(I % 8, I / 8)).x; // here
}

kernel void printed() { int x OR(, = 0); if (I == 0) printf("%.0d", x); } // here

// Padding, in small and large structs and in unions.
typedef struct { char c; int i; } Small;
typedef struct { char c; int i[70]; } Large;
typedef union { char c; int4 all; } Either;
global Large large[64];
global Either either[64];
kernel void padding(global Small *out) {
    Small s; s.c = 1; s.i = 2;
    Large l; l.c = 1; l.i[I] = 2;
    Either e; e.c = 1;
    if (I < 32) out[I] = s;
    large[I] = l;
    either[I] = e;
}

kernel void unused_lanes(global float *out, global float4 *fresh) {
    float4 v; v.xy = 2;
    out[I] = sin(v * v + 1).y;
    if (I < 8) { fresh[I].xy = v.xy; fresh[I + 8] = fresh[I]; }
}

kernel void three_lanes(global int3 *out) {
    local int3 tile[8];
    if (L < 8) tile[L] = 1;
    barrier(LOCAL);
    event_t e = async_work_group_copy(out + 8 * G, tile, 8, 0);
    wait_group_events(1, &e);
}

kernel void not_chosen(global int *out, global int *fresh, local int *scratch) {
    int x = fresh[I] * 2;
    scratch[L] = x;
    out[I] = select(x, 1, I >= 0) + bitselect(scratch[L], 1, -1) + (I < 0 ? x : 0);
}

kernel void second_results(global float *out) {
    float c, whole; int e;
    out[I] = sincos((float)I, &c) + fract(c, &whole) + frexp(whole, &e) + e;
}

kernel void scans(global int *out) {
    out[I] = work_group_scan_exclusive_add(I) + sub_group_reduce_max(I) + work_group_any(I);
}
