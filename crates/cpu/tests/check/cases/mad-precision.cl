kernel void rounded(global float *out) { float x = 1 + I / 3.0f; out[I] = OR(mad, fma)(x, x, -1.0f); } // here

kernel void exact(global float *out) { out[I] = mad((float)I, 2.0f, 1.0f); }
