//! Pictures and video frames in buffers.

use std::f32::consts::PI;

use super::{nearby, sum};
use crate::job::{Arg, Job, int};

fn frame_size(job: &Job) -> (usize, usize) {
    (job.size(1920, 32), job.size(1080, 8))
}

pub fn convolution(job: &mut Job) {
    let ((width, height), size) = (frame_size(job), 7);
    let pitch = width + size - 1;
    let (input, weights) = (job.floats(pitch * (height + size - 1)), job.floats(size * size));
    let out = job.output::<f32>(width * height);
    let args = [job.input(&input), job.input(&weights), out, int(width), int(height), int(size)];
    job.launch("convolution", &[width, height], &[16, 16], &args);
    job.expect(out, 1e-4, move |i| {
        sum(size * size, |k| {
            weights[k] * input[(i / width + k / size) * pitch + i % width + k % size]
        })
    });
}

pub fn dct(job: &mut Job) {
    let (width, height) = frame_size(job);
    let input = job.floats(width * height);
    let cosine = |at: usize| ((2 * (at % 8) + 1) as f32 * (at / 8) as f32 * PI / 16.0).cos();
    let basis =
        Vec::from_iter((0..64).map(|at| if at < 8 { 0.125f32.sqrt() } else { cosine(at) / 2.0 }));
    let args = [job.input(&input), job.input(&basis), job.output::<f32>(input.len()), int(width)];
    job.launch("dct", &[width, height], &[8, 8], &args);
    job.expect(args[2], 1e-5, move |i| {
        let (u, v) = (i % 8, i / width % 8);
        let block = &input[i - u - v * width..];
        sum(64, |k| basis[u * 8 + k % 8] * basis[v * 8 + k / 8] * block[k / 8 * width + k % 8])
    });
}

/// Launches a kernel over a frame of random bytes, and returns the frame and the output.
fn byte_filter(
    job: &mut Job,
    name: &'static str,
    planes: [usize; 2],
    local: &[usize],
) -> (Vec<u8>, Arg) {
    let (width, height) = frame_size(job);
    let input = job.random(planes[0] * width * height, |bits| (bits >> 8) as u8);
    let args =
        [job.input(&input), job.output::<u8>(planes[1] * width * height), int(width), int(height)];
    job.launch(name, &[width, height], local, &args);
    (input, args[1])
}

pub fn sobel(job: &mut Job) {
    let ((width, height), (input, out)) =
        (frame_size(job), byte_filter(job, "sobel", [1, 1], &[32, 8]));
    job.expect(out, 0.0, move |i| {
        let pixel = |dx, dy| i32::from(nearby(&input, width, i, dx, dy));
        let taps = [(-1, 1), (0, 2), (1, 1)];
        let across: i32 =
            taps.iter().map(|&(d, weight)| weight * (pixel(1, d) - pixel(-1, d))).sum();
        let along: i32 =
            taps.iter().map(|&(d, weight)| weight * (pixel(d, 1) - pixel(d, -1))).sum();
        let inside =
            (1..width - 1).contains(&(i % width)) && (1..height - 1).contains(&(i / width));
        if inside { ((across.abs() + along.abs()) / 2).min(255) as u8 } else { 0 }
    });
}

pub fn median(job: &mut Job) {
    let ((width, _), (input, out)) =
        (frame_size(job), byte_filter(job, "median", [1, 1], &[16, 8]));
    job.expect(out, 0.0, move |i| {
        let mut window =
            Vec::from_iter((0..9).map(|k| nearby(&input, width, i, k % 3 - 1, k / 3 - 1)));
        *window.select_nth_unstable(4).1
    });
}

pub fn video_to_rgb(job: &mut Job) {
    let ((width, height), (frame, out)) =
        (frame_size(job), byte_filter(job, "video_to_rgb", [2, 3], &[]));
    job.expect(out, 0.0, move |byte| {
        let i = byte / 3;
        let colour = (height + i / width / 2) * width + i % width / 2 * 2;
        let [luma, u, v] = [i, colour, colour + 1].map(|at| i32::from(frame[at]));
        let (from_u, from_v) = [(0, 409), (-100, -208), (516, 0)][byte % 3];
        ((298 * (luma - 16) + 128 + from_u * (u - 128) + from_v * (v - 128)) >> 8).clamp(0, 255)
            as u8
    });
}
