//! Tells which address space a generic pointer points into, by where the running code's memory is.

use std::cell::Cell;

use weftcl_ir::Space;

/// What belongs to the work-groups that a thread is running. All else is global.
#[derive(Clone, Copy)]
struct Bounds {
    local: u64,
    /// Scratch memory follows local memory, after a gap.
    scratch: u64,
    end: u64,
    stack_top: u64,
}

thread_local! {
    static BOUNDS: Cell<Bounds> =
        const { Cell::new(Bounds { local: 0, scratch: 0, end: 0, stack_top: 0 }) };
}

/// An address in the caller's frame. Those of its callees are below.
#[inline(always)]
fn stack_position() -> u64 {
    let mark = 0u8;
    std::hint::black_box(&raw const mark) as u64
}

/// Notes the memory of the code that the caller is about to call.
#[inline(always)]
pub fn enter(local: *mut u8, scratch: *mut u8, scratch_bytes: u64) {
    let (local, scratch) = (local as u64, scratch as u64);
    let stack_top = stack_position();
    BOUNDS.set(Bounds { local, scratch, end: scratch + scratch_bytes, stack_top });
}

/// Calls `body`, during which other code may run on this thread.
pub fn preserve(body: impl FnOnce()) {
    let own = BOUNDS.get();
    body();
    BOUNDS.set(own);
}

/// Answers [`weftcl_ir::HostCall::SpaceOf`]. A pointer may be just past the end of its object.
pub fn space_of(address: u64) -> Space {
    let Bounds { local, scratch, end, stack_top } = BOUNDS.get();
    if (local..scratch).contains(&address) {
        Space::Local
    } else if (scratch..=end).contains(&address)
        || (stack_position()..=stack_top).contains(&address)
    {
        Space::Private
    } else {
        Space::Global
    }
}
