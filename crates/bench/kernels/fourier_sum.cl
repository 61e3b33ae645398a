// A non-uniform Fourier sum, as in MRI reconstruction: a sine and a cosine for each sample.
typedef struct { float x, y, z, weight; } Sample;

kernel void fourier_sum(constant Sample *samples, global const float *points, global float2 *out,
                        int count) {
    int i = get_global_id(0);
    float3 point = vload3(i, points);
    float2 sum = 0;
    for (int k = 0; k < count; k++) {
        Sample s = samples[k];
        float phase = 2 * M_PI_F * (s.x * point.x + s.y * point.y + s.z * point.z);
        sum += s.weight * (float2)(cos(phase), sin(phase));
    }
    out[i] = sum;
}
