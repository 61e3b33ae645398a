// A dense layer on 8-bit weights and activations, with 32-bit sums.
kernel void quantised_layer(global const char4 *activations, global const char4 *weights,
                            global int *out, int quads, int outputs) {
    int neuron = get_global_id(0), sample = get_global_id(1);
    int sum = 0;
    for (int k = 0; k < quads; k++) {
        int4 product = convert_int4(activations[sample * quads + k])
                     * convert_int4(weights[k * outputs + neuron]);
        sum += product.x + product.y + product.z + product.w;
    }
    out[sample * outputs + neuron] = sum;
}
