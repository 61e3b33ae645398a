//! Multiplies two matrices with the plainest possible kernel, checks the product and times it.
//!
//! The first launch runs Weft's simple form. The tuned form is compiled meanwhile and takes over.

mod common;

use std::time::{Duration, Instant};

use opencl3::command_queue::{CL_BLOCKING, CommandQueue};
use opencl3::kernel::{ExecuteKernel, Kernel};

const SOURCE: &str = "
kernel void multiply(global const float *a, global const float *b, global float *c, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}";
const N: usize = 480;

fn main() -> common::Result {
    let (context, program) = common::build(SOURCE)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let kernel = Kernel::create(&program, "multiply")?;

    // Small whole numbers, so that the product is exact.
    let [a, b] = [7, 11].map(|period| Vec::from_iter((0..N * N).map(|at| (at % period) as f32)));
    let mut c = vec![0.0f32; N * N];
    let buffer = || common::buffer::<f32>(&context, N * N);
    let (mut a_buffer, mut b_buffer, c_buffer) = (buffer()?, buffer()?, buffer()?);

    let mut times = Vec::new();
    // SAFETY: the transfers block, and the kernel stays within N × N elements.
    unsafe {
        queue.enqueue_write_buffer(&mut a_buffer, CL_BLOCKING, 0, &a, &[])?;
        queue.enqueue_write_buffer(&mut b_buffer, CL_BLOCKING, 0, &b, &[])?;
        while times.iter().sum::<Duration>() < Duration::from_millis(1500) {
            let start = Instant::now();
            ExecuteKernel::new(&kernel)
                .set_arg(&a_buffer)
                .set_arg(&b_buffer)
                .set_arg(&c_buffer)
                .set_arg(&(N as i32))
                .set_global_work_sizes(&[N, N])
                .enqueue_nd_range(&queue)?
                .wait()?;
            times.push(start.elapsed());
        }
        queue.enqueue_read_buffer(&c_buffer, CL_BLOCKING, 0, &mut c, &[])?;
    }

    let start = Instant::now();
    let element = |at| (0..N).map(|k| a[at / N * N + k] * b[k * N + at % N]).sum::<f32>();
    if !(0..N * N).map(element).eq(c) {
        return Err("the product is wrong".into());
    }
    let host = start.elapsed();
    println!("the {N} × {N} product is right");
    let best = *times.iter().min().ok_or("nothing ran")?;
    for (what, time) in
        [("same loop in Rust, 1 thread", host), ("first launch", times[0]), ("best launch", best)]
    {
        let gflops = 2e-9 * N.pow(3) as f64 / time.as_secs_f64();
        println!("{what:>28}: {time:>8.1?} {gflops:>7.1} GFLOPS");
    }
    Ok(())
}
