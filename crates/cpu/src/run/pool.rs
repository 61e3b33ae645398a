//! The worker threads.
//!
//! There is no queue and no lock. A thread with work to share reserves free workers and leaves an
//! offer at each one's desk, does the work itself too, and then takes back the offers that were
//! not accepted. So it never waits for a worker to start or wake, and several threads can share
//! work at once. Workers start on first use, spin briefly after each job, and then sleep.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, Ordering::*};

use smallvec::SmallVec;

use super::workspace::Workspace;
use crate::os::machine;
use crate::os::per_process::PerProcess;
use crate::os::threads::{self, Clock};

/// How long a thread with nothing to do stays awake. It covers the gap between two launches from
/// an interpreted language.
const SPIN_NS: u64 = 200_000;
/// After this long, a spinning thread lets others have its processor.
const YIELD_NS: u64 = 20_000;

/// A worker moves away from its leader's processor at most this often.
const MOVE_NS: u64 = 2_000_000;

/// What a worker runs. The number is its seat: its place in the crew, from 1.
pub type Job<'a> = &'a (dyn Fn(usize, &mut Workspace) + Sync);

// The states of a desk. Only the worker leaves `RUNNING` and `AWAITED`; only the crew that
// reserved the desk makes it `FREE`.
const FREE: u32 = 0;
const RESERVED: u32 = 1;
const OFFERED: u32 = 2;
const RUNNING: u32 = 3;
const AWAITED: u32 = 4;

#[derive(Default)]
#[repr(align(128))]
struct Desk {
    state: AtomicU32,
    /// Points to a [`Job`].
    job: AtomicPtr<()>,
    seat: AtomicU32,
    /// The processor of the thread that made the latest offer.
    leader: AtomicI32,
    started: AtomicBool,
    awake: AtomicBool,
}

struct Pool {
    desks: Box<[Desk]>,
    /// Sleeping workers wait for this to change, so that one system call wakes them all.
    bell: AtomicU32,
    /// When sleeping workers were last spared a job that was too small to wake them for.
    last_spared: AtomicU64,
}

static POOL: PerProcess<Pool> = PerProcess::new(|| Pool {
    desks: (1..machine::threads()).map(|_| Desk::default()).collect(),
    bell: AtomicU32::new(0),
    last_spared: AtomicU64::new(0),
});

/// Whether a job too small to repay a wake-up should be shared all the same: because workers are
/// awake, or because such jobs are coming fast enough to keep them so.
pub fn is_busy_period() -> bool {
    let pool = POOL.get();
    if pool.desks.first().is_some_and(|desk| desk.awake.load(Relaxed)) {
        return true;
    }
    let now = Clock::Wall.now();
    now.saturating_sub(pool.last_spared.swap(now, Relaxed)) < SPIN_NS / 2
}

/// The workers that have been offered one job.
pub struct Crew<'a> {
    pool: &'static Pool,
    job: &'a Job<'a>,
    wanted: usize,
    desks: SmallVec<[&'static Desk; 32]>,
}

impl Crew<'_> {
    /// Offers `job` to at most `wanted` workers and calls `lead`. All have finished on return.
    pub fn with(job: Job<'_>, wanted: usize, lead: impl FnOnce(&mut Crew<'_>)) {
        let mut crew = Crew { pool: POOL.get(), job: &job, wanted, desks: SmallVec::new() };
        crew.recruit();
        lead(&mut crew);
    }

    /// Fills the empty seats with workers that have become free.
    #[inline]
    pub fn recruit(&mut self) {
        let (pool, mut ring) = (self.pool, false);
        for desk in &pool.desks {
            if self.desks.len() == self.wanted {
                break;
            }
            if desk.state.load(Relaxed) != FREE || !desk.change(FREE, RESERVED) {
                continue;
            }
            self.desks.push(desk);
            desk.job.store(std::ptr::from_ref(self.job).cast_mut().cast(), Relaxed);
            desk.seat.store(self.desks.len() as u32, Relaxed);
            desk.leader.store(threads::processor(), Relaxed);
            desk.state.store(OFFERED, SeqCst);
            if desk.started.load(Relaxed) {
                ring |= !desk.awake.load(SeqCst);
            } else {
                let started = threads::spawn("weft-worker", move || pool.work_at(desk));
                desk.started.store(started, Relaxed);
            }
        }
        if ring {
            pool.bell.fetch_add(1, SeqCst);
            threads::wake_all(&pool.bell);
        }
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        for desk in &self.desks {
            desk.change(OFFERED, RESERVED);
        }
        for desk in &self.desks {
            let done = || desk.state.load(Acquire) == RESERVED;
            if !spin_until(done) && desk.change(RUNNING, AWAITED) {
                while !done() {
                    threads::sleep_while(&desk.state, AWAITED);
                }
            }
            desk.job.store(null_mut(), Relaxed);
            desk.state.store(FREE, Release);
        }
    }
}

impl Desk {
    fn change(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, AcqRel, Acquire).is_ok()
    }
}

impl Pool {
    fn work_at(&self, desk: &Desk) {
        let mut workspace = Workspace::default();
        let mut last_move = 0;
        desk.awake.store(true, SeqCst);
        loop {
            if !spin_until(|| desk.state.load(Relaxed) == OFFERED) {
                let bell = self.bell.load(SeqCst);
                desk.awake.store(false, SeqCst);
                if desk.state.load(SeqCst) != OFFERED {
                    workspace.trim();
                    threads::sleep_while(&self.bell, bell);
                }
                desk.awake.store(true, SeqCst);
            }
            // Linux may wake a thread on its waker's processor, and leave the two to take turns there.
            let here = threads::processor();
            if here == desk.leader.load(Relaxed) && Clock::Wall.now() > last_move + MOVE_NS {
                threads::leave(here);
                last_move = Clock::Wall.now();
            }
            if desk.change(OFFERED, RUNNING) {
                // SAFETY: the crew that offered the job is not dropped until it is finished.
                let job = unsafe { *desk.job.load(Relaxed).cast::<Job<'_>>() };
                job(desk.seat.load(Relaxed) as usize, &mut workspace);
                if desk.state.swap(RESERVED, AcqRel) == AWAITED {
                    threads::wake_all(&desk.state);
                }
            }
        }
    }
}

/// Spins for a short while. Returns whether `ready` came true.
fn spin_until(ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        let now = Clock::Wall.now();
        match now - *start.get_or_insert(now) {
            ..YIELD_NS => {}
            YIELD_NS..SPIN_NS => std::thread::yield_now(),
            SPIN_NS.. => return ready(),
        }
    }
}
