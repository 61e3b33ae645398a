//! Limits the time that a process spends compiling code that may turn out no faster.
//!
//! The compiler takes a processor from the kernels while it runs. So after a first burst, in which
//! a program with a few hot kernels settles, it gets only a small share of the kernels' own time.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

const BURST_NS: i64 = 650_000_000;
/// Kernels run for this many nanoseconds, summed over the threads, to earn one more.
const RATE: u64 = 8;

pub struct Allowance(AtomicI64);

impl Allowance {
    pub const fn new() -> Self {
        Self(AtomicI64::new(BURST_NS))
    }

    /// Takes note of time spent in kernels, and returns whether another compilation may start.
    #[inline]
    pub fn earn(&self, nanoseconds: u64) -> bool {
        self.0.load(Relaxed) >= BURST_NS
            || self.0.fetch_add((nanoseconds / RATE) as i64, Relaxed) > 0
    }

    pub fn refund(&self, nanoseconds: u64) {
        self.0.fetch_add(nanoseconds as i64, Relaxed);
    }

    pub fn spend(&self, nanoseconds: u64) {
        self.0.fetch_sub(nanoseconds as i64, Relaxed);
    }
}
