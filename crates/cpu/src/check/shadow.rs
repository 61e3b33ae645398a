//! Which bytes of the device's allocations nothing has written.
//!
//! The host can write to them unseen, through a mapping or a shared pointer. So a new allocation is
//! filled with a pattern, and a byte is undefined only while its shadow says so and its word still
//! has the pattern. Copies and fills are seen, and are exact.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use weftcl_runtime::Access;
use weftcl_runtime::device::{Allocation, Bytes, Extent, Strided};

use crate::memory::Memory;

/// The shadow of a byte that is wholly undefined. That of a defined one is zero.
pub const UNDEFINED: u8 = 0xff;

/// The bytes of which one that differs from the pattern shows that the host has written them all.
const WORD: u64 = 4;

/// By their first address.
static BLOCKS: RwLock<BTreeMap<u64, (Arc<Block>, Grant)>> = RwLock::new(BTreeMap::new());

pub fn pattern(address: u64) -> u8 {
    [0xb7, 0x9d, 0xe3, 0xc9, 0x8b, 0xd5, 0xa3, 0xc7][address as usize % 8]
}

/// An allocation and its shadow.
pub struct Block {
    memory: Memory,
    shadow: Memory,
    size: u64,
}

/// The part of a block that the application asked for, and what it said that kernels may do there.
#[derive(Clone)]
pub struct Grant {
    pub bytes: Range<u64>,
    pub allowed: Access,
}

struct Tracked(u64);

pub fn allocate(size: usize) -> Option<Box<dyn Allocation>> {
    let block = Block { memory: Memory::new(size)?, shadow: Memory::new(size)?, size: size as u64 };
    let all = block.span();
    // SAFETY: both have `size` bytes, and nothing else has their addresses yet.
    unsafe {
        block.shadow_of(all.start).write_bytes(UNDEFINED, size);
        let (words, rest) =
            std::slice::from_raw_parts_mut(all.start as *mut u8, size).as_chunks_mut();
        words.fill([0, 1, 2, 3, 4, 5, 6, 7].map(pattern));
        (0..).zip(rest).for_each(|(at, byte)| *byte = pattern(at));
    }
    let grant = Grant { bytes: all.clone(), allowed: Access::BOTH };
    BLOCKS.write().insert(all.start, (Arc::new(block), grant));
    Some(Box::new(Tracked(all.start)))
}

impl Allocation for Tracked {
    fn address(&self) -> usize {
        self.0 as usize
    }

    fn use_only(&self, Bytes { address, size }: Bytes, allowed: Access) {
        if let Some((_, grant)) = BLOCKS.write().get_mut(&self.0) {
            *grant = Grant { bytes: address as u64..(address + size) as u64, allowed };
        }
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let _block = BLOCKS.write().remove(&self.0);
    }
}

/// The block that an address is in, or at most `margin` bytes from.
pub fn find(address: u64, margin: u64) -> Option<(Arc<Block>, Grant)> {
    let blocks = BLOCKS.read();
    let (_, found) = blocks.range(..=address.saturating_add(margin)).next_back()?;
    (address < found.0.span().end + margin).then(|| found.clone())
}

impl Block {
    pub fn span(&self) -> Range<u64> {
        let start = self.memory.start().as_ptr() as u64;
        start..start + self.size
    }

    pub fn shadow_of(&self, address: u64) -> *mut u8 {
        self.shadow.start().as_ptr().wrapping_add(address.wrapping_sub(self.span().start) as usize)
    }

    /// Brings the shadow of some bytes up to date with what the host has written. One byte at the
    /// very end is too little to tell by, and is taken to be written.
    pub fn settle(&self, bytes: Range<u64>) {
        let all = self.span();
        let (start, end) = (bytes.start.max(all.start) / WORD * WORD, bytes.end.min(all.end));
        for word in (start..end).step_by(WORD as usize) {
            let word = word..all.end.min(word + WORD);
            // SAFETY: the word is within the block, which starts on one.
            unsafe {
                let differs = |at| *self.shadow_of(at) != 0 && *(at as *const u8) != pattern(at);
                let size = (word.end - word.start) as usize;
                if size == 1 || word.clone().any(differs) {
                    self.shadow_of(word.start).write_bytes(0, size);
                }
            }
        }
    }

    /// Before some bytes are written: the others of their words can still be told by them.
    pub fn settle_ends(&self, bytes: Range<u64>) {
        for end in [bytes.start, bytes.end].into_iter().filter(|end| end % WORD != 0) {
            self.settle(end - 1..end);
        }
    }

    /// Notes that some bytes are about to be written.
    pub fn define(&self, bytes: Range<u64>) {
        if self.span().start <= bytes.start && bytes.end <= self.span().end {
            self.settle_ends(bytes.clone());
            // SAFETY: the bytes are within the block.
            unsafe {
                self.shadow_of(bytes.start).write_bytes(0, (bytes.end - bytes.start) as usize)
            };
        }
    }

    fn has_undefined(&self, bytes: Range<u64>) -> bool {
        let size = (bytes.end - bytes.start) as usize;
        // SAFETY: the bytes are within the block.
        let shadow = || unsafe { std::slice::from_raw_parts(self.shadow_of(bytes.start), size) };
        let any = |chunk: &[u8]| chunk.iter().fold(0, |all, byte| all | byte) != 0;
        bytes.end <= self.span().end && shadow().chunks(4096).any(any)
    }
}

fn rows(corner: Strided, extent: Extent) -> impl Iterator<Item = Range<u64>> {
    (0..extent.rows * extent.slices).map(move |index| {
        let (row, slice) = (index % extent.rows, index / extent.rows);
        let start = corner.address + row * corner.row_pitch + slice * corner.slice_pitch;
        start as u64..(start + extent.row_bytes) as u64
    })
}

/// Notes that a box is about to be filled.
pub fn fill(to: Strided, extent: Extent) {
    if let Some((block, _)) = find(to.address as u64, 0) {
        rows(to, extent).for_each(|row| block.define(row));
    }
}

/// Calls `copy`, which copies a box, and keeps its undefined bytes so.
pub fn copy(from: Strided, to: Strided, extent: Extent, copy: impl FnOnce()) {
    fill(to, extent);
    copy();
    let Some(((source, _), (target, _))) =
        find(from.address as u64, 0).zip(find(to.address as u64, 0))
    else {
        return;
    };
    for (from, to) in rows(from, extent).zip(rows(to, extent)) {
        if source.has_undefined(from.clone()) && to.end <= target.span().end {
            source.settle(from.clone());
            // SAFETY: each row is within its block.
            unsafe {
                for (_, at) in from.zip(to).filter(|pair| *source.shadow_of(pair.0) != 0) {
                    (*target.shadow_of(at), *(at as *mut u8)) = (UNDEFINED, pattern(at));
                }
            }
        }
    }
}
