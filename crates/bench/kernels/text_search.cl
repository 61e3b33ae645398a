// Counts the places where a pattern occurs, for each block of 4,096 bytes of text.
kernel void text_search(global const uchar *text, constant uchar *pattern, global uint *counts,
                        uint length) {
    size_t start = get_global_id(0);
    for (uint k = 0; k < length; k++)
        if (text[start + k] != pattern[k])
            return;
    atomic_inc(&counts[start / 4096]);
}
