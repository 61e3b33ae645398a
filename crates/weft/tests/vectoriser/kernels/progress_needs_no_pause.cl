// Loops that retry, count or search wait for nobody, so they are not cut into regions.
// run: global=64 local=8 words=1024 args=3
kernel void k(volatile global uint *table, volatile global uint *totals, uint turns) {
    uint i = get_global_id(0), seen, at = 16 * i;
    for (uint turn = 0; turn < turns; turn++) {
        do
            seen = totals[0];
        while (atomic_cmpxchg(totals, seen, seen + i) != seen);
    }
    while ((seen = totals[1]) < 5 * i && atomic_cmpxchg(totals + 1, seen, 5 * i) != seen) {}
    volatile global ulong *pair = (volatile global ulong *)(totals + 2);
    uint2 halves, found = as_uint2(*pair);
    do {
        halves = found;
        found = as_uint2(atom_cmpxchg(pair, as_ulong(halves), as_ulong(halves + i)));
    } while (as_ulong(found) != as_ulong(halves));
    table[at + 15] = 0;
    while (atomic_cmpxchg(table + at, 0, i) != 0)
        at++;
}
