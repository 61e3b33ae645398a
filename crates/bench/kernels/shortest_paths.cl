// One round of Floyd and Warshall's method. Row and column `via` do not change in it.
kernel void shortest_paths(global uint *distance, uint n, uint via) {
    uint to = get_global_id(0), from = get_global_id(1);
    uint detour = distance[from * n + via] + distance[via * n + to];
    if (detour < distance[from * n + to])
        distance[from * n + to] = detour;
}
