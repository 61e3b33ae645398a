//! Carries out sub-group operations between two sweeps over a work-group.
//!
//! Each lane that waits has noted its place in every frame of its chain of calls. Places follow the
//! flow of control ([`crate::meet`]), so no other lane can still arrive at the earliest of them, and
//! the lanes that are there are the active ones.

use std::cmp::Ordering;

use weftcl_ir::sub_group::MAX_WIDTH;
use weftcl_ir::{BinOp, SubGroupOp, Type};

use crate::driver::{FrameHeader, Status};

/// The start of a frame, in a kernel that has sub-group operations.
#[repr(C)]
pub struct Meeting {
    pub header: FrameHeader,
    pub place: u64,
    /// The distance to the frame of the callee that waits; zero in the frame that does.
    pub below: u64,
    /// See [`encode`].
    pub operation: u32,
    /// The operands. The result replaces `value`.
    pub source: u32,
    pub value: u64,
}

/// An operation and the type of its result, as one word.
pub fn encode(op: SubGroupOp, ty: Type) -> u32 {
    let (kind, combiner, cluster) = match op {
        SubGroupOp::Barrier | SubGroupOp::Meet => (0, 0, 0),
        SubGroupOp::Ballot => (1, 0, 0),
        SubGroupOp::Shuffle => (2, 0, 0),
        SubGroupOp::Reduce(op, cluster) => (3, op as u8, cluster),
        SubGroupOp::Scan(op) => (4, op as u8, 0),
    };
    u32::from_le_bytes([kind, combiner, cluster, ty as u8])
}

fn decode(word: u32) -> (SubGroupOp, Type) {
    let [kind, combiner, cluster, ty] = word.to_le_bytes();
    let combiner = BinOp::ALL[usize::from(combiner)];
    let op = match kind {
        1 => SubGroupOp::Ballot,
        2 => SubGroupOp::Shuffle,
        3 => SubGroupOp::Reduce(combiner, cluster),
        4 => SubGroupOp::Scan(combiner),
        _ => SubGroupOp::Meet,
    };
    (op, Type::ALL[usize::from(ty)])
}

/// Serves the earliest place in each sub-group, and says whether any lane can go on.
///
/// # Safety
/// `frames` holds `items` frames of `frame_bytes`, each as generated code left it.
pub unsafe fn serve(frames: *mut u8, frame_bytes: usize, items: usize, width: usize) -> bool {
    let mut any = false;
    for first in (0..items).step_by(width) {
        let frame = |lane: usize| frames.wrapping_add((first + lane) * frame_bytes).cast();
        // SAFETY: as the caller promises.
        any |= unsafe { serve_one(frame, width.min(items - first), width) };
    }
    any
}

/// # Safety
/// As for [`serve`], with `frame` giving those of the first `lanes` lanes.
unsafe fn serve_one(frame: impl Fn(usize) -> *mut Meeting, lanes: usize, width: usize) -> bool {
    let mut active = 0u32;
    for lane in 0..lanes {
        // SAFETY: every frame has a header.
        let status = unsafe { (*frame(lane)).header.status };
        // A lane that polls memory may yet arrive anywhere.
        if status == Status::Ready as u32 {
            return false;
        }
        if status == Status::AtLanes as u32 {
            let first = active.trailing_zeros() as usize;
            // SAFETY: both lanes wait, so their chains of frames are filled in.
            match (active != 0).then(|| unsafe { compare(frame(lane), frame(first)) }) {
                None | Some(Ordering::Less) => active = 1 << lane,
                Some(Ordering::Equal) => active |= 1 << lane,
                Some(Ordering::Greater) => {}
            }
        }
    }

    let each = || (0..lanes).filter(|lane| active >> lane & 1 != 0);
    let (mut values, mut sources) = ([0; MAX_WIDTH as usize], [0; MAX_WIDTH as usize]);
    let mut operation = 0;
    for lane in each() {
        // SAFETY: the lane waits.
        let meeting = unsafe { &*innermost(frame(lane)) };
        (operation, values[lane], sources[lane]) =
            (meeting.operation, meeting.value, meeting.source.into());
    }
    let (op, ty) = decode(operation);
    op.apply(ty, active, &mut values[..width], &sources[..width]);
    for lane in each() {
        // SAFETY: the lane waits, and no generated code runs meanwhile.
        unsafe {
            (*innermost(frame(lane))).value = values[lane];
            (*frame(lane)).header.status = Status::Ready as u32;
        }
    }
    active != 0
}

/// # Safety
/// Both are the frames of lanes that wait.
unsafe fn compare(mut a: *mut Meeting, mut b: *mut Meeting) -> Ordering {
    // SAFETY: equal places are the same instruction, so both chains go on or both end.
    unsafe {
        while (*a).place == (*b).place && (*a).below != 0 {
            (a, b) = (a.byte_add((*a).below as usize), b.byte_add((*b).below as usize));
        }
        (*a).place.cmp(&(*b).place)
    }
}

/// # Safety
/// The frame is that of a lane that waits.
unsafe fn innermost(mut frame: *mut Meeting) -> *mut Meeting {
    // SAFETY: each frame of the chain gives the distance to the next.
    unsafe {
        while (*frame).below != 0 {
            frame = frame.byte_add((*frame).below as usize);
        }
    }
    frame
}
