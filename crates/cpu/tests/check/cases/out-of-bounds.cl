kernel void write(global int *out) { out[I + OR(1, 0)] = I; } // here

kernel void before(global int *out, global int *in) { out[I] = in[OR(I - 1, max(I - 1, 0))]; } // here

kernel void far(global int *out) { out[I * OR(1L << 34, 1)] = I; } // here

kernel void sub_buffer(global int *out, global int *first_half) { out[I] = first_half[OR(I, L)]; } // here

kernel void pointer(global int *out, global int *middle) { out[I] = middle[I - OR(33, 32)]; } // here

kernel void no_buffer(global int *out, global int *null) { out[I] = OR(1, null) ? null[I] : 0; } // here

kernel void into_another(global int *out, global int *in) {
    OR(in[out - in + I], out[I]) = I; // here
}

kernel void constant_buffer(global int *out, constant int *in) { out[I] = in[I + OR(1, 0)]; } // here

constant int first[4] = {1, 2, 3, 4}, second[4] = {5, 6, 7, 8};
kernel void table(global int *out) { out[I] = first[I % OR(5, 4)] + second[I % 4]; } // here

constant int table[4] = {1, 2, 3, 4};
kernel void fixed_index(global int *out) { out[I] = table[OR(4, 3)]; } // here

global int first[64], second[64];
kernel void variable() { first[I + OR(1, 0)] = 1; } // here

kernel void local_array(global int *out) {
    local int a[32], b[32];
    a[L + OR(1, 0)] = b[L] = 1; // here
}

kernel void local_argument(local int *scratch) { scratch[OR(I, L)] = 1; } // here

kernel void rows(global int *out) {
    local int tile[4][8];
    tile[OR(L % 8, L / 8)][OR(L / 8, L % 8)] = 1; // here
}

kernel void next_row() {
    local int tile[8][8];
    tile[L / 8][L % 8 + OR(1, 0)] = 1; // here
}

typedef struct { int bins[3], total; } Counts;
kernel void next_member(global Counts *out) { if (I < 4) out[I].bins[I % OR(4, 3)] = 1; } // here

typedef struct { int bins[3], rest[1]; } Open;
kernel void parts_overrun_on_purpose(global Open *out) {
    local int tile[4][8];
    tile[0][L] = 1;
    out->rest[L] = &out->bins[3] - out->bins;
}

kernel void private_array(global int *out) {
    int a[4], b[4] = {0};
    for (int k = 0; k < OR(5, 4); k++) a[k] = k; // here
    out[I] = a[I % 4] + b[I % 4];
}

kernel void private_fixed(global int *out) {
    int a[2] = {I, 1};
    out[I] = a[OR(2, 1)]; // here
}

kernel void wider_than_scalar(global int *out) {
    int x = I;
    out[I] = (&x)[OR(1, 0)]; // here
}

typedef struct { int a[4]; } Four;
kernel void by_value(global int *out, Four four) { out[I] = four.a[I % OR(5, 4)]; } // here

kernel void vectors(global int *out, global int *in) { out[I] = vload4(0, in + min(I, OR(61, 60))).x; } // here

kernel void three(global int *out) { if (I < OR(22, 21)) vstore3((int3)I, I, out); } // here

kernel void halves(global float *out, global half *in) { out[I] = vload_half2(I + OR(1, 0), in).y; } // here

kernel void second_result(global float *out) { sincos((float)I, out + I + OR(1, 0)); } // here

kernel void atomic(global int *zeros) { atomic_inc(zeros + I + OR(1, 0)); } // here

kernel void copy_in(global int *in, local int *scratch) {
    event_t e = async_work_group_copy(scratch, in + 32 * G + OR(1, 0), 32, 0); // here
    wait_group_events(1, &e);
}

kernel void copy_strided(global int *in, local int *scratch) {
    event_t e = async_work_group_strided_copy(scratch, in, OR(33, 32), 1, 0); // here
    wait_group_events(1, &e);
}

int get(global int *p, int i) { return p[i]; } // here
kernel void callee(global int *out, global int *in) { out[I] = get(in, I + OR(1, 0)); }

int sum(int *p, int n) { return n ? *p + sum(p + 1, n - 1) : 0; } // here
kernel void recursion(global int *out) {
    int a[3] = {1, 2, I};
    out[I] = sum(a, OR(4, 3));
}

global int *skip(global int *p, int n) { return n ? skip(p + 1, n - 1) : p; }
kernel void returned(global int *out) { *skip(out + I, OR(1, 0)) = 1; } // here

kernel void chosen(global int *out, global int *in, global int *first_half) {
    global int *p = I % 2 ? in : first_half;
    out[I] = p[OR(I, L)]; // here
}

kernel void swapped(global int *out, local int *scratch) {
    local int other[16];
    local int *a = scratch, *b = other;
    for (int k = 0; k < OR(1, 2) + G * 2; k++) { local int *t = a; a = b; b = t; }
    a[L] = 1; // here
}

kernel void through_memory(global int *out, global int *in) {
    global int *both[2] = {in, in + 1};
    out[I] = both[I % OR(2, 1)][I]; // here
}

kernel void private_through_memory(global int *out) {
    int a[2] = {1, 2}, b[3] = {1, 2, 3};
    int *both[2] = {a, b};
    out[I] = both[I % 2][OR(2, 1)]; // here
}

kernel void as_number(global int *out, global int *in, ulong address) {
    out[I] = *(global int *)(address + 4 * (I + OR(1, 0))); // here
}

kernel void wild(global int *out) { out[I] = OR(*(global int *)(0x7000000000L + I * 4), 0); } // here

// Pointers may leave their object, so long as accesses do not.
kernel void from_one(global int *out, global int *in) {
    global int *both[2] = {in - 1, in + 64};
    out[I] = both[0][I + 1] + both[I / 64 + 1][-1] + (in + 1000)[I - 1000];
}

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global float *out) {
    local atomic_half sums[3];
    if (L < 3) atomic_store(sums + L, 0.0h);
    barrier(LOCAL);
    atomic_fetch_add(sums + L % OR(4, 3), 1.0h); // here
    barrier(LOCAL);
    out[I] = atomic_load(sums + 2);
}
