constant int ORDER[40] = {7, 3, 9, 1, 39, 22, 5};

// Unrolling makes every index constant: the array moves into registers, and the table goes.
// count: loop = 0, slot_addr = 0, load constant = 0
kernel void arrays(global int *p) {
    int a[40];
    for (int i = 0; i < 40; i++)
        a[i] = p[i];
    for (int i = 0; i < 40; i++)
        p[i] = a[ORDER[i]];
}

// An index that depends on data keeps the array in memory, so unrolling gains nothing.
// count: loop = 1
kernel void pinned_array(global int *p, int n) {
    int a[128];
    for (int i = 0; i < 128; i++)
        a[i] = i * n;
    p[0] = a[p[0] & 127];
}

// test: sized
// count: loop = 0, barrier = 4
kernel void tree(global int *sum) {
    int id = get_local_id(0);
    for (int s = get_local_size(0) / 2; s > 0; s >>= 1) {
        if (id < s)
            sum[id] += sum[id + s];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// Work-items reach this barrier on different trips, so copies of it would part them.
// count: loop = 1, barrier = 1
kernel void staggered(global int *p) {
    for (int i = 1; i < 4; i *= 2)
        if ((get_local_id(0) + i) % 2)
            barrier(CLK_GLOBAL_MEM_FENCE);
}

// Each copy of a barrier costs a region, so a loop over tiles stays.
// count: loop = 1, barrier = 1
kernel void tiles(global int *p) {
    for (int i = 0; i < 4; i++) {
        p[i] = i;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// Too long to unroll, but its test no longer depends on the work-item.
// test: sized
// count: loop = 1, slt = 0, sle = 1
kernel void long_tile(global int *p) {
    for (int i = get_local_id(0); i < 1600; i += 16)
        p[i] = i;
}

// count: loop = 1, store = 101
kernel void hints(global int *p) {
#pragma unroll
    for (int i = 0; i < 100; i++)
        p[i] = i;
#pragma unroll 1
    for (int i = 0; i < 2; i++)
        p[100 + i] = i;
}

// The sum stays in a register, and is touched only if the loop runs at all.
// test: disjoint
// count: store in loops = 0, load in loops = 1, mul in loops = 1
kernel void accumulate(int n, global int *sum, global const int *a, global const int *scale) {
    for (int k = 0; k < n; k++)
        sum[3] += a[k] * (scale[1] * n);
}

// Here the buffers may be one.
// count: store in loops = 1
kernel void may_overlap(int n, global int *sum, global const int *a) {
    for (int k = 0; k < n; k++)
        sum[3] += a[k];
}

// Every work-item makes four trips, though each counts from its own id.
// test: sized
// count: loop = 0, branch = 0, store = 4
kernel void tile(global int *p) {
    for (int i = get_local_id(0); i < 64; i += get_local_size(0))
        p[i] = i;
}

// A flag is carried round the loop as a truth value.
// count: zext in loops = 0, ne = 0
kernel void flag(global int *p, int n) {
    int seen = 0;
    for (int i = 0; i < n; i++)
        seen |= p[i] == 3;
    if (seen)
        p[0] = 1;
}

// Sixty-four branches would cost more to compile than the array costs to keep.
// count: loop = 1
kernel void branching(global int *p) {
    int a[64];
    for (int i = 0; i < 64; i++)
        a[i] = p[i] > 0 ? p[64 + i] : 0;
    p[0] = a[5] + a[9];
}

// Only the low half of the counter is used, so the loop adds in 32 bits.
// count: zext = 0, sext = 1, loop = 1
kernel void narrow_counter(global int *p) {
    int n = p[0] & 15, sum = 0;
    for (ulong i = get_global_id(0); (int)i < n; i = (long)(int)i + get_global_size(0))
        sum += p[(int)i];
    p[get_global_id(0) + 16] = sum;
}

// Pointers that step and a counter that falls become one counter, as the subscripts were.
// count: loop = 1, eq = 0, ne = 0
kernel void strength_reduced(global int *p) {
    global int *a = p + get_global_id(0), *b = p + 3;
    ulong left = (p[0] & 7) + 1;
    int sum = 0, stride = p[1] & 3;
#pragma unroll 1
    do {
        sum += *a * *b;
        a += stride;
        b += 1;
    } while (--left != 0);
    p[get_global_id(0) + 100] = sum + (a - b);
}

// The end is known, so the counter has a range, and divides in 32 bits.
// count: loop = 1, ne = 0
kernel void known_end(global int *p) {
    long offset = 12, sum = 0;
#pragma unroll 1
    for (int i = p[0]; offset != 12 + 24 * 40; i += 3, offset += 24)
        sum = sum * 3 + i + offset / 7;
    p[1] = sum;
}

// A rotated loop that every work-item goes round four times.
// test: sized
// count: loop = 0
kernel void rotated(global int *p) {
    int i = get_local_id(0), sum = 0;
    do
        sum += p[i];
    while ((i += get_local_size(0)) < 4 * (int)get_local_size(0));
    p[get_global_id(0) + 100] = sum;
}

// As LLVM writes `while (n < limit && goes_on) n++`. No turn has to choose the result.
// count: loop = 1, select in loops = 0
kernel void count_to_limit(global int *p) {
    uint x = p[get_global_id(0)], limit = p[1] % 4u ^ 4, last = limit - 1, n = 0, result;
    bool goes_on;
    do {
        goes_on = (x = x * 5 + 1) & 28;
        result = goes_on ? limit : n;
    } while (goes_on & (n++ < last));
    p[get_global_id(0) + 100] = result;
}

// The same where the limit is a constant, as it is in a kernel's specialised code.
// count: loop = 1, select in loops = 0
kernel void count_to_constant(global int *p) {
    uint x = p[get_global_id(0)], n = 0, result;
    bool goes_on;
    do {
        goes_on = (x = x * 5 + 1) & 2044;
        result = goes_on ? 300 : n;
    } while (goes_on & (n++ < 299));
    p[get_global_id(0) + 100] = result;
}

// The count goes all the way round, so it is never below the limit.
// count: loop = 1
kernel void count_round(global int *p) {
    uint x = p[get_global_id(0)];
    uchar n = 0, result;
    bool goes_on;
    do {
        goes_on = (x = x * 5 + 1) & 2044;
        result = goes_on ? (uchar)0 : n;
    } while (goes_on & (n++ < (uchar)255));
    p[get_global_id(0) + 100] = result;
}

// The count never becomes this result.
// count: loop = 1, select in loops = 1
kernel void count_or_other_constant(global int *p) {
    uint x = p[get_global_id(0)], n = 0, result;
    bool goes_on;
    do {
        goes_on = (x = x * 5 + 1) & 2044;
        result = goes_on ? 301 : n;
    } while (goes_on & (n++ < 299));
    p[get_global_id(0) + 100] = result;
}

// One more turn would change `x`.
// count: loop = 1, select in loops = 1
kernel void count_and_value(global int *p) {
    uint x = p[get_global_id(0)], limit = p[1] % 8u ^ 8, last = limit - 1, n = 0, result;
    bool goes_on;
    do {
        goes_on = (x = x * 5 + 1) & 124;
        result = goes_on ? limit : n;
    } while (goes_on & (n++ < last));
    p[get_global_id(0) + 100] = result + x;
}

// One way round starts the mask anew, and the other shifts it on from there.
// count: loop = 1
kernel void reloaded_mask(global int *p, int n) {
    uint mask = 1, sum = 0;
    while (n-- > 0) {
        sum += (mask & 0x40) != 0;
        if (mask == 1) {
            p[1] = n;
            mask = 0x80;
        } else {
            p[2] = n;
            mask >>= 1;
        }
    }
    p[0] = sum;
}

// A counter that steps from where another edge has put it has other low bits.
// count: loop = 1
kernel void restarted_counter(global int *p, int n) {
    int at = 0, sum = 0;
    while (n-- > 0 && at < 20) {
        sum += at & 32;
        if (at == 0) {
            p[1] = n;
            at = -128;
        } else {
            p[2] = n;
            at += 4;
        }
    }
    p[0] = sum;
}
