//! Which edges of Weft's code an input took, if `instrument.sh` has made the code count them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A byte for each edge.
static COUNTERS: OnceLock<&[AtomicU64]> = OnceLock::new();

/// LLVM's instrumentation calls this before `main`.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_8bit_counters_init(start: *mut u8, end: *mut u8) {
    // SAFETY: these are the bounds of a writable section, and any bytes are a valid word.
    let words =
        unsafe { std::slice::from_raw_parts(start, end.offset_from_unsigned(start)).align_to().1 };
    COUNTERS.get_or_init(|| words);
}

/// Clears the counters, and gives the edges that were taken and are not yet in `seen`.
pub fn new_edges(seen: &mut Vec<u64>) -> Vec<u32> {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let counters = COUNTERS.get().copied().unwrap_or_default();
    seen.resize(counters.len(), 0);
    let mut edges = Vec::new();
    for (index, (counter, seen)) in (0..).zip(counters.iter().zip(seen)) {
        let counts = counter.load(Relaxed);
        if counts == 0 {
            continue;
        }
        counter.store(0, Relaxed);
        let mut new = (((counts & LOW_BITS) + LOW_BITS) | counts) & !LOW_BITS & !*seen;
        *seen |= new;
        while new != 0 {
            edges.push(8 * index + new.trailing_zeros() / 8);
            new &= new - 1;
        }
    }
    edges
}
