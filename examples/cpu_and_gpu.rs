//! One job shared by the CPU and the GPU, which fill their parts of one buffer at the same time.
//!
//! Each device writes through a sub-buffer of its own, so only that part travels. After each round
//! the shares are set by how fast each device was.

mod common;

use opencl3::command_queue::{CL_BLOCKING, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::CL_MEM_WRITE_ONLY;
use opencl3::program::Program;

const SOURCE: &str = "
kernel void steps_to_one(global uint *part, ulong first) {
    uint steps = 0;
    for (ulong n = first + get_global_id(0) + 1; n > 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    part[get_global_id(0)] = steps;
}";
/// Shares are whole blocks, which keeps sub-buffers aligned.
const BLOCK: usize = 1024;
const BLOCKS: usize = 128;
const ROUNDS: usize = 3;

fn main() -> common::Result {
    let first = |kind| get_all_devices(kind).unwrap_or_default().first().copied();
    let mut devices =
        Vec::from_iter([CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU].into_iter().filter_map(first));
    devices.dedup();
    match devices[..] {
        [] => return Err("no OpenCL device: start this with `weft run`".into()),
        [_] => println!("there is no GPU beside a CPU, so one device does it all"),
        _ => {}
    }
    let context = Context::from_devices(&devices, &[], None, std::ptr::null_mut())?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "")?;
    let kernel = Kernel::create(&program, "steps_to_one")?;
    // SAFETY: the devices are the context's.
    let queue = |&device| unsafe {
        CommandQueue::create_with_properties(&context, device, CL_QUEUE_PROFILING_ENABLE, 0)
    };
    let queues = devices.iter().map(queue).collect::<Result<Vec<_>, _>>()?;
    let whole = common::buffer::<u32>(&context, BLOCKS * BLOCK)?;

    let mut edges = Vec::from_iter((0..=devices.len()).map(|index| BLOCKS * index / devices.len()));
    let mut steps = vec![0; BLOCKS * BLOCK];
    for round in 1..=ROUNDS {
        let mut events = Vec::new();
        for (queue, edge) in queues.iter().zip(edges.windows(2)) {
            let (first, count) = (edge[0] * BLOCK, (edge[1] - edge[0]) * BLOCK);
            // SAFETY: the part is within the buffer, and the kernel within the part.
            events.push(unsafe {
                ExecuteKernel::new(&kernel)
                    .set_arg(&whole.create_sub_buffer(CL_MEM_WRITE_ONLY, first, count)?)
                    .set_arg(&(first as u64))
                    .set_global_work_size(count)
                    .enqueue_nd_range(queue)?
            });
            queue.flush()?;
        }
        let after = Vec::from_iter(events.iter().map(|event| event.get()));
        // SAFETY: the read blocks.
        unsafe { queues[0].enqueue_read_buffer(&whole, CL_BLOCKING, 0, &mut steps, &after) }?;

        let mut speeds = Vec::new();
        for ((&device, event), edge) in devices.iter().zip(&events).zip(edges.windows(2)) {
            let ms =
                (event.profiling_command_end()? - event.profiling_command_start()?) as f64 / 1e6;
            let (name, blocks) = (Device::new(device).name()?, edge[1] - edge[0]);
            println!("round {round}: {blocks:3} blocks in {ms:7.3} ms on {name}");
            speeds.push(blocks as f64 / ms);
        }
        if let [cpu, gpu] = speeds[..] {
            edges[1] = ((BLOCKS as f64 * cpu / (cpu + gpu)) as usize).clamp(1, BLOCKS - 1);
        }
    }

    let next = |&n: &u64| (n > 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let expected = |n| std::iter::successors(Some(n), next).count() as u32 - 1;
    if !steps.iter().zip(1..).all(|(&steps, n)| steps == expected(n)) {
        return Err("a count is wrong".into());
    }
    println!("all {} counts are right", steps.len());
    Ok(())
}
