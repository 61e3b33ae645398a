kernel void quotient(global int *out, global int *in) { out[I] = 100 / (in[I] + OR(0, 1)); } // here

kernel void remainder_of(global uint *out) { out[I] = 100 % (get_global_id(0) + OR(0, 1)); } // here

kernel void known(global int *out) { int d = OR(0, 1); out[I] = 7 / d; } // here

kernel void unused(global char *zeros) { char c = 3; c /= zeros[I] + OR(0, 1); } // here

int mean(int sum, int count) { return sum / count; } // here
kernel void callee(global int *out, int n) { out[I] = mean(I, n - OR(64, 63)); }

kernel void lanes(global int4 *out, global int4 *in) {
    if (I >= 16) return;
    int4 q = (int4)100 / (in[I] + OR(0, 1)); // here
    out[I] = q;
}

kernel void lane_not_chosen(global int4 *out, global int4 *in) {
    if (I < 16) out[I] = in[I] != 0 ? (int4)100 / in[I] : 0;
}

kernel void floats(global float *out) { out[I] = 1.0f / I; }
