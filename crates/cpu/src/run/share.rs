//! Shares a run of numbered units of work among threads.
//!
//! Each seat of the crew starts with one contiguous share, the same from launch to launch, so its
//! data tends to be in its own cache. It takes chunks from the front, smaller as the share runs
//! out, and then steals the back half of the largest share left.
//!
//! The first unfinished unit is always being run, or is next for a thread that is running. So a
//! work-group may wait for one with a lower id, as it may on GPUs.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use super::pool::{self, Crew};
use super::workspace::Workspace;
use crate::os::machine;
use crate::os::threads::Clock;

/// The least work that repays one more thread, if it is awake.
const THREAD_NS: f32 = 1_500.0;
/// The least work that repays waking threads.
const WAKE_NS: f32 = 40_000.0;
/// The shortest and longest chunks: claiming one should be free, and so should waiting for one.
const CHUNK_NS: Range<f32> = 2_000.0..400_000.0;

thread_local! {
    static THREAD_LIMIT: Cell<u32> = const { Cell::new(u32::MAX) };
}

/// Calls `body`, whose work is shared among at most this many threads.
pub fn with_thread_limit<T>(limit: u32, body: impl FnOnce() -> T) -> T {
    struct Restore(u32);
    impl Drop for Restore {
        fn drop(&mut self) {
            THREAD_LIMIT.set(self.0);
        }
    }
    let _restore = Restore(THREAD_LIMIT.replace(limit));
    body()
}

pub type Body<'a> = &'a (dyn Fn(Range<u32>, &mut Workspace) + Sync);

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub units: u32,
    /// Chunks of at least this many units end on a multiple of it.
    pub row: u32,
    /// The expected time of one unit, if it is known.
    pub unit_ns: Option<f32>,
    pub max_threads: usize,
    pub clock: Clock,
}

impl Work {
    pub fn new(units: u32, unit_ns: Option<f32>) -> Self {
        Self { units, row: 1, unit_ns, max_threads: machine::threads(), clock: Clock::Wall }
    }

    /// Calls `body` on every unit once. Returns the sum of the time that the threads spent on it.
    pub fn run(mut self, workspace: &mut Workspace, body: Body<'_>) -> u64 {
        self.max_threads = self.max_threads.min(THREAD_LIMIT.get() as usize);
        let threads = self.threads(self.units);
        if threads > 1 {
            return self.run_shared(0, threads, workspace, body);
        }
        // The expectation may be far out, as when an argument is a loop's count. Try a little.
        let tried = if self.max_threads > 1 { self.units.div_ceil(8) } else { self.units };
        let tried = self.end_on_row(0, tried);
        let start = self.clock.now();
        body(0..tried, workspace);
        let spent = self.clock.now() - start;
        if tried == self.units {
            return spent;
        }
        if spent as f32 > 2.0 * THREAD_NS {
            self.unit_ns = Some(spent as f32 / tried as f32);
            let threads = self.threads(self.units - tried);
            return spent + self.run_shared(tried, threads, workspace, body);
        }
        body(tried..self.units, workspace);
        self.clock.now() - start
    }

    fn threads(&self, units: u32) -> usize {
        let most = self.max_threads.min(units as usize);
        let Some(total_ns) = self.unit_ns.map(|ns| ns * units as f32) else { return most };
        let threads = most.min((total_ns / THREAD_NS) as usize);
        if threads > 1 && (total_ns > WAKE_NS || pool::is_busy_period()) { threads } else { 1 }
    }

    fn run_shared(&self, from: u32, threads: usize, own: &mut Workspace, body: Body<'_>) -> u64 {
        let shares = Shares::new(self, from, threads);
        let spent = AtomicU64::new(0);
        let take_part = |seat: usize, workspace: &mut Workspace, between: &mut dyn FnMut()| {
            let start = self.clock.now();
            shares.seats[seat].attended.store(true, Relaxed);
            while let Some(chunk) = shares.next(seat) {
                between();
                body(chunk, workspace);
            }
            spent.fetch_add(self.clock.now() - start, Relaxed);
        };
        Crew::with(
            &|seat, workspace| take_part(seat, workspace, &mut || {}),
            threads - 1,
            |crew| {
                take_part(0, own, &mut || crew.recruit());
            },
        );
        spent.into_inner()
    }

    /// Moves the end of a chunk back to the end of a row, if it holds one.
    fn end_on_row(&self, start: u32, end: u32) -> u32 {
        let whole = end - end % self.row;
        if whole > start { whole } else { end }
    }
}

#[repr(align(128))]
struct Share {
    /// The start in the low half and the end in the high.
    range: AtomicU64,
    /// Whether a thread has sat down at this seat.
    attended: AtomicBool,
}

fn pack(range: Range<u32>) -> u64 {
    u64::from(range.start) | u64::from(range.end) << 32
}

fn unpack(word: u64) -> Range<u32> {
    word as u32..(word >> 32) as u32
}

impl Share {
    fn left(&self) -> usize {
        unpack(self.range.load(Relaxed)).len()
    }

