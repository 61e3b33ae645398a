//! Moves numbers between a file's byte order, the host's and the device's, which may all differ.
//!
//! Kernels learn the device's order from `__ENDIAN_LITTLE__`, and the host from
//! `CL_DEVICE_ENDIAN_LITTLE`. Single bytes have no order, so they are always safe to copy.

mod common;

use opencl3::command_queue::{CL_BLOCKING, CommandQueue};
use opencl3::device::Device;
use opencl3::kernel::{ExecuteKernel, Kernel};

const SOURCE: &str = "
kernel void decode(global const uchar4 *big_endian, global uint *numbers) {
    uchar4 bytes = big_endian[get_global_id(0)];
#ifdef __ENDIAN_LITTLE__
    bytes = bytes.wzyx;
#endif
    numbers[get_global_id(0)] = as_uint(bytes) + 1;
}";

fn main() -> common::Result {
    let (context, program) = common::build(SOURCE)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let kernel = Kernel::create(&program, "decode")?;

    let numbers = [0x0000_00ff, 0x0102_0304, 0xdead_beef, 41u32];
    let mut words = numbers.map(u32::to_be_bytes);
    let mut file = common::buffer::<[u8; 4]>(&context, words.len())?;
    let decoded = common::buffer::<[u8; 4]>(&context, words.len())?;
    // SAFETY: the transfers block, and there is one work-item for each word.
    unsafe {
        queue.enqueue_write_buffer(&mut file, CL_BLOCKING, 0, &words, &[])?;
        let mut launch = ExecuteKernel::new(&kernel);
        launch
            .set_arg(&file)
            .set_arg(&decoded)
            .set_global_work_size(words.len())
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&decoded, CL_BLOCKING, 0, &mut words, &[])?;
    }

    // Buffers are copied as they are, so the results are in the device's order.
    let little = Device::new(context.default_device()).endian_little()?;
    let results = words.map(if little { u32::from_le_bytes } else { u32::from_be_bytes });
    if results != numbers.map(|number| number + 1) {
        return Err(format!("wrong numbers: {results:x?}").into());
    }
    println!(
        "a {}-endian device added one to each: {results:x?}",
        if little { "little" } else { "big" }
    );
    Ok(())
}
