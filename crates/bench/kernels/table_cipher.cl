// Ten rounds in the manner of AES, with four look-up tables that each group copies to local memory.
kernel void table_cipher(global const uint4 *in, global const uint *tables, constant uint4 *keys,
                         global uint4 *out) {
    local uint t[4][256];
    for (int i = get_local_id(0); i < 1024; i += get_local_size(0))
        t[i / 256][i % 256] = tables[i];
    barrier(CLK_LOCAL_MEM_FENCE);
#define COLUMN(a, b, c, d) (t[0][a & 255] ^ t[1][b >> 8 & 255] ^ t[2][c >> 16 & 255] ^ t[3][d >> 24])
    uint4 s = in[get_global_id(0)];
    for (int round = 0; round < 10; round++)
        s = keys[round] ^ (uint4)(COLUMN(s.x, s.y, s.z, s.w), COLUMN(s.y, s.z, s.w, s.x),
                                  COLUMN(s.z, s.w, s.x, s.y), COLUMN(s.w, s.x, s.y, s.z));
    out[get_global_id(0)] = s;
}