    /// Replaces a range that is not empty by the part that `keep` gives, and returns the old one.
    fn cut(&self, keep: impl Fn(Range<u32>) -> Range<u32>) -> Option<Range<u32>> {
        let change = |word| Some(unpack(word)).filter(|all| !all.is_empty()).map(&keep).map(pack);
        self.range.fetch_update(Relaxed, Relaxed, change).ok().map(unpack)
    }
}

struct Shares<'a> {
    work: &'a Work,
    seats: SmallVec<[Share; 16]>,
    least: u32,
    most: u32,
}

impl<'a> Shares<'a> {
    fn new(work: &'a Work, from: u32, threads: usize) -> Self {
        let units = u64::from(work.units - from);
        let each = (units / threads as u64) as u32;
        let edge = |seat: usize| {
            let edge = from + (units * seat as u64 / threads as u64) as u32;
            if each / 4 >= work.row && seat < threads { work.end_on_row(from, edge) } else { edge }
        };
        let share = |seat| Share {
            range: AtomicU64::new(pack(edge(seat)..edge(seat + 1))),
            attended: AtomicBool::new(false),
        };
        let units_in = |ns: f32| work.unit_ns.map(|unit_ns| (ns / unit_ns) as u32);
        let least = units_in(CHUNK_NS.start).unwrap_or(1).min(each).max(1);
        let most = units_in(CHUNK_NS.end).unwrap_or(each).min(each / 8).max(least);
        Self { work, seats: (0..threads).map(share).collect(), least, most }
    }

    fn next(&self, seat: usize) -> Option<Range<u32>> {
        let own = &self.seats[seat];
        let chunk_end = |all: Range<u32>| {
            let size = ((all.end - all.start) / 3).clamp(self.least, self.most);
            self.work.end_on_row(all.start, all.start.saturating_add(size).min(all.end))
        };
        loop {
            if let Some(all) = own.cut(|all| chunk_end(all.clone())..all.end) {
                return Some(all.start..chunk_end(all));
            }
            own.range.store(pack(self.steal()?), Relaxed);
        }
    }

    /// Takes all of the first share that nobody attends, or else half of the largest.
    fn steal(&self) -> Option<Range<u32>> {
        let middle = |all: Range<u32>| self.work.end_on_row(all.start, all.start.midpoint(all.end));
        loop {
            let mut unattended = self.seats.iter().filter(|share| !share.attended.load(Relaxed));
            if let Some(all) = unattended.find_map(|share| share.cut(|_| 0..0)) {
                return Some(all);
            }
            let sizes = self.seats.iter().map(|share| (share, share.left()));
            let (largest, _) = sizes.filter(|each| each.1 > 0).max_by_key(|each| each.1)?;
            if let Some(all) = largest.cut(|all| all.start..middle(all)) {
                return Some(middle(all.clone())..all.end);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::AtomicU32;

    fn check_each_unit_runs_once(work: Work) {
        let counts: Vec<_> = (0..work.units).map(|_| AtomicU32::new(0)).collect();
        work.run(&mut Workspace::default(), &|chunk, _| {
            assert!(!chunk.is_empty());
            for unit in chunk {
                counts[unit as usize].fetch_add(1, Relaxed);
            }
        });
        assert!(counts.iter().all(|count| count.load(Relaxed) == 1), "{work:?}");
    }

    #[test]
    fn a_limit_of_one_keeps_all_the_work_on_the_caller() {
        let (caller, done) = (std::thread::current().id(), AtomicU32::new(0));
        let body = |chunk: Range<u32>, _: &mut Workspace| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            done.fetch_add(
                chunk.len() as u32 * u32::from(std::thread::current().id() == caller),
                Relaxed,
            );
        };
        with_thread_limit(1, || Work::new(64, Some(1e6)).run(&mut Workspace::default(), &body));
        assert_eq!((done.into_inner(), THREAD_LIMIT.get()), (64, u32::MAX));
    }

    #[test]
    fn every_unit_runs_once_while_several_threads_share_work() {
        let vary = || {
            for (row, rows) in [(1, 1), (1, 2), (7, 1), (7, 3), (1, 1000), (13, 400)] {
                for unit_ns in [None, Some(0.0), Some(30.0), Some(1e6)] {
                    for max_threads in [1, 2, 3, 20] {
                        let work = Work::new(row * rows, unit_ns);
                        check_each_unit_runs_once(Work { row, max_threads, ..work });
                    }
                }
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(vary))));
    }

    #[test]
    fn a_unit_may_wait_for_the_one_before_even_if_seats_stay_empty() {
        let next = AtomicU32::new(0);
        let work = Work { max_threads: machine::threads() + 5, ..Work::new(200, None) };
        work.run(&mut Workspace::default(), &|chunk, _| {
            while next.load(Relaxed) != chunk.start {
                std::thread::yield_now();
            }
            next.store(chunk.end, Relaxed);
        });
        assert_eq!(next.into_inner(), 200);
    }
}
