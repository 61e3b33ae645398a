//! Copies and fills of boxes of bytes, shared among the threads when they are large.

use weftcl_runtime::device::{Extent, Strided};

use crate::run::share::Work;
use crate::run::workspace::Workspace;

/// Less than this is not worth a second thread.
const SHARED_FROM: usize = 256 << 10;
const UNIT_BYTES: usize = 32 << 10;
/// About what one thread moves.
const BYTES_PER_NS: f32 = 20.0;

/// # Safety
///
/// `from` is readable and `to` writable over `extent`, and they share no byte.
pub unsafe fn copy(from: Strided, to: Strided, extent: Extent) {
    for_each_run(join_rows(extent, &[from, to]), 1, |at, len| {
        // SAFETY: the run is within both boxes.
        unsafe { std::ptr::copy_nonoverlapping(address(from, at), address(to, at), len) };
    });
}

/// # Safety
///
/// `to` is writable over `extent`, and the length of `pattern` divides that of a row.
pub unsafe fn fill(pattern: &[u8], to: Strided, extent: Extent) {
    let extent = join_rows(extent, &[to]);
    if let [first, rest @ ..] = pattern
        && rest.iter().all(|byte| byte == first)
    {
        // SAFETY: the run is within the box.
        return for_each_run(extent, 1, |at, len| unsafe {
            address(to, at).write_bytes(*first, len)
        });
    }
    let block = pattern.repeat(extent.row_bytes.min(8 << 10) / pattern.len());
    for_each_run(extent, pattern.len(), |at, len| {
        for done in (0..len).step_by(block.len()) {
            let count = block.len().min(len - done);
            // SAFETY: the run is within the box.
            unsafe { address(to, at).add(done).copy_from_nonoverlapping(block.as_ptr(), count) };
        }
    });
}

fn address(corner: Strided, [byte, row, slice]: [usize; 3]) -> *mut u8 {
    (corner.address + byte + row * corner.row_pitch + slice * corner.slice_pitch) as *mut u8
}

/// Makes one row of rows, and then of slices, that have no gaps between them.
fn join_rows(mut extent: Extent, boxes: &[Strided]) -> Extent {
    if boxes.iter().all(|each| each.row_pitch == extent.row_bytes) {
        extent.row_bytes *= std::mem::replace(&mut extent.rows, 1);
    }
    if extent.rows == 1 && boxes.iter().all(|each| each.slice_pitch == extent.row_bytes) {
        extent.row_bytes *= std::mem::replace(&mut extent.slices, 1);
    }
    extent
}

/// Calls `body` with the position and length of runs that cover the box. Each is within one row,
/// and starts at a multiple of `step`.
fn for_each_run(extent: Extent, step: usize, body: impl Fn([usize; 3], usize) + Sync) {
    let Extent { row_bytes, rows, slices } = extent;
    let total = row_bytes * rows * slices;
    let cover = |mut at: usize, end: usize| {
        while at < end {
            let (row, byte) = (at / row_bytes, at % row_bytes);
            let len = (row_bytes - byte).min(end - at);
            body([byte, row % rows, row / rows], len);
            at += len;
        }
    };
    if total < SHARED_FROM {
        return cover(0, total);
    }
    let unit = UNIT_BYTES.max(total >> 30).next_multiple_of(step * 64);
    let work = Work::new(total.div_ceil(unit) as u32, Some(unit as f32 / BYTES_PER_NS));
    work.run(&mut Workspace::default(), &|units, _| {
        cover(units.start as usize * unit, total.min(units.end as usize * unit));
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_are_copied_and_filled_and_their_gaps_left_alone() {
        let shapes = [(6, 1, 1), (12, 3, 2), (600_000, 1, 1), (3000, 50, 4), (6, 1, 5)];
        for ((row_bytes, rows, slices), gap) in shapes.into_iter().flat_map(|s| [(s, 0), (s, 5)]) {
            let extent = Extent { row_bytes, rows, slices };
            let (row_pitch, slice_pitch) = (row_bytes + gap, (row_bytes + gap) * rows + gap);
            let over = |bytes: &mut [u8]| Strided {
                address: bytes.as_mut_ptr() as usize,
                row_pitch,
                slice_pitch,
            };
            let expect = |inside: &dyn Fn(usize) -> u8, outside| {
                let mut bytes = vec![outside; slice_pitch * slices];
                for row in 0..rows * slices {
                    let start = row / rows * slice_pitch + row % rows * row_pitch;
                    (0..row_bytes).for_each(|byte| bytes[start + byte] = inside(byte));
                }
                bytes
            };
            for pattern in [[1, 2, 3], [4, 4, 4]] {
                let (mut filled, mut copied) = (expect(&|_| 8, 8), expect(&|_| 9, 9));
                // SAFETY: both vectors hold the box.
                unsafe {
                    fill(&pattern, over(&mut filled), extent);
                    copy(over(&mut filled), over(&mut copied), extent);
                }
                assert!(filled == expect(&|byte| pattern[byte % 3], 8), "{extent:?}");
                assert!(copied == expect(&|byte| pattern[byte % 3], 9), "{extent:?}");
            }
        }
    }
}
