//! Several threads render tiles of a Julia set, and the picture is printed as text.
//!
//! They share the context and the program. Each has its own queue, buffer and kernel object, since
//! setting a kernel's arguments is the one thing in OpenCL that is not thread-safe.

mod common;

use std::sync::Mutex;

use opencl3::command_queue::{CL_BLOCKING, CommandQueue};
use opencl3::kernel::{ExecuteKernel, Kernel};

/// In fixed point with 12 fraction bits, so that the host can check every pixel exactly.
const SOURCE: &str = "
kernel void render(global uchar *tile) {
    int x = ((int)get_global_id(0) - 36) * 176, y = ((int)get_global_id(1) - 12) * 352, steps = 0;
    for (; steps < 99 && x * x + y * y < 4 << 24; steps++) {
        int next = ((x * x - y * y) >> 12) - 3277;
        y = ((x * y) >> 11) + 639;
        x = next;
    }
    tile[(get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0)] = steps;
}";
const WIDTH: usize = 72;
const HEIGHT: usize = 24;
const TILE_HEIGHT: usize = 2;
const THREADS: usize = 4;

fn steps(at: usize) -> u8 {
    let start = ((at % WIDTH) as i32 * 176 - 36 * 176, (at / WIDTH) as i32 * 352 - 12 * 352);
    let next = |&(x, y): &(i32, i32)| Some((((x * x - y * y) >> 12) - 3277, ((x * y) >> 11) + 639));
    let orbit = std::iter::successors(Some(start), next).take(99);
    orbit.take_while(|(x, y)| x * x + y * y < 4 << 24).count() as u8
}

fn main() -> common::Result {
    let (context, program) = common::build(SOURCE)?;
    let mut picture = vec![0u8; WIDTH * HEIGHT];
    let tiles = Mutex::new(picture.chunks_mut(WIDTH * TILE_HEIGHT).enumerate());
    let next_tile = || tiles.lock().ok()?.next();

    let render = || -> common::Result {
        let queue = CommandQueue::create_default(&context, 0)?;
        let kernel = Kernel::create(&program, "render")?;
        let buffer = common::buffer::<u8>(&context, WIDTH * TILE_HEIGHT)?;
        while let Some((number, pixels)) = next_tile() {
            // SAFETY: the kernel writes one tile, and the read blocks.
            unsafe {
                ExecuteKernel::new(&kernel)
                    .set_arg(&buffer)
                    .set_global_work_offsets(&[0, number * TILE_HEIGHT])
                    .set_global_work_sizes(&[WIDTH, TILE_HEIGHT])
                    .enqueue_nd_range(&queue)?;
                queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, pixels, &[])?;
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|_| scope.spawn(render)));
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a thread panicked")?)
    })?;

    for row in picture.chunks(WIDTH) {
        let shade = |&steps: &u8| b" .:-=+*#%@"[usize::from(steps) / 10] as char;
        println!("{}", String::from_iter(row.iter().map(shade)));
    }
    if !(0..WIDTH * HEIGHT).map(steps).eq(picture) {
        return Err("a pixel is wrong".into());
    }
    println!("{THREADS} threads rendered every tile right");
    Ok(())
}
