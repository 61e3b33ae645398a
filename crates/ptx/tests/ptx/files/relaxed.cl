// The author's own operations may be approximate. Doubles and the library's insides stay exact.
// run: global=32
// plan: 1x1x1
// count: sin.approx = 1, cos.approx = 1, lg2.approx = 1, div.full = 1, sqrt.approx = 1
// count: div.rn.f64 = 1, sqrt.rn.f32 = 1
kernel void relaxed(global float *p) {
    float x = p[get_global_id(0)] + 1, cosine, sine = sincos(x, &cosine);
    p[get_global_id(0)] = sine / cosine + log(x) + sqrt(x) + (float)(0.1 / x) + hypot(x, 2);
}
