//! Device-side enqueue: a quicksort that the host starts with one launch.
//!
//! A kernel splits its part of the array and enqueues a kernel for each side. A short part is
//! finished by one work-group, in which each work-item counts the values below its own.

mod common;

use opencl3::command_queue::{
    CL_BLOCKING, CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue,
};
use opencl3::kernel::{ExecuteKernel, Kernel};

const SOURCE: &str = "
void rank(global uint *part, local uint *copy) {
    uint id = get_local_id(0), own = copy[id] = part[id], place = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (uint other = 0; other < get_local_size(0); other++)
        place += copy[other] < own || (copy[other] == own && other < id);
    part[place] = own;
}

// Returns the length of a first side, none of which is greater than any of the rest.
uint split(global uint *part, uint count) {
    uint pivot = part[(count - 1) / 2];
    for (int low = 0, high = count - 1;; low++, high--) {
        while (part[low] < pivot) low++;
        while (part[high] > pivot) high--;
        if (low >= high) return high + 1;
        uint held = part[low];
        part[low] = part[high], part[high] = held;
    }
}

kernel void sort(global uint *part, uint count) {
    queue_t queue = get_default_queue();
    kernel_enqueue_flags_t after = CLK_ENQUEUE_FLAGS_WAIT_KERNEL;
    if (count <= 128) {
        enqueue_kernel(queue, after, ndrange_1D(count, count),
                       ^(local void *copy) { rank(part, copy); }, count * (uint)sizeof(uint));
        return;
    }
    uint first = split(part, count);
    enqueue_kernel(queue, after, ndrange_1D(1), ^{ sort(part, first); });
    enqueue_kernel(queue, after, ndrange_1D(1), ^{ sort(part + first, count - first); });
}";
const COUNT: usize = 100_000;

fn main() -> common::Result {
    let (context, program) = common::build_with(SOURCE, "-cl-std=CL3.0")?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let on_device =
        CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let _default_queue = CommandQueue::create_default_with_properties(&context, on_device, 0)?;
    let sort = Kernel::create(&program, "sort")?;

    let scramble = |index: u32| index.wrapping_mul(0x9e37_79b9).rotate_left(13) % 50_000;
    let mut values = Vec::from_iter((0..COUNT as u32).map(scramble));
    let (mut buffer, mut sorted) = (common::buffer::<u32>(&context, COUNT)?, vec![0; COUNT]);
    // SAFETY: the transfers block, and the kernels stay within `COUNT` elements.
    unsafe {
        queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &values, &[])?;
        ExecuteKernel::new(&sort)
            .set_arg(&buffer)
            .set_arg(&(COUNT as u32))
            .set_global_work_size(1)
            .enqueue_nd_range(&queue)?;
        // The launch is complete only when all that it has enqueued is.
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut sorted, &[])?;
    }

    values.sort_unstable();
    if sorted != values {
        return Err("the values are not in order".into());
    }
    println!("one launch sorted {COUNT} values");
    Ok(())
}
