//! The geometry of copies: the simplest form of a box, and its pieces.

use weftcl_runtime::device::{Bytes, Extent, Strided};

/// A copy of a box of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: Strided,
    pub to: Strided,
    pub extent: Extent,
}

/// A box at `address` with no gaps.
pub fn packed(address: usize, extent: Extent) -> Strided {
    Strided { address, row_pitch: extent.row_bytes, slice_pitch: extent.row_bytes * extent.rows }
}

/// The same steps from another corner, given in bytes, rows and slices.
pub fn advance(side: Strided, [x, y, z]: [usize; 3]) -> Strided {
    Strided { address: side.address + x + y * side.row_pitch + z * side.slice_pitch, ..side }
}

/// From the first byte of a box to its last.
pub fn span(side: Strided, extent: Extent) -> Bytes {
    let end = advance(side, [extent.row_bytes, extent.rows - 1, extent.slices - 1]).address;
    Bytes { address: side.address, size: end - side.address }
}

impl Move {
    pub fn range(from: usize, to: usize, size: usize) -> Self {
        let extent = Extent { row_bytes: size, rows: 1, slices: 1 };
        Self { from: packed(from, extent), to: packed(to, extent), extent }
    }

    pub fn bytes(&self) -> usize {
        self.extent.row_bytes * self.extent.rows * self.extent.slices
    }

    /// The same copy with the fewest slices, and then the longest rows.
    pub fn simplified(self) -> Self {
        let Self { mut from, mut to, extent: Extent { mut row_bytes, mut rows, mut slices } } =
            self;
        for _ in 0..2 {
            if rows == 1 || [from, to].iter().all(|side| side.row_pitch == row_bytes) {
                (row_bytes, rows, slices) = (row_bytes * rows, slices, 1);
                (from.row_pitch, to.row_pitch) = (from.slice_pitch, to.slice_pitch);
            }
        }
        if [from, to].iter().all(|side| side.row_pitch.checked_mul(rows) == Some(side.slice_pitch))
        {
            (rows, slices) = (rows * slices, 1);
        }
        if slices > rows {
            std::mem::swap(&mut rows, &mut slices);
            std::mem::swap(&mut from.row_pitch, &mut from.slice_pitch);
            std::mem::swap(&mut to.row_pitch, &mut to.slice_pitch);
        }
        Self { from, to, extent: Extent { row_bytes, rows, slices } }
    }

    /// Cuts it into boxes of at most this extent.
    pub fn cut(self, most: Extent) -> impl Iterator<Item = Self> + Send {
        let Extent { row_bytes, rows, slices } = self.extent;
        let cuts =
            |len: usize, step| (0..len).step_by(step).map(move |at| (at, step.min(len - at)));
        cuts(slices, most.slices).flat_map(move |(z, slices)| {
            cuts(rows, most.rows).flat_map(move |(y, rows)| {
                cuts(row_bytes, most.row_bytes).map(move |(x, row_bytes)| Self {
                    from: advance(self.from, [x, y, z]),
                    to: advance(self.to, [x, y, z]),
                    extent: Extent { row_bytes, rows, slices },
                })
            })
        })
    }

    /// Cuts it into boxes of at most this many bytes.
    pub fn pieces(self, bytes: usize) -> impl Iterator<Item = Self> + Send {
        let rows = (bytes / self.extent.row_bytes).max(1);
        self.cut(Extent { row_bytes: bytes, rows, slices: (rows / self.extent.rows).max(1) })
    }

    /// # Safety
    ///
    /// Both sides are in the host's memory, and share no byte.
    pub unsafe fn perform_on_host(self) {
        for Self { from, to, extent } in self.cut(Extent { rows: 1, slices: 1, ..self.extent }) {
            let (from, to) = (from.address as *const u8, to.address as *mut u8);
            // SAFETY: this is one row of the box.
            unsafe { to.copy_from_nonoverlapping(from, extent.row_bytes) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(moves: impl IntoIterator<Item = Move>) -> Vec<(usize, usize)> {
        let one = Extent { row_bytes: 1, rows: 1, slices: 1 };
        let bytes = moves.into_iter().flat_map(|each| each.cut(one));
        let mut all: Vec<_> = bytes.map(|byte| (byte.from.address, byte.to.address)).collect();
        all.sort_unstable();
        all
    }

    #[test]
    fn simplifying_and_cutting_move_the_same_bytes() {
        for case in 0..27 * 16 {
            let [row_bytes, rows, slices] = [1, 3, 9].map(|step| case / step % 3 + 1);
            let extent = Extent { row_bytes, rows, slices };
            let side = |address, gaps: usize| {
                let row_pitch = row_bytes + gaps % 2;
                Strided { address, row_pitch, slice_pitch: row_pitch * rows + gaps / 2 % 2 }
            };
            let whole = Move { from: side(100, case / 27), to: side(500, case / 108), extent };
            assert_eq!(pairs([whole.simplified()]), pairs([whole]), "{whole:?}");
            if case < 27 {
                assert_eq!(whole.simplified().extent.row_bytes, whole.bytes());
            }
            for bytes in [1, 2, 7, 20] {
                assert!(whole.pieces(bytes).all(|piece| piece.bytes() <= bytes));
                assert_eq!(pairs(whole.pieces(bytes)), pairs([whole]), "{whole:?}");
            }
        }
    }
}
