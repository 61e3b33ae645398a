// A large output may go around the caches.
// run: global=1048576 local=256 words=4194304
// check-not: !nontemporal
// check-choice: !nontemporal
kernel void k(global uint4 *out) {
    uint i = get_global_id(0);
    out[i] = (uint4)(i, i * 3, ~i, 7);
}
