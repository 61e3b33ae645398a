// Some lanes store to local memory by a blend, which LLVM must not turn into a masked store.
// run: global=256 local=64 words=256
kernel void k(global uint *out, global const uint *in) {
    local uint largest[64];
    size_t lane = get_local_id(0), i = get_global_id(0);
    largest[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (in[i] > 128)
        largest[lane] = in[i]; // check: load volatile <8 x i32>
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = largest[63 - lane]; // check-not: masked.store
}
