//! Fills. The driver repeats a byte or a word; anything else is begun and then doubled by copies.

use weftcl_runtime::device::{Extent, Strided};

use super::shape::advance;
use super::{INLINE_BYTES, Move, direct, inline};
use crate::Result;
use crate::driver::{Queue, call};

/// # Safety
///
/// The GPU can write to the box until the fill is done. The pattern's length divides a row's.
pub unsafe fn fill(queue: &Queue, pattern: &[u8], to: Strided, extent: Extent) -> Result<()> {
    let _current = queue.context.enter()?;
    let Move { to, extent, .. } = Move { from: to, to, extent }.simplified();
    let whole = [extent.row_bytes, extent.rows, extent.slices];
    // SAFETY: the caller vouches for the first row.
    let mut filled = [unsafe { begin(queue, pattern, to.address, extent.row_bytes) }?, 1, 1];
    for dim in 0..3 {
        while filled[dim] < whole[dim] {
            let (mut corner, mut more) = ([0; 3], filled);
            corner[dim] = filled[dim];
            more[dim] = filled[dim].min(whole[dim] - filled[dim]);
            let extent = Extent { row_bytes: more[0], rows: more[1], slices: more[2] };
            // SAFETY: both are parts of the box, of which one has been filled and the other not.
            unsafe { direct(queue, Move { from: to, to: advance(to, corner), extent }) }?;
            filled[dim] += more[dim];
        }
    }
    Ok(())
}

/// Whether a fill takes nothing from the host's memory.
pub fn is_plain_fill(pattern: &[u8], to: Strided, extent: Extent) -> bool {
    let Move { to, extent, .. } = Move { from: to, to, extent }.simplified();
    in_words(pattern, to.address, extent.row_bytes) || repeats(pattern, 1)
}

fn repeats(pattern: &[u8], period: usize) -> bool {
    pattern.chunks(period).all(|part| part == &pattern[..part.len()])
}

fn in_words(pattern: &[u8], to: usize, size: usize) -> bool {
    pattern.len().is_power_of_two() && (to | size).is_multiple_of(4) && repeats(pattern, 4)
}

/// Fills the start of a row with whole patterns, and returns how many bytes that is.
///
/// # Safety
///
/// The GPU can write to the row until the fill is done.
unsafe fn begin(queue: &Queue, pattern: &[u8], to: usize, size: usize) -> Result<usize> {
    let context = queue.context;
    let word = u32::from_le_bytes(std::array::from_fn(|at| pattern[at % pattern.len()]));
    // SAFETY: each writes within the row.
    unsafe {
        if in_words(pattern, to, size) {
            queue
                .submit(|it| call!(context, cuMemsetD32Async(to, word, size / 4, it)))
                .map(|()| size)
        } else if repeats(pattern, 1) {
            queue
                .submit(|it| call!(context, cuMemsetD8Async(to, pattern[0], size, it)))
                .map(|()| size)
        } else {
            let start = pattern.repeat(size.min(INLINE_BYTES) / pattern.len());
            inline(queue, start.as_ptr() as usize, to, start.len()).map(|()| start.len())
        }
    }
}
