// A barrier that some turns skip cuts the loop where lanes have parted, and they still meet turn by turn.
// run: global=80 local=40 words=128 args=1
kernel void k(global const uint *in, global uint *out, int first) {
    uint x = in[get_global_id(0)], seen = 0;
    for (int turn = 0; turn < 6; turn++) {
        if (turn == first || turn == first + 3) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (x >> turn & 1)
                continue;
        }
        seen = 3 * seen + sub_group_ballot(1).x;
    }
    out[get_global_id(0)] = seen;
}
