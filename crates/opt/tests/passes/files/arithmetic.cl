// Ids are not negative, so signed division by a power of two is a shift, and the clamp is idle.
// test: sized
// count: sdiv = 0, srem = 0, smin = 0, smax = 0, lshr = 1
kernel void natural(global int *out) {
    int i = get_global_id(0);
    out[clamp(i, 0, 63)] = i / 4 + i % 8;
}

// A number of unknown sign must still round towards zero.
// count: sdiv = 1
kernel void any_sign(global int *out) {
    out[1] = out[0] / 4;
}

// Neighbouring elements share their address arithmetic.
// test: sized
// count: shl = 1, add = 2
kernel void neighbours(global int *p) {
    int i = get_global_id(0);
    p[i] = p[i + 1] + p[i + 2] + p[i + 3];
}

// Only exact rewrites: a quarter is exact, a third is not, and adding zero changes minus zero.
// count: fdiv = 1, fmul = 1, fadd = 1
kernel void exact(global float *out, int n) {
    out[0] = n / 4.0f;
    out[1] = n / 3.0f;
    out[2] = -(float)n + 0.0f == 0 ? 1 : (float)n + 0.0f;
}

// A double constant that is also a float does not drag one operation into double.
// count: fext = 0, fdemote = 0
kernel void forgotten_suffix(global float *out, int n) {
    float x = n;
    out[0] = 0.75 * x;
}

// count: rotl = 1, or = 0
kernel void spelled_rotation(global uint *p) {
    p[0] = p[0] << 7 | p[0] >> 25;
}

// The guard always holds, and an index that wraps once at most needs no division.
// test: sized
// count: branch = 0, srem = 0, urem = 0, select = 2
kernel void periodic(global int *p) {
    int x = get_global_id(0), n = 65;
    if (x < 64)
        p[x] = p[(x - 3 + n) % n] + p[(x + 3 + n) % n] + p[(x + n) % n];
}

// Adding to clear bits cannot wrap, so the fields of a record share their address.
// count: sext = 1, umin = 1, select = 0
kernel void record(global uchar *p, int i) {
    uchar a = p[4 * i + 1], b = p[4 * i + 3];
    if (b < a)
        a = b;
    p[4 * i] = a;
}

// LLVM's optimiser writes the extension of an index as shifts or as a mask.
// count: ashr = 0, lshr = 0, and = 0, or = 0
kernel void widened(global int *p) {
    long raised = (long)get_global_id(0) << 32;
    int a = *(global int *)((global char *)p + ((raised + (1L << 32)) >> 30));
    int b = *(global int *)((global char *)p + (get_global_id(0) << 2 & 0x3FFFFFFFC));
    p[(get_global_id(0) << 1 & 0xFFFFFFFE) | 1] = a + b;
}

// The high half of a product is not such an index, and a low half that wraps must still wrap.
// count: store = 4, ashr = 2
kernel void not_widened(global long *p) {
    long x = p[0], y = p[1];
    p[2] = x * y >> 32;
    p[3] = (x << 33) * y - (y << 32) >> 35;
    p[4] = (ulong)((x << 32) + (5L << 32)) >> 7;
    p[5] = (get_global_id(0) - 3) << 5 & 0x3FFFFFF80;
}

// What is left after the multiples of a power of two is a mask.
// count: sub = 0, and = 1
kernel void left_over(global uint *p) {
    p[1] = p[0] - p[0] / 16 * 16;
}
