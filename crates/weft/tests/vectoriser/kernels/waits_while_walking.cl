// A loop whose address moves only once a neighbour is done gives way to that neighbour.
// run: global=64 local=32 words=64
kernel void k(global uint *data) {
    volatile local uint done[32];
    uint id = get_local_id(0), sum = data[get_global_id(0)] + 1;
    done[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint next = id / 2; next < id;) {
        uint found = done[next];
        if (found) {
            sum += found % 7;
            next++;
        }
    }
    done[id] = data[get_global_id(0)] = sum;
}
