//! Dense matrices.

use super::sum;
use crate::job::{Job, int};

fn matvec(job: &mut Job, name: &'static str, index: fn(usize, usize, usize) -> usize) {
    let n = job.size(3000, 50);
    let (a, x) = (job.floats(n * n), job.floats(n));
    let args = [job.input(&a), job.input(&x), job.output::<f32>(n), int(n)];
    job.launch(name, &[n], &[64], &args);
    job.expect(args[2], 2e-3, move |i| sum(n, |k| a[index(i, k, n)] * x[k]));
}

pub fn matvec_rows(job: &mut Job) {
    matvec(job, "matvec_rows", |row, k, n| row * n + k);
}

pub fn matvec_columns(job: &mut Job) {
    matvec(job, "matvec_columns", |column, k, n| k * n + column);
}

pub fn sub_group_rows(job: &mut Job) {
    job.options = "-cl-std=CL3.0";
    let (rows, columns) = (job.size(1 << 15, 64), 96);
    let [matrix, vector] = [rows * columns, columns].map(|count| job.floats(count));
    let args =
        [job.input(&matrix), job.input(&vector), job.output::<f32>(rows), int(columns), int(64)];
    job.launch("sub_group_rows", &[rows / 64 * 128], &[128], &args);
    job.expect(args[2], 1e-3, move |row| {
        sum(columns, |at| matrix[row * columns + at] * vector[at])
    });
}

pub fn gram_matrix(job: &mut Job) {
    let n = job.size(400, 20);
    let a = job.floats(n * n);
    let args = [job.input(&a), job.output::<f32>(n * n), int(n)];
    job.launch("gram_matrix", &[n, n], &[32, 8], &args);
    job.expect(args[1], 2e-3, move |i| sum(n, |k| a[i / n * n + k] * a[i % n * n + k]));
}

pub fn lu(job: &mut Job) {
    let n = job.size(500, 12);
    let mut a = job.floats(n * n);
    // A heavy diagonal makes pivoting needless.
    (0..n).for_each(|i| a[i * n + i] += 40.0);
    let matrix = job.in_place(&a);
    for k in 0..n - 1 {
        let (left, args) = (n - 1 - k, [matrix, int(n), int(k)]);
        job.launch("lu_scale", &[left], &[64], &args);
        job.launch("lu_update", &[left, left], &[16, 16], &args);
        for i in k + 1..n {
            a[i * n + k] /= a[k * n + k];
            (k + 1..n).for_each(|j| a[i * n + j] -= a[i * n + k] * a[k * n + j]);
        }
    }
    job.expect(matrix, 5e-4, move |i| a[i]);
}

pub fn shortest_paths(job: &mut Job) {
    let n = job.size(320, 16);
    let mut distance = job.random(n * n, |bits| 1 + bits % 1000);
    let matrix = job.in_place(&distance);
    for via in 0..n {
        job.launch("shortest_paths", &[n, n], &[16, 16], &[matrix, int(n), int(via)]);
        for i in 0..n * n {
            distance[i] = distance[i].min(distance[i / n * n + via] + distance[via * n + i % n]);
        }
    }
    job.expect(matrix, 0.0, move |i| distance[i]);
}
