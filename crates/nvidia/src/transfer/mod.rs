//! Copies and fills.

mod fill;
mod shape;
mod staging;

use std::sync::Arc;

use weftcl_runtime::device::{Extent, Route, Strided};

pub use self::fill::{Fill, Fillers};
pub use self::shape::Move;
use crate::card::Card;
use crate::driver::api::{Copy2d, Handle, MEMORY_UNIFIED, Side2d};
use crate::driver::{Queue, call};
use crate::{Result, memory};

/// The driver puts this much of the host's memory among a stream's commands, and does not wait.
const INLINE_BYTES: usize = 32 << 10;
/// The driver refuses a longer step between rows.
const LONGEST_PITCH: usize = i32::MAX as usize;

/// Submits a copy. One that reaches pageable memory has used it when this returns.
///
/// # Safety
///
/// The sides are valid in the memory that `route` says until the copy is done, and share no byte.
pub unsafe fn copy(card: &'static Card, queue: &Arc<Queue>, route: Route, all: Move) -> Result<()> {
    let _current = card.context.enter()?;
    let all = all.simplified();
    let is_pinned = |side| memory::is_common(shape::span(side, all.extent));
    // SAFETY: the caller vouches for the sides, and each is given to what can reach it.
    unsafe {
        match route {
            Route::Within => direct(queue, all),
            Route::Up if is_pinned(all.from) => direct(queue, all),
            Route::Down if is_pinned(all.to) => direct(queue, all),
            Route::Up if all.extent.rows == 1 && all.bytes() <= INLINE_BYTES => {
                inline(queue, all.from.address, all.to.address, all.bytes())
            }
            Route::Up | Route::Down => staging::copy(card, queue, route, all),
        }
    }
}

/// Writes to the GPU's memory, and waits for that.
///
/// # Safety
///
/// The GPU has this many bytes at `to`, and no work is using them.
pub unsafe fn write(card: &'static Card, bytes: &[u8], to: usize) -> Result<()> {
    let (queue, all) = (card.errands()?, Move::range(bytes.as_ptr() as usize, to, bytes.len()));
    // SAFETY: the slice outlasts the wait, and the caller vouches for the other side.
    unsafe { copy(card, queue, Route::Up, all) }?;
    card.waiter.wait_for_queue(queue)
}

/// Reads from the GPU's memory, and waits for that.
///
/// # Safety
///
/// The GPU has this many bytes at `from`, and no work is writing to them.
pub unsafe fn read(card: &'static Card, from: usize, bytes: &mut [u8]) -> Result<()> {
    let all = Move::range(from, bytes.as_mut_ptr() as usize, bytes.len());
    // SAFETY: the slice outlasts the copy, and the caller vouches for the other side.
    unsafe { staging::copy(card, card.errands()?, Route::Down, all) }
}

/// # Safety
///
/// `from` is readable during the call, and the GPU can write to `to` until the copy is done.
unsafe fn inline(queue: &Queue, from: usize, to: usize, size: usize) -> Result<()> {
    // SAFETY: the driver has read pageable memory by the time it returns.
    queue.submit(|it| unsafe { call!(queue.context, cuMemcpyHtoDAsync_v2(to, from, size, it)) })
}

/// # Safety
///
/// The GPU can reach both sides until the copy is done, and they share no byte.
unsafe fn direct(queue: &Queue, all: Move) -> Result<()> {
    let all = all.simplified();
    let too_far = all.from.row_pitch.max(all.to.row_pitch) > LONGEST_PITCH;
    let rows = if too_far { 1 } else { all.extent.rows };
    all.cut(Extent { rows, slices: 1, ..all.extent }).try_for_each(|Move { from, to, extent }| {
        let Extent { row_bytes, rows, .. } = extent;
        // SAFETY: this is one slice of the box.
        queue.submit(|stream| unsafe {
            if rows == 1 {
                call!(queue.context, cuMemcpyAsync(to.address, from.address, row_bytes, stream))
            } else {
                let copy = Copy2d { from: side(from), to: side(to), row_bytes, rows };
                call!(queue.context, cuMemcpy2DAsync_v2(&copy, stream))
            }
        })
    })
}

fn side(Strided { address: device, row_pitch: pitch, .. }: Strided) -> Side2d {
    let (memory_type, array) = (MEMORY_UNIFIED, Handle::default());
    Side2d { x_bytes: 0, y: 0, memory_type, host: 0, device, array, pitch }
}
