kernel void condition() { if (OR(L < 16, G)) barrier(LOCAL); } // here

kernel void early_return() {
    if (I >= OR(60, 32)) return;
    barrier(LOCAL); // here
}

kernel void two_barriers() {
    if (OR(L, G)) barrier(LOCAL);
    else barrier(LOCAL); // here
}

void wait(void) { barrier(LOCAL); } // here
kernel void two_calls() { if (OR(L, G)) wait(); else wait(); }

kernel void counts() { for (int k = 0; k <= OR(L, G); k++) barrier(LOCAL); } // here

kernel void turns() {
    for (int k = 0; k < 2; k++)
        if (k == OR(L, G) % 2) barrier(LOCAL); // here
}

kernel void leaves() {
    for (int k = 0; k < 4; k++) {
        if (OR(L, G) == k) break;
        work_group_barrier(LOCAL); // here
    }
}

kernel void collective(global int *out) { if (OR(L, G)) work_group_broadcast(1, 1); } // here

kernel void waits(global int *in, local int *scratch) {
    event_t e = async_work_group_copy(scratch, in, 32, 0);
    if (OR(L, G) == 0) wait_group_events(1, &e); // here
}

kernel void sub_group() { if (L < OR(8, 16)) sub_group_barrier(LOCAL); } // here

kernel void own_loops_between(global int *zeros) {
    for (int k = 0; k < 3; k++) {
        for (int j = 0; j < L; j++) zeros[I]++;
        for (int j = 0; j < k; j++) barrier(LOCAL);
    }
}
