kernel void split(global int *out, global uint *in) { out[I] = OR(as_uchar4(in[I]).x, in[I] & 0xff); } // here

kernel void join(global float *out, global int *in) {
    out[I] = OR(as_float((short2)(I, 1)), as_float(in[I])); // here
}

kernel void bytes_of_buffer(global int *out, global uint *in) {
    global uchar *bytes = (global uchar *)in;
    out[I] = OR(bytes[4 * I], in[I] & 0xff); // here
}

kernel void pixels_as_words(global uint *out, global uchar4 *in) {
    out[I] = OR(((global uint *)in)[I], in[I].x) & 0xff; // here
}

kernel void bytes_moved_out(global uchar *out, global uint *in) {
    out[I] = OR(((global uchar *)in)[I], in[I / 4] >> I % 4 * 8); // here
}

kernel void halves_written(global uint *out) { OR(((global ushort *)out), out)[I] = I; } // here

kernel void bytes_of_variable(global int *out) {
    uint word = I;
    uchar *bytes = (uchar *)&word;
    out[I] = OR(bytes[1], *(int *)bytes); // here
}

kernel void word_of_array(global int *out) {
    uchar bytes[4] = {I, 1, 2, 3};
    out[I] = OR(*(uint *)bytes, bytes[I % 4]); // here
}

kernel void in_local(global int *out) {
    local ushort halves[64];
    halves[2 * L] = halves[2 * L + 1] = I;
    out[I] = OR(((local uint *)halves), halves)[OR(L, 2 * L)] + 1; // here
}

kernel void members(global int *out) {
    union { uint word; float real; uchar bytes[4]; } u;
    u.word = I;
    out[I] = OR(u.bytes[I % 4], u.real); // here
}

kernel void patched(global int *out) {
    union { uint word; uchar4 bytes; } u = {I};
    OR(u.bytes.x, u.word) = 1;
    out[I] = u.word; // here
}

kernel void tagged(global int *out) {
    union { long wide; short narrow; } u, v;
    if (I % 2) u.wide = I; else u.narrow = I;
    v = u;
    out[I] = I % 2 ? u.wide + v.wide : u.narrow + v.narrow;
}

kernel void bytes_are_any_type(global uchar *out, global uchar *in) {
    *(global float *)(out + 4 * I) = *(global int *)(in + 4 * I) + 1;
}

kernel void pitch_and_vectors(global float *out, global float *in) {
    out[I] = ((global float4 *)((global char *)in + 16 * G))->y + as_int4(vload4(0, in)).x;
}

kernel void wide_copies(global short *out, global short *in, global int *zeros) {
    long moved = ((global long *)in)[I / 2];
    if (I % 2) ((global long *)out)[I / 2] = moved;
    ((global char *)zeros)[I] = 0;
}

kernel void asks(global int *out) {
#ifdef __ENDIAN_LITTLE__
    out[I] = as_uchar4(I).x;
#else
    out[I] = as_uchar4(I).w;
#endif
}
