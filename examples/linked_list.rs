//! Linked lists in shared virtual memory: the host links the nodes with ordinary pointers, a kernel
//! reverses each list, and the host follows the new links.
//!
//! Coarse-grained sharing is enough, so the host maps the memory while it uses it.

mod common;

use std::ptr::null_mut;

use opencl3::command_queue::{CL_BLOCKING, CommandQueue};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE};
use opencl3::svm::SvmVec;

const SOURCE: &str = "
typedef struct Node { global struct Node *next; ulong value; } Node;

kernel void reverse(global Node *nodes) {
    global Node *head = &nodes[get_global_id(0)], *done = 0;
    for (global Node *node = head->next, *next; node; done = node, node = next) {
        next = node->next;
        node->next = done;
    }
    head->next = done;
}";
const LISTS: usize = 256;
const LENGTH: usize = 100;

#[repr(C)]
struct Node {
    next: *mut Node,
    value: u64,
}

fn main() -> common::Result {
    let (context, program) = common::build(SOURCE)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let kernel = Kernel::create(&program, "reverse")?;
    // The first nodes are only the heads of the lists.
    let mut nodes = SvmVec::<Node>::allocate(&context, LISTS * (1 + LENGTH))?;

    // SAFETY: the host uses the nodes only while they are mapped, and every link is to one of them.
    unsafe {
        queue.enqueue_svm_map(CL_BLOCKING, CL_MAP_WRITE, &mut nodes, &[])?;
        let (first, count) = (nodes.as_mut_ptr(), nodes.len());
        for index in 0..count {
            let next = if index + LISTS < count { first.add(index + LISTS) } else { null_mut() };
            first.add(index).write(Node { next, value: index as u64 });
        }
        queue.enqueue_svm_unmap(&nodes, &[])?;

        ExecuteKernel::new(&kernel)
            .set_arg_svm(first)
            .set_global_work_size(LISTS)
            .enqueue_nd_range(&queue)?;

        queue.enqueue_svm_map(CL_BLOCKING, CL_MAP_READ, &mut nodes, &[])?;
        for (list, head) in nodes[..LISTS].iter().enumerate() {
            let walk = std::iter::successors(head.next.as_ref(), |node| node.next.as_ref());
            let backwards = (1..=LENGTH).rev().map(|place| (place * LISTS + list) as u64);
            if !walk.map(|node| node.value).eq(backwards) {
                return Err(format!("list {list} is not reversed").into());
            }
        }
        queue.enqueue_svm_unmap(&nodes, &[])?.wait()?;
    }
    println!("the device reversed {LISTS} lists of {LENGTH} nodes");
    Ok(())
}
