// The end of a turn runs before its test, for lanes that leave too. They keep what they left with.
// run: global=128 local=64 words=512
kernel void k(global uint *p) {
    uint i = get_global_id(0), x = p[i] + 1, y = 0, n = 0;
    while (x % 8 != 0 && n < 20) {
        y = y * 77 + x;
        x = x * 5 + 3;
        n++;
    }
    p[i + 128] = x;
    p[i + 256] = y;
    p[i + 384] = n;
}
