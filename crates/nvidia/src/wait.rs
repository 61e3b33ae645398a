//! Waiting for the GPU without taking a core, and without arriving late.
//!
//! The driver's own waits either spin throughout, or sleep until an interrupt that comes tens of
//! microseconds after the work. So Weft polls. It spins for a moment, and then naps for a small
//! share of the time gone by. Programs repeat themselves, so it also spins around the times at which
//! the last few waits ended. While the host's cores are all busy a nap can last milliseconds, so the
//! spinning starts as much earlier as recent naps were late.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Result;
use crate::driver::{Event, Queue};

/// How long a wait spins at first, and after the time at which it was expected to end.
const SPIN_NS: u64 = 120_000;
/// How much longer than it was asked to a nap is taken to last, at least and at most.
const OVERSLEEP_NS: u64 = 150_000;
const WORST_OVERSLEEP_NS: u64 = 6_000_000;
/// Each wait forgets one part in this many of what naps have overslept.
const FORGETTING: u64 = 64;
/// A nap is one part in this many of the wait so far.
const NAP_SHARE: u64 = 16;
const SHORTEST_NAP_NS: u64 = 20_000;
const LONGEST_NAP_NS: u64 = 1_000_000;
/// How often a wait for a signal asks whether all is well.
const QUERY_NS: u64 = 100_000;
const REMEMBERED: usize = 3;

#[derive(Default)]
pub struct Waiter {
    /// The nanoseconds of the last waits that outlasted the first spin.
    recent: [AtomicU64; REMEMBERED],
    count: AtomicUsize,
    overslept: AtomicU64,
}

impl Waiter {
    pub fn wait_for_event(&self, event: &Event) -> Result<()> {
        let _current = event.context.enter()?;
        self.wait(|_| event.has_happened())
    }

    /// Waits for what the queue has now, whatever other threads add to it.
    pub fn wait_for_queue(&self, queue: &Queue) -> Result<()> {
        let signal = queue.signal()?;
        let mut queried_ns = 0;
        // Only the driver knows of a fault, but asking it takes long enough to miss the signal.
        self.wait(|waited_ns| {
            if waited_ns > queried_ns + QUERY_NS {
                queried_ns = waited_ns;
                queue.is_idle()?;
            }
            Ok(queue.has_reached(signal))
        })
    }

    fn wait(&self, mut is_done: impl FnMut(u64) -> Result<bool>) -> Result<()> {
        let (start, mut waited) = (Instant::now(), 0);
        let recent = self.recent.each_ref().map(|ns| ns.load(Relaxed));
        let (overslept, mut late) = (self.overslept.load(Relaxed), 0);
        while !is_done(waited)? {
            let (before, nap) = (waited, nap(waited, &recent, overslept));
            nap.inspect(|&ns| std::thread::sleep(Duration::from_nanos(ns)));
            waited = start.elapsed().as_nanos() as u64;
            late = nap.map_or(0, |ns| waited.saturating_sub(before + ns));
        }
        if waited > SPIN_NS {
            self.overslept.store(learn(overslept, late), Relaxed);
            self.recent[self.count.fetch_add(1, Relaxed) % REMEMBERED].store(waited, Relaxed);
        }
        Ok(())
    }
}

/// How much to expect naps to oversleep, after a wait whose last was this late. One mishap counts half.
fn learn(overslept: u64, late: u64) -> u64 {
    let raised = overslept + late.saturating_sub(OVERSLEEP_NS) / 2;
    (raised - raised / FORGETTING).min(WORST_OVERSLEEP_NS)
}

/// How long to sleep before the next look, if at all.
fn nap(waited: u64, expected: &[u64], overslept: u64) -> Option<u64> {
    let ahead = expected.iter().filter(|&&end| waited < end + SPIN_NS);
    let until_next = ahead.map(|end| end.saturating_sub(waited + OVERSLEEP_NS + overslept)).min();
    let usual = (waited / NAP_SHARE).clamp(SHORTEST_NAP_NS, LONGEST_NAP_NS);
    Some(usual.min(until_next.unwrap_or(usual))).filter(|&ns| ns > 0 && waited > SPIN_NS)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How late a wait for work of this length ends, and how long it spins.
    fn simulate(length: u64, expected: &[u64]) -> (u64, u64) {
        let (mut waited, mut spun) = (0, 0);
        while waited < length {
            let slept = nap(waited, expected, 0).map(|ns| ns + 60_000);
            spun += if slept.is_none() { 1000 } else { 0 };
            waited += slept.unwrap_or(1000);
        }
        (waited - length, spun)
    }

    #[test]
    fn a_host_whose_naps_are_long_costs_little() {
        let (length, slice) = (400_000, 3_000_000);
        let (mut overslept, mut recent, mut total) = (0, [0; REMEMBERED], 0);
        for count in 0..1000 {
            let (mut waited, mut late) = (0, 0);
            while waited < length {
                late = nap(waited, &recent, overslept).map_or(0, |_| slice);
                waited += 1000 + late;
            }
            (overslept, recent[count % REMEMBERED]) = (learn(overslept, late), waited);
            total += waited;
        }
        assert!(total < 1000 * length * 11 / 10, "{total}");
    }

    #[test]
    fn a_wait_spins_little_and_is_on_time_if_it_was_expected() {
        for length in [5_000, 300_000, 4_000_000, 2_000_000_000] {
            let (late, spun) = simulate(length, &[0, 90_000_000_000, length + length / 100_000]);
            assert!(late < 1000 && spun < 300_000, "{length}: {late} {spun}");
            let (late, spun) = simulate(length, &[0; 3]);
            assert!(late < 80_000 + length / 16 && spun < 130_000, "{length}: {late} {spun}");
        }
    }
}
