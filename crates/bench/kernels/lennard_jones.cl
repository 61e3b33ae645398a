// Forces between atoms that are within a cut-off, from lists of neighbours.
kernel void lennard_jones(global const float4 *positions, global const int *neighbours,
                          global float4 *forces, int atoms, int count, float cutoff2) {
    int atom = get_global_id(0);
    float3 own = positions[atom].xyz, force = 0;
    for (int j = 0; j < count; j++) {
        float3 d = own - positions[neighbours[j * atoms + atom]].xyz;
        float r2 = dot(d, d);
        if (r2 < cutoff2) {
            float inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
            force += d * (inverse2 * inverse6 * (48 * inverse6 - 24));
        }
    }
    forces[atom] = (float4)(force, 0);
}
