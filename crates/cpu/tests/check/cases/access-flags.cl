kernel void written(global int *only_read, global int *out) { OR(only_read, out)[I] = only_read[I]; } // here

kernel void read(global int *only_write) { only_write[I] OR(+=, =) 1; } // here

kernel void atomic(global int *only_read, global int *in) { atomic_inc(OR(only_read, in)); } // here

void clear(global int *p) { vstore2((int2)0, L, p); } // here
kernel void cast_away(const global int *only_read, global int *out) { clear(OR((global int *)only_read, out)); }

kernel void never_reached(global int *only_read, int n) { if (I >= n) only_read[0] = 0; }
