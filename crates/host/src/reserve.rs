//! Keeps the process alive when its memory runs out, as under `ulimit -v`.
//!
//! Rust ends a process in which an allocation fails. So a block is held in reserve, and never
//! touched. An allocation that fails frees it and tries again, which lets the work at hand end.
//! Until the block can be had again, the calls that would start more work are refused.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::*};

/// Freeing a smaller one would make glibc change how it serves the application's large blocks.
const BLOCK: Layout = Layout::new::<[u8; 32 << 20]>();

static RESERVE: AtomicPtr<u8> = AtomicPtr::new(null_mut());

/// The system's allocator, with the reserve behind it.
pub struct Heap;

// SAFETY: every block is the system's, with the layout that was asked for.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        with_reserve(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        with_reserve(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise is the same, and a failure leaves the block as it was.
        with_reserve(|| unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn with_reserve(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if !block.is_null() {
        return block;
    }
    replace(null_mut());
    allocate()
}

#[cold]
fn replace(block: *mut u8) {
    let old = RESERVE.swap(block, AcqRel);
    if !old.is_null() {
        // SAFETY: it came from `refill`, and the swap gave it to this thread alone.
        unsafe { System.dealloc(old, BLOCK) };
    }
}

#[inline]
pub fn is_held() -> bool {
    !RESERVE.load(Relaxed).is_null()
}

/// Returns whether there was memory for it.
pub fn refill() -> bool {
    // SAFETY: the size is not zero.
    let block = unsafe { System.alloc(BLOCK) };
    replace(block);
    !block.is_null()
}
