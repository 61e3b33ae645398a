// Remarks say what is slow and why.
// run: global=32 local=16 words=1024
kernel void k(global const uint *counts, global const uint *in, global uint *out) {
    int i = get_global_id(0);
    uint count = counts[i], sum = 0;
    for (uint j = 0; j < count; j++) // remark: this loop diverges
        sum += in[count ^ j];        // remark: depends on a value that each work-item loads on line 5
    out[i * 32] = sum;               // remark: 128 bytes apart
}
