// A step of heat flow on a chip. Each group loads a tile with a halo, and its inner items compute.
#define TILE 16

kernel void hotspot(global const float *heat, global const float *power, global float *next,
                    int side) {
    local float tile[TILE][TILE];
    int tx = get_local_id(0), ty = get_local_id(1);
    int x = get_group_id(0) * (TILE - 2) + tx - 1, y = get_group_id(1) * (TILE - 2) + ty - 1;
    tile[ty][tx] = heat[clamp(y, 0, side - 1) * side + clamp(x, 0, side - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (tx > 0 && tx < TILE - 1 && ty > 0 && ty < TILE - 1 && x < side && y < side) {
        float here = tile[ty][tx];
        float around = tile[ty - 1][tx] + tile[ty + 1][tx] + tile[ty][tx - 1] + tile[ty][tx + 1];
        next[y * side + x] = here + 0.1f * (around - 4 * here) + 0.01f * power[y * side + x];
    }
}
