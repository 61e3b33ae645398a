//! Layers of neural networks.

use super::sum;
use crate::job::{Arg, Job, int};

pub fn conv_layer(job: &mut Job) {
    let (side, channels) = (job.size(56, 8), job.size(48, 3));
    let count = side * side * channels;
    let (input, weights) = (job.floats(count), job.floats(channels * channels * 9));
    let args = [
        job.input(&input),
        job.input(&weights),
        job.output::<f32>(count),
        int(side),
        int(channels),
    ];
    job.launch("conv_layer", &[side, side, channels], &[8, 8, 1], &args);
    job.expect(args[2], 1e-3, move |i| {
        let term = |k: usize| {
            let (x, y) =
                ((i % side + k % 3).wrapping_sub(1), (i / side % side + k / 3 % 3).wrapping_sub(1));
            let weight = weights[i / side / side * channels * 9 + k];
            if x < side && y < side { input[(k / 9 * side + y) * side + x] * weight } else { 0.0 }
        };
        sum(channels * 9, term).max(0.0)
    });
}

pub fn max_pool(job: &mut Job) {
    let side = job.size(56, 6);
    let count = side * side * job.size(640, 3);
    let input = job.floats(4 * count);
    let args = [job.input(&input), job.output::<f32>(count), int(count), int(side)];
    job.launch("max_pool", &[count], &[256], &args);
    job.expect(args[1], 0.0, move |i| {
        let corner = i / side * 4 * side + i % side * 2;
        [0, 1, 2 * side, 2 * side + 1]
            .map(|step| input[corner + step])
            .into_iter()
            .fold(-1.0, f32::max)
    });
}

pub fn softmax(job: &mut Job) {
    let (rows, columns) = (job.size(4096, 2), job.size(1000, 150));
    let input = job.floats(rows * columns);
    let args =
        [job.input(&input), job.output::<f32>(input.len()), int(columns), Arg::Local(4 * 128)];
    job.launch("softmax", &[rows * 128], &[128], &args);
    job.expect(args[1], 1e-7, move |i| {
        input[i].exp() / sum(columns, |k| input[i - i % columns + k].exp())
    });
}

pub fn layer_norm(job: &mut Job) {
    let (rows, columns) = (job.size(6144, 2), job.size(768, 300));
    let (input, gain) = (job.floats(rows * columns), job.floats(columns));
    let args =
        [job.input(&input), job.input(&gain), job.output::<f32>(input.len()), int(columns / 4)];
    job.launch("layer_norm", &[rows * 64], &[64], &args);
    job.expect(args[2], 1e-4, move |i| {
        let row = &input[i - i % columns..];
        let mean = sum(columns, |k| row[k]) / columns as f32;
        let variance = sum(columns, |k| (row[k] - mean).powi(2)) / columns as f32;
        (input[i] - mean) / (variance + 1e-5).sqrt() * gain[i % columns]
    });
}

pub fn gelu(job: &mut Job) {
    let count = job.size(1 << 22, 256);
    let input = Vec::from_iter(job.floats(count).into_iter().map(|x| 4.0 * x));
    let args = [job.input(&input), job.output::<f32>(count)];
    job.launch("gelu", &[count / 4], &[], &args);
    job.expect(args[1], 1e-5, move |i| {
        let x = input[i];
        0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x.powi(3))).tanh())
    });
}

pub fn quantised_layer(job: &mut Job) {
    let (samples, n) = (job.size(64, 2), job.size(1024, 64));
    let [activations, weights] =
        [samples * n, n * n].map(|count| job.random(count, |bits| (bits >> 8) as i8));
    let args = [
        job.input(&activations),
        job.input(&weights),
        job.output::<i32>(samples * n),
        int(n / 4),
        int(n),
    ];
    job.launch("quantised_layer", &[n, samples], &[64, 2], &args);
    job.expect(args[2], 0.0, move |i| {
        let weight = |k| i32::from(weights[(k / 4 * n + i % n) * 4 + k % 4]);
        (0..n).map(|k| i32::from(activations[i / n * n + k]) * weight(k)).sum::<i32>()
    });
}
