// A loop is left from a block that some turns skip, and again further down.
// run: global=80 local=40 words=128 args=6
kernel void k(global const uint *in, global uint *out, int turns) {
    uint x = in[get_global_id(0)], seen = 0;
    int turn = 0;
    do {
        if (x >> turn & 1) {
            seen = 3 * seen + sub_group_ballot(1).x;
            if (x >> turn & 2)
                break;
        }
    } while (++turn < turns);
    out[get_global_id(0)] = seen;
}
