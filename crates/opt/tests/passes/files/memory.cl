typedef union {
    float f[2];
    ulong whole;
    uchar bytes[8];
} Pun;

// test: quick
// count: slot_addr = 0
kernel void punning(global ulong *p) {
    Pun pun;
    pun.whole = p[0];
    pun.f[1] = 2.5f;
    pun.bytes[1] ^= pun.bytes[7];
    p[1] = pun.whole;
}

typedef struct {
    float x, y;
    int tag;
} Point;

// A copied struct falls into its fields with no shifting.
// count: slot_addr = 0, or = 0, lshr = 0
kernel void fields(global Point *p) {
    Point a = p[0], b = a;
    b.tag += 1;
    p[1] = b;
}

// A store to the next element leaves this one alone, even if the index wraps.
// count: load = 1, store = 2
kernel void forwarding(global int *p, int i) {
    p[i] += 1;
    p[i + 1] = 5;
    p[i] *= 3;
}

// count: load = 3
kernel void fenced(global int *p) {
    int sum = p[0];
    barrier(CLK_GLOBAL_MEM_FENCE);
    sum += p[0];
    atomic_xchg(p + 1, sum);
    p[2] = p[0];
}

// count: load = 2
kernel void overlapping(global int *a, global int *b) {
    b[0] = a[0] + 1;
    b[1] = a[0] + 2;
}

// count: load = 1
kernel void restricted(global int *restrict a, global int *restrict b) {
    b[0] = a[0] + 1;
    b[1] = a[0] + 2;
}

// count: load = 2, store = 2
kernel void watched(volatile global int *p) {
    p[0] = p[1];
    p[0] = p[1];
}

// Nothing can watch a private variable whose address is never passed on.
// count: slot_addr = 0
kernel void unwatched(global int *p) {
    volatile int id = get_local_id(0);
    p[id] = id;
}

// Each work-item picks its own element, and blends are cheaper than a gather and a scatter.
// count: slot_addr = 0
kernel void own_element(global int *p) {
    int a[3] = {p[0], p[1], p[2]};
    a[get_global_id(0) % 3] += 5;
    p[0] = a[(get_global_id(0) + 1) % 3] ^ a[2];
}

// An index that all share makes a plain access.
// count: slot_addr = 1
kernel void shared_element(global int *p, int n) {
    int a[3] = {p[0], p[1], p[2]};
    p[0] = a[n % 3];
}
