//! Schedules work-items at run time. It is the same for every kernel, so it is not generated.

use std::mem::offset_of;

use weftcl_abi::{Entry, Launch, Span};
use weftcl_ir::Query;

use crate::exchange;

/// Why a function that can suspend has returned. Each is a bit, and they are ordered by urgency.
#[derive(Clone, Copy)]
pub enum Status {
    /// It has not started, or gives the others a turn while it polls memory.
    Ready = 1,
    AtBarrier = 2,
    Returned = 4,
    /// It waits for its sub-group, and no sweep wakes it until [`exchange`] has made it ready.
    AtLanes = 8,
}

/// The start of the frame of a function that can suspend.
#[repr(C)]
pub struct FrameHeader {
    /// Where to go on; zero is the function's start.
    pub resume: u32,
    /// A [`Status`]. Only the kernel's frame uses it.
    pub status: u32,
}

/// The running work-item. Generated code is given its address.
#[repr(C)]
pub struct Item {
    pub local_id: [u64; 3],
    pub global_id: [u64; 3],
    pub group_id: [u64; 3],
    /// The kernel's frame. Those of its callees follow, within `frame_bytes`.
    pub frame: *mut u8,
    pub frame_bytes: u64,
    /// The least urgent [`Status`] that runs in this sweep over the group.
    pub wake: u32,
    /// Every [`Status`] that a work-item has been left with in this sweep.
    pub seen: u32,
    pub local: *mut u8,
    /// The caller's own record, for host calls.
    pub launch_address: *const Launch,
    pub launch: Launch,
}

impl Item {
    /// `None` for a query that has no field.
    pub fn query_offset(query: Query, dimension: u8) -> Option<usize> {
        let array = match query {
            Query::GlobalId => offset_of!(Self, global_id),
            Query::LocalId => offset_of!(Self, local_id),
            Query::GroupId => offset_of!(Self, group_id),
            Query::GlobalSize => offset_of!(Self, launch.global_size),
            Query::LocalSize => offset_of!(Self, launch.local_size),
            Query::EnqueuedLocalSize => offset_of!(Self, launch.enqueued_local_size),
            Query::NumGroups => offset_of!(Self, launch.num_groups),
            Query::GlobalOffset => offset_of!(Self, launch.global_offset),
            Query::WorkDim => return Some(offset_of!(Self, launch.work_dim)),
            Query::SubGroupWidth | Query::SubGroupLane => return None,
        };
        Some(array + usize::from(dimension) * size_of::<u64>())
    }
}

/// The generated kernel. It runs the work-items from this one to the end of its row, and advances
/// the ids in dimension 0. If it can suspend, it advances `frame` too.
type Row = unsafe extern "C" fn(*mut Item);

/// An [`Entry`] with three more arguments, which the generated entry supplies.
pub type Driver = unsafe extern "C" fn(*const Launch, *const Span, *mut u8, *mut u8, Row, u64, u64);

pub fn driver(suspends: bool) -> Driver {
    if suspends { run::<true> } else { run::<false> }
}

pub fn as_entry(address: *const u8) -> Entry {
    // SAFETY: the address is that of a function generated with this signature.
    unsafe { std::mem::transmute(address) }
}

/// # Safety
/// As for [`Entry`]. `row` must be a kernel whose frames take `frame_bytes`.
unsafe extern "C" fn run<const SUSPENDS: bool>(
    launch: *const Launch,
    span: *const Span,
    local: *mut u8,
    scratch: *mut u8,
    row: Row,
    frame_bytes: u64,
    sub_group_width: u64,
) {
    // SAFETY: both records are live for the call.
    let (Span { start, end }, record) = unsafe { (*span, *launch) };
    let mut item = Item {
        local_id: [0; 3],
        global_id: [0; 3],
        group_id: [0; 3],
        frame: scratch,
        frame_bytes,
        wake: 0,
        seen: 0,
        local,
        launch_address: launch,
        launch: record,
    };
    for z in start[2]..end[2] {
        for y in start[1]..end[1] {
            for x in start[0]..end[0] {
                item.group_id = [x, y, z];
                // SAFETY: as the caller promises.
                unsafe {
                    if SUSPENDS {
                        run_in_turns(&mut item, row, sub_group_width as usize)
                    } else {
                        sweep(&mut item, row)
                    }
                }
            }
        }
    }
}

/// Runs one group whose work-items can suspend. A barrier opens when none of them is ready.
///
/// # Safety
/// As for [`run`]. `item.frame` must be the start of the scratch memory.
unsafe fn run_in_turns(item: &mut Item, row: Row, sub_group_width: usize) {
    let (frames, items) = (item.frame, item.launch.local_size.iter().product());
    for index in 0..items {
        let header = FrameHeader { resume: 0, status: Status::Ready as u32 };
        // SAFETY: the scratch memory has an aligned frame for each work-item.
        unsafe {
            frames.add((index * item.frame_bytes) as usize).cast::<FrameHeader>().write(header)
        }
    }
    let mut wake = Some(Status::Ready);
    while let Some(status) = wake {
        (item.wake, item.seen) = (status as u32, 0);
        // SAFETY: as the caller promises.
        unsafe { sweep(item, row) };
        item.frame = frames;
        let (frame_bytes, items) = (item.frame_bytes as usize, items as usize);
        if item.seen & Status::AtLanes as u32 != 0
            // SAFETY: the frames are as the sweep has left them.
            && unsafe { exchange::serve(frames, frame_bytes, items, sub_group_width) }
        {
            item.seen |= Status::Ready as u32;
        }
        let waiting = [Status::Ready, Status::AtBarrier];
        wake = waiting.into_iter().find(|&status| item.seen & status as u32 != 0);
    }
}

/// Gives each work-item of the group one turn, in the order of their linear ids.
///
/// # Safety
/// As for [`run`].
#[inline]
unsafe fn sweep(item: &mut Item, row: Row) {
    let first = |dimension: usize| {
        let before = item.group_id[dimension] * item.launch.enqueued_local_size[dimension];
        item.launch.global_offset[dimension].wrapping_add(before)
    };
    let first = [first(0), first(1), first(2)];
    for z in 0..item.launch.local_size[2] {
        for y in 0..item.launch.local_size[1] {
            item.local_id = [0, y, z];
            item.global_id = [first[0], first[1].wrapping_add(y), first[2].wrapping_add(z)];
            // SAFETY: as the caller promises.
            unsafe { row(item) };
        }
    }
}
