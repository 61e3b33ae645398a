// The first word of the MD5 digest of each 8-byte candidate, as a key search computes it.
constant uchar SHIFTS[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};

kernel void md5(constant uint *sines, global uint *digests, uint salt) {
    uint message[16] = {get_global_id(0), salt, 0x80};
    message[14] = 64;
    uint a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476;
#pragma unroll
    for (int i = 0; i < 64; i++) {
        uint mixed, word;
        switch (i / 16) {
        case 0: mixed = bitselect(d, c, b); word = i; break;
        case 1: mixed = bitselect(c, b, d); word = 5 * i + 1; break;
        case 2: mixed = b ^ c ^ d; word = 3 * i + 5; break;
        default: mixed = c ^ (b | ~d); word = 7 * i;
        }
        uint next = b + rotate(a + mixed + sines[i] + message[word % 16], (uint)SHIFTS[i / 16][i % 4]);
        a = d, d = c, c = b, b = next;
    }
    digests[get_global_id(0)] = a + 0x67452301;
}
