// A loop that looks through the same flags again and again gives way to those who set them.
// run: global=64 local=32 words=64
kernel void k(global uint *data) {
    volatile local uint done[32];
    uint id = get_local_id(0), missing;
    done[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    do {
        missing = 0;
        for (uint other = 0; other < id; other++)
            missing += !done[other];
    } while (missing);
    done[id] = 1;
    data[get_global_id(0)] += id;
}
