kernel void word(global int *out, global uchar *in) { out[I] = *(global int *)(in + OR(I, 4 * I)); } // here

kernel void written(global uchar *out) { *(global short *)(out + 2 * I + OR(1, 2)) = 1; } // here

kernel void vector(global float *out, global float *in) {
    out[I] = OR((*(global float4 *)(in + L)), vload4(0, in + L)).x; // here
}

kernel void component(global int *out, global int *in) { out[I] = ((global int4 *)(in + OR(L, 4)))->y; } // here

typedef struct { int key; uchar tag; } Entry;
kernel void member(global uchar *out) { if (I == 0) ((global Entry *)(out + OR(2, 4)))->tag = 1; } // here

kernel void in_local(local int *scratch) { if (L < 8) *(local int2 *)(scratch + 2 * L + OR(1, 2)) = 1; } // here

kernel void in_private(global int *out) {
    int a[8] = {I};
    out[I] = ((int4 *)(a + OR(1, 4)))->x; // here
}

kernel void atomic(global uchar *zeros) { atomic_inc((global int *)(zeros + OR(2, 4))); } // here

typedef struct OR(, __attribute__((packed))) { uchar tag; int value; } Record;
kernel void records(global int *out, global uchar *in) { out[I] = ((global Record *)(in + 5 * L))->value; } // here

kernel void halves(global float *out, global half *in) { out[I] = OR(vloada_half4, vload_half4)(0, in + I).x; } // here
