kernel void neighbour(global int *out, local int *scratch) {
    scratch[L] = I; // here
    OR(, barrier(LOCAL);)
    out[I] = scratch[min(L + 1, 31)];
}

kernel void next_turn(global int *out, local int *scratch) {
    for (int k = 0; k < 2; k++) {
        scratch[L] = I + k;
        barrier(LOCAL);
        out[I] = scratch[max(L - 1, 0)]; // here
        OR(, barrier(LOCAL);)
    }
}

kernel void local_flag_only(global int *out, global int *in) {
    in[I] = -I;
    barrier(OR(LOCAL, GLOBAL));
    out[I] = in[I ^ 1]; // here
}

kernel void global_flag_only(global int *out, local int *scratch) {
    scratch[L] = I;
    barrier(OR(GLOBAL, LOCAL | GLOBAL));
    out[I] = scratch[L ^ 1]; // here
}

kernel void only_a_fence(global int *out, local int *scratch) {
    if (L == 0) *scratch = G;
    OR(mem_fence, barrier)(LOCAL);
    out[I] = *scratch; // here
}

kernel void between_groups(global int *out, global int *in) {
    if (I == 0) *in = 5;
    barrier(GLOBAL);
    if (G < OR(2, 1)) out[I] = *in; // here
}

kernel void read_by_earlier_group(global int *out, global int *in) {
    out[I] = in[OR(0, G)];
    barrier(GLOBAL);
    if (I == 63) in[OR(0, G)] = 5; // here
}

kernel void sum(global int *zeros) { OR(*zeros += 1, atomic_inc(zeros)); } // here

kernel void volatile_sum(volatile global int *zeros) { OR(*zeros += 1, atomic_inc(zeros)); } // here

kernel void one_place(global int *out) { *out = OR(I, 1); } // here

kernel void one_place_for_groups(global int *out) { if (L == 0) out[OR(0, G)] = G; } // here

kernel void in_place(global int *in, global int *alias, global int *out) {
    OR(alias, out)[I] = in[max(I - 1, 0)] + 1; // here
}

kernel void bytes(global uchar *out) { out[I / OR(2, 1)] = I; } // here

kernel void overlapping(global int *out) { if (I < 16) vstore4((int4)I, 0, out + I * OR(3, 4)); } // here

global int total;
kernel void variable() { OR(total = I, atomic_max(&total, I)); } // here

kernel void cleared_too_late(global int *out) {
    local int count;
    if (L == 0) count = 0;
    OR(, barrier(LOCAL);)
    if (L == 9) atomic_inc(&count); // here
}

kernel void read_too_early(global int *out) {
    local int count;
    if (L == 0) count = 0;
    barrier(LOCAL);
    atomic_inc(&count);
    OR(, barrier(LOCAL);)
    if (L == 31) out[G] = count; // here
}

kernel void in_step(global int *out, volatile local int *scratch) {
    if (L % 16 == 0) scratch[L] = I;
    OR(, sub_group_barrier(LOCAL);)
    out[I] = scratch[L & 16]; // here
}

kernel void other_sub_group(global int *out, local int *scratch) {
    scratch[L] = I;
    sub_group_barrier(LOCAL);
    out[I] = scratch[L & OR(15, 19)]; // here
}

kernel void not_waited_for(global int *out, global int *in, local int *scratch) {
    event_t e = async_work_group_copy(scratch, in, 32, 0);
    OR(, wait_group_events(1, &e);)
    out[I] = scratch[0]; // here
}

kernel void pixel(write_only image2d_t out) { write_imagei(out, (int2)(I % 8, 0), (int4)OR(I, I % 8)); } // here

#define PASS(store, load) \
    if (I == 0) { *in = 5; atomic_store_explicit(zeros, 1, store); } \
    if (I == 40) while (!atomic_load_explicit(zeros, load));
kernel void no_release(global int *out, global int *in, global atomic_int *zeros) {
    PASS(OR(memory_order_relaxed, memory_order_release), memory_order_acquire)
    if (I == 40) *out = *in; // here
}

kernel void no_acquire(global int *out, global int *in, global atomic_int *zeros) {
    if (I == 0) { *in = 5; atomic_store(zeros, 1); }
    if (I == 40) {
        while (!atomic_load_explicit(zeros, memory_order_relaxed));
        OR(, atomic_work_item_fence(GLOBAL, memory_order_acquire, memory_scope_device);)
        *out = *in; // here
    }
}

kernel void released_too_early(global int *out, global int *in, global atomic_int *zeros) {
    if (I == 0) { OR(, *in = 5;) atomic_store(zeros, 1); OR(*in = 5;, ) }
    if (I == 40 && atomic_load(zeros)) *out = *in; // here
}

kernel void narrow_scope(global atomic_int *zeros) {
    atomic_fetch_add_explicit(zeros, 1, memory_order_relaxed, OR(memory_scope_work_group, memory_scope_device)); // here
}

kernel void lock(global int *in, global int *zeros) {
    while (atomic_cmpxchg(zeros, 0, 1));
    OR(, mem_fence(GLOBAL);)
    *in += 1; // here
    OR(, mem_fence(GLOBAL);)
    atomic_xchg(zeros, 0);
}

kernel void last_group_sums(global int *out, global int *in, global int *zeros) {
    local int is_last;
    in[I] = 1;
    OR(, mem_fence(GLOBAL);)
    barrier(GLOBAL);
    if (L == 0) is_last = atomic_inc(zeros) == 1;
    barrier(LOCAL);
    if (is_last) out[L] = in[L] + in[L + 32]; // here
}

// The first work-group waits for the second.
kernel void all_meet(global int *out, global int *in, global atomic_int *zeros, local int *scratch) {
    scratch[L] = in[I] = -I;
    barrier(LOCAL | GLOBAL);
    if (L == 0) { atomic_fetch_add(zeros, 1); while (atomic_load(zeros) < 2); }
    barrier(GLOBAL);
    out[I] = in[63 - I] + scratch[31 - L];
}

kernel void guesses(global int *zeros, global int *in) {
    if (zeros[I % 4] == 0) atomic_cmpxchg(&zeros[I % 4], 0, I + 1);
    int old;
    do old = *in; while (atomic_cmpxchg(in, old, old + 2) != old);
}

kernel void all_write_the_same(global int *out) {
    local int size;
    size = get_local_size(0);
    out[I] = size;
}

kernel void own_members(global struct { char a, b; short c; } *out) {
    if (I % 2) out[I / 2].a = 1; else { out[I / 2].b = 2; out[I / 2].c = 3; }
}

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k() {
    local half pair[2] __attribute__((aligned(4)));
    if (L == 0) pair[0] = 0;
    barrier(LOCAL);
    if (L == 0) pair[OR(0, 1)] = 1;
    if (L == 1) atomic_fetch_add((local atomic_half *)pair, 1.0h); // here
}
