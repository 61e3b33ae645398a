//! The memory of buffers and images.
//!
//! Small blocks come from the C library. Large ones are mapped, and kept for a while after they
//! are released: array libraries make a temporary for every operation, and faulting in fresh pages
//! takes longer than the operation does.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use parking_lot::Mutex;
use weftcl_runtime::device::{Allocation, MEMORY_ALIGN};

use crate::os::pages::{HUGE_PAGE_BYTES, Pages};
use crate::os::per_process::PerProcess;

/// On either side of every block. Kernels written on GPUs get away with slight overruns there.
const PADDING: usize = MEMORY_ALIGN;
const MAPPED_FROM: usize = 64 << 10;
const SPARE_BLOCKS: usize = 64;
const SPARE_BYTES: usize = 256 << 20;

/// Released blocks, oldest first.
static SPARE: PerProcess<Mutex<Vec<Mapped>>> = PerProcess::new(Mutex::default);

pub struct Memory(Option<Block>);

enum Block {
    Heap(NonNull<u8>, Layout),
    Mapped(Mapped),
}

// SAFETY: `Memory` owns its block, and hands out only a raw pointer to it.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

struct Mapped {
    pages: Pages,
    offset: usize,
    capacity: usize,
}

impl Memory {
    pub fn new(size: usize) -> Option<Self> {
        let block = if size < MAPPED_FROM {
            let layout = Layout::from_size_align(size + 2 * PADDING, MEMORY_ALIGN).ok()?;
            // SAFETY: the size is not zero.
            Block::Heap(NonNull::new(unsafe { alloc::alloc(layout) })?, layout)
        } else {
            Block::Mapped(Mapped::reuse(size).or_else(|| Mapped::new(size)).or_else(|| {
                SPARE.get().lock().clear();
                Mapped::new(size)
            })?)
        };
        Some(Self(Some(block)))
    }
}

impl Mapped {
    fn new(size: usize) -> Option<Self> {
        // Eight sizes to an octave, so that nearly equal requests can reuse each other's blocks.
        let capacity = size.checked_next_multiple_of(1 << (size.ilog2() - 3))?;
        let offset = PADDING + stagger(capacity);
        let len = capacity.checked_add(offset + PADDING)?;
        let pages = if capacity < HUGE_PAGE_BYTES { Pages::new(len) } else { Pages::huge(len) }?;
        Some(Self { pages, offset, capacity })
    }

    fn reuse(size: usize) -> Option<Self> {
        let mut spare = SPARE.get().lock();
        let fits = |block: &Self| block.capacity >= size && block.capacity - size <= size / 4;
        let newest = spare.iter().rposition(fits)?;
        Some(spare.remove(newest))
    }

    fn retire(self) {
        if self.capacity > SPARE_BYTES {
            return;
        }
        let mut spare = SPARE.get().lock();
        spare.push(self);
        let mut bytes: usize = spare.iter().map(|block| block.capacity).sum();
        while spare.len() > SPARE_BLOCKS || bytes > SPARE_BYTES {
            bytes -= spare.remove(0).capacity;
        }
    }
}

/// An offset for the next block, far from those of the last few. Otherwise the same element of
/// each of a kernel's buffers would fall in the same cache set, and loads from one would wait for
/// stores to another whose addresses match in the low twelve bits.
fn stagger(capacity: usize) -> usize {
    static COUNT: AtomicU8 = AtomicU8::new(0);
    let spread = usize::from(COUNT.fetch_add(1, Relaxed).reverse_bits() >> 4);
    // Within a huge page the bits above the twelfth are physical too, and choose the outer sets.
    let step = if capacity < HUGE_PAGE_BYTES { 256 } else { 4096 + 256 };
    spread * step
}

impl Allocation for Memory {
    fn address(&self) -> usize {
        self.start().as_ptr() as usize
    }
}

impl Memory {
    pub fn start(&self) -> NonNull<u8> {
        let (start, offset) = match &self.0 {
            Some(Block::Heap(start, _)) => (*start, PADDING),
            Some(Block::Mapped(block)) => (block.pages.start(), block.offset),
            None => (NonNull::dangling(), 0),
        };
        // SAFETY: the offset is within the block.
        unsafe { start.add(offset) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        match self.0.take() {
            // SAFETY: `new` allocated it with this layout.
            Some(Block::Heap(start, layout)) => unsafe { alloc::dealloc(start.as_ptr(), layout) },
            Some(Block::Mapped(block)) => block.retire(),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_writable_to_the_end_of_their_padding() {
        for size in [1, 1000, MAPPED_FROM, (1 << 20) + 1, 1 << 20, HUGE_PAGE_BYTES, 5_000_001] {
            let memory = Memory::new(size).unwrap();
            assert_eq!(memory.start().align_offset(MEMORY_ALIGN), 0);
            // SAFETY: this is the block with its padding.
            unsafe { memory.start().sub(PADDING).write_bytes(7, size + 2 * PADDING) };
        }
    }

    #[test]
    fn a_released_block_is_reused_and_an_absurd_one_refused() {
        let first = Memory::new(12_345_678).unwrap().start();
        assert_eq!(Memory::new(12_000_000).unwrap().start(), first);
        assert!(Memory::new(usize::MAX - 5).is_none() && Memory::new(1 << 60).is_none());
    }
}
