// Another thread may write between two volatile reads, so LLVM must not take one for the other.
// run: global=64 local=32 words=80
kernel void k(volatile global uint *record, global uint *out) {
    uint before = record[0]; // check: fence syncscope("singlethread")
    uint data = record[1 + get_global_id(0)];
    out[get_global_id(0)] = before == record[0] ? data : 777;
}
