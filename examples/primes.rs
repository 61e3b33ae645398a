//! A pipe between two kernels, where the first does not know how much it will produce.
//!
//! One kernel writes each prime that it finds to the pipe. The other empties the pipe, and counts
//! the primes by their last digit.

mod common;

use opencl3::command_queue::{CL_BLOCKING, CommandQueue};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{CL_MEM_HOST_NO_ACCESS, ClMem, Pipe};

const SOURCE: &str = "
kernel void search(write_only pipe uint primes) {
    uint number = get_global_id(0) + 2;
    for (uint divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return;
    write_pipe(primes, &number);
}
kernel void count(read_only pipe uint primes, global uint *by_last_digit) {
    for (uint prime; read_pipe(primes, &prime) == 0;) atomic_inc(by_last_digit + prime % 10);
}";
const LIMIT: usize = 100_000;

fn main() -> common::Result {
    let (context, program) = common::build_with(SOURCE, "-cl-std=CL3.0")?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let (search, count) = (Kernel::create(&program, "search")?, Kernel::create(&program, "count")?);
    let (mut buffer, mut counts) = (common::buffer::<u32>(&context, 10)?, [0; 10]);
    // SAFETY: the transfers block, and a last digit is below ten.
    unsafe {
        let primes = Pipe::create(&context, CL_MEM_HOST_NO_ACCESS, 4, LIMIT as u32 / 2)?;
        queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &counts, &[])?;
        ExecuteKernel::new(&search)
            .set_arg(&primes.get())
            .set_global_work_size(LIMIT - 2)
            .enqueue_nd_range(&queue)?;
        ExecuteKernel::new(&count)
            .set_arg(&primes.get())
            .set_arg(&buffer)
            .set_global_work_size(256)
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut counts, &[])?;
    }
    println!("{} primes below {LIMIT}, by last digit: {counts:?}", counts.iter().sum::<u32>());
    Ok(())
}
