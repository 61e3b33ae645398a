// The cheapest way down a grid. Each group takes several rows at once, and its valid part shrinks.
#define GROUP 256

kernel void pathfinder(global const int *cost, global const int *above, global int *below,
                       int columns, int first_row, int rows) {
    local int best[GROUP];
    int lid = get_local_id(0);
    int x = get_group_id(0) * (GROUP - 2 * rows) + lid - rows;
    bool inside = x >= 0 && x < columns;
    int own = inside ? above[x] : INT_MAX;
    for (int row = 0; row < rows; row++) {
        best[lid] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (inside && lid > row && lid < GROUP - 1 - row)
            own = min(min(best[lid - 1], best[lid + 1]), own) + cost[(first_row + row) * columns + x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (inside && lid >= rows && lid < GROUP - rows)
        below[x] = own;
}
