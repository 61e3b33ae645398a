kernel void right(global int *out, read_only image2d_t in) {
    out[I] = read_imagei(in, (int2)(I % 8 + OR(1, 0), I / 8)).x; // here
}

kernel void above(global int *out, read_only image2d_t in) {
    const sampler_t s = CLK_FILTER_NEAREST | OR(CLK_ADDRESS_NONE, CLK_ADDRESS_CLAMP);
    out[I] = read_imagei(in, s, (int2)(I % 8, I / 8 - 1)).x; // here
}

kernel void normalized(global int *out, read_only image2d_t in) {
    const sampler_t s = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    out[I] = read_imagei(in, s, (float2)(I / OR(60.0f, 64.0f), 0.5f)).x; // here
}

kernel void written(write_only image2d_t out) {
    write_imagei(out, (int2)(I % 8, I / 8 + OR(1, 0)), (int4)1); // here
}

kernel void deep(global int *out, read_only image3d_t in) {
    out[I] = read_imagei(in, (int4)(I % 8, I / 8, OR(1, 0), 9)).x; // here
}

kernel void layers_are_clamped(global int *out, read_only image2d_array_t in) {
    out[I] = read_imagei(in, (int4)(I % 8, I / 8, I, 0)).x;
}
