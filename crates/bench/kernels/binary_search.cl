// For each query, how many of the sorted keys are below it.
kernel void binary_search(global const uint *keys, global const uint *queries, global uint *ranks,
                          uint count) {
    uint query = queries[get_global_id(0)], low = 0, high = count;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (keys[middle] < query)
            low = middle + 1;
        else
            high = middle;
    }
    ranks[get_global_id(0)] = low;
}
