//! A producer and a consumer on two queues, which pass batches through two buffers in turn.
//!
//! Only events order them: a batch is consumed after it is produced, and a buffer is filled again
//! after its last batch is consumed. The host waits once, at the end.

mod common;

use opencl3::command_queue::{CL_BLOCKING, CommandQueue};
use opencl3::event::Event;
use opencl3::kernel::{ExecuteKernel, Kernel};

const SOURCE: &str = "
kernel void produce(global uint *batch, uint number) {
    batch[get_global_id(0)] = number * get_global_id(0);
}
kernel void consume(global const uint *batch, global uint *totals) {
    totals[get_global_id(0)] += batch[get_global_id(0)];
}";
const ITEMS: usize = 1 << 16;
const BATCHES: usize = 50;

fn main() -> common::Result {
    let (context, program) = common::build(SOURCE)?;
    let producer = CommandQueue::create_default(&context, 0)?;
    let consumer = CommandQueue::create_default(&context, 0)?;
    let (produce, consume) =
        (Kernel::create(&program, "produce")?, Kernel::create(&program, "consume")?);
    let buffer = || common::buffer::<u32>(&context, ITEMS);
    let (batches, mut totals) = ([buffer()?, buffer()?], buffer()?);

    let mut sums = vec![0u32; ITEMS];
    let mut consumed: [Option<Event>; 2] = [None, None];
    // SAFETY: the transfers block, and both kernels stay within `ITEMS` elements.
    unsafe {
        consumer.enqueue_write_buffer(&mut totals, CL_BLOCKING, 0, &sums, &[])?;
        for number in 0..BATCHES {
            let (batch, consumed) = (&batches[number % 2], &mut consumed[number % 2]);
            let produced = ExecuteKernel::new(&produce)
                .set_arg(batch)
                .set_arg(&(number as u32))
                .set_global_work_size(ITEMS)
                .set_event_wait_list(&Vec::from_iter(consumed.iter().map(Event::get)))
                .enqueue_nd_range(&producer)?;
            // A command that another queue waits for must have been flushed.
            producer.flush()?;
            let done = ExecuteKernel::new(&consume)
                .set_arg(batch)
                .set_arg(&totals)
                .set_global_work_size(ITEMS)
                .set_wait_event(&produced)
                .enqueue_nd_range(&consumer)?;
            consumer.flush()?;
            *consumed = Some(done);
        }
        consumer.enqueue_read_buffer(&totals, CL_BLOCKING, 0, &mut sums, &[])?;
    }

    if !(0..ITEMS).map(|item| (item * (0..BATCHES).sum::<usize>()) as u32).eq(sums) {
        return Err("a batch was lost or counted twice".into());
    }
    println!("all {BATCHES} batches were consumed once");
    Ok(())
}
