//! Decides which thread runs each command, and calls the application's callbacks.
//!
//! Waking a thread costs many times what a small launch does, so nobody is woken for one:
//!
//! - A thread that would block runs the commands that it is waiting for, and no others.
//! - One background thread, the *watcher*, looks every [`TICK`] for commands that nobody has taken,
//!   and runs them. So commands progress without a flush or a wait. It stops looking after a tick
//!   with no new ones: an idle process uses no CPU.
//! - Each look takes several microseconds from a core that may be running a kernel. So the ticks
//!   lengthen while it finds nothing, unless the application flushes.
//! - It runs few of a stream of tiny commands that is still being enqueued. Passing each between
//!   cores would slow the enqueuing thread more than running it at the end does.
//! - While it runs a command, another thread becomes the watcher if more are ready. That is how
//!   independent commands overlap, and only those that last a tick cause it.
//!
//! Callbacks have a thread of their own, so that one may take a lock that a waiting thread holds.
//! Nothing of the application's is called or dropped under the scheduler's lock.

mod process;
mod streams;

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use self::process::start_thread;
pub use self::process::{has_abandoned_commands, prepare};
use self::streams::Streams;
use crate::graph::{Graph, NodeId, Turn};
use crate::job::Job;
use crate::{Context, Work};

/// How long a command may wait for its own thread before a background one takes it.
const TICK: Duration = Duration::from_micros(100);
const LONGEST_TICK: Duration = Duration::from_millis(2);
/// Commands that take less than this are tiny, judged over [`SAMPLE`] of them.
const TINY: Duration = Duration::from_micros(3);
const SAMPLE: u32 = 8;
/// How many tiny commands may be left for the thread that is enqueuing them.
const MAX_BACKLOG: usize = 1 << 14;
/// How long a thread spins for a command that another is running: about the cost of a sleep.
const SPIN: Duration = Duration::from_micros(30);
/// How long a wait lingers for callbacks. They usually finish first, which applications rely on,
/// but one may be waiting for the thread that lingers.
const CALLBACK_GRACE: Duration = Duration::from_millis(20);
/// The most commands that background threads run at once. Each may use every core.
const MAX_WORKERS: u32 = 8;

pub type Callback = Box<dyn FnOnce() + Send>;

struct State {
    graph: Graph<Job>,
    threads: Threads,
    callbacks: VecDeque<Callback>,
    /// How many callbacks have been posted, and how many have returned.
    posted: u64,
    returned: u64,
    /// The process is ending, and has not asked for anything since.
    exiting: bool,
}

/// A command that is having a turn.
struct Running {
    id: NodeId,
    thread: libc::pthread_t,
    /// The address of its context.
    context: usize,
}

/// Who is doing what. None of it survives a fork.
struct Threads {
    workers: u32,
    idle_workers: u32,
    /// A worker is the watcher, or has been asked to be.
    watching: bool,
    summoned: bool,
    /// A command was left to the watcher during this tick.
    active: bool,
    /// The watcher should not wait for its tick.
    hurried: bool,
    tick: Duration,
    /// The application flushed a queue during this tick.
    flushed: bool,
    /// The threads asleep on [`PROGRESS`].
    waiters: u32,
    running: Vec<Running>,
    has_callback_thread: bool,
    streams: Streams,
}

impl Threads {
    const NONE: Self = Self {
        workers: 0,
        idle_workers: 0,
        watching: false,
        summoned: false,
        active: false,
        hurried: false,
        tick: TICK,
        flushed: false,
        waiters: 0,
        running: Vec::new(),
        has_callback_thread: false,
        streams: Streams::NONE,
    };
}

// These are the standard library's because it keeps no table of sleepers for a fork to spoil.
static STATE: Mutex<State> = Mutex::new(State {
    graph: Graph::new(),
    threads: Threads::NONE,
    callbacks: VecDeque::new(),
    posted: 0,
    returned: 0,
    exiting: false,
});
static SUMMONS: Condvar = Condvar::new();
static HURRY: Condvar = Condvar::new();
static POSTED: Condvar = Condvar::new();
static PROGRESS: Condvar = Condvar::new();
/// Counts the announcements on [`PROGRESS`], for threads that spin.
static ANNOUNCEMENTS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_CALLBACK_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// The scheduler, locked.
pub struct Scheduler(MutexGuard<'static, State>);

impl Scheduler {
    pub fn lock() -> Self {
        Self(STATE.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn graph(&mut self) -> &mut Graph<Job> {
        &mut self.0.graph
    }

    fn sleep(self, on: &Condvar, limit: Option<Duration>) -> Self {
        Self(match limit {
            Some(limit) => on.wait_timeout(self.0, limit).unwrap_or_else(PoisonError::into_inner).0,
            None => on.wait(self.0).unwrap_or_else(PoisonError::into_inner),
        })
    }

    fn sleep_until_progress(mut self, limit: Option<Duration>) -> Self {
        self.0.threads.waiters += 1;
        self = self.sleep(&PROGRESS, limit);
        self.0.threads.waiters -= 1;
        self
    }

    fn sleep_until(mut self, limit: Duration, done: impl Fn(&State) -> bool) -> Self {
        let start = Instant::now();
        while let Some(left) = limit.checked_sub(start.elapsed()).filter(|_| !done(&self.0)) {
            self = self.sleep_until_progress(Some(left));
        }
        self
    }

    fn announce(&self) {
        ANNOUNCEMENTS.fetch_add(1, Relaxed);
        if self.0.threads.waiters > 0 {
            PROGRESS.notify_all();
        }
    }

    /// Makes sure that the ready commands will be run, though this thread does not run them.
    pub fn delegate(&mut self) {
        if self.0.exiting {
            // The application's own clean-up is using OpenCL.
            self.0.exiting = false;
            POSTED.notify_one();
        }
        if self.0.graph.has_awaited() {
            self.urge_poller();
        }
        if !self.0.graph.has_ready() {
            return;
        }
        let threads = &mut self.0.threads;
        threads.active = true;
        if threads.watching {
            return;
        }
        if threads.idle_workers > 0 {
            SUMMONS.notify_one();
        } else if threads.workers < MAX_WORKERS && start_thread("weft-commands", worker) {
            threads.workers += 1;
        } else {
            return self.announce();
        }
        (threads.watching, threads.summoned) = (true, true);
    }

    /// Delegates with no delay, when the application shows that it is not about to wait.
    pub fn hurry(&mut self) {
        self.delegate();
        if self.0.graph.has_ready() && !std::mem::replace(&mut self.0.threads.hurried, true) {
            HURRY.notify_one();
        }
    }

    /// Sees that ready commands start within the shortest tick. It is no reason to hurry, because
    /// many applications flush just before they wait.
    pub fn flush(&mut self) {
        self.delegate();
        self.0.threads.flushed = true;
        if std::mem::replace(&mut self.0.threads.tick, TICK) > TICK {
            HURRY.notify_one();
        }
    }

    /// Runs a command with the lock released. Its dependents are left ready.
    pub fn run(mut self, turn: Turn<Job>) -> Self {
        let context = std::ptr::from_ref(turn.job.context()) as usize;
        self.0.threads.running.push(Running { id: turn.id, thread: this_thread(), context });
        if turn.issues {
            return self.issue(turn);
        }
        drop(self);
        let succeeded = turn.job.run(turn.id, turn.doomed);
        let mut this = Self::lock();
        if this.end_turn(turn.id) {
            this.finish(turn.id, !succeeded);
        }
        this
    }

    /// Returns false if the command forked and this is the child, where it has failed already.
    fn end_turn(&mut self, id: NodeId) -> bool {
        let running = &mut self.0.threads.running;
        running.iter().position(|other| other.id == id).map(|at| running.swap_remove(at)).is_some()
    }

    pub fn finish(&mut self, id: NodeId, failed: bool) {
        if self.0.graph.finish(id, failed) || self.0.exiting {
            self.announce();
        }
    }

    /// Returns when all of these nodes have finished.
    pub fn wait(mut self, targets: &[NodeId]) -> Self {
        let claim = self.0.graph.claim(targets);
        for &target in targets {
            while self.0.graph.is_pending(target) {
                let turn = self.0.graph.take(Some(claim));
                self.delegate();
                self = match turn {
                    Some(turn) => self.run(turn),
                    None => match self.0.graph.obstacle(target, claim) {
                        Some(flight) => self.wait_for_device(flight),
                        None => self.wait_for_another_thread(target),
                    },
                };
            }
        }
        self.delegate();
        self
    }

    /// Returns when a context has finished such work, and all that other threads are in the middle
    /// of, which cannot be looked at.
    pub fn wait_for_work(self, context: &Context, wanted: impl Fn(&Work) -> bool) {
        let is_wanted = |job: &Job| std::ptr::eq(job.context(), context) && wanted(job.work());
        let (mut targets, context) =
            (self.0.graph.find(is_wanted), std::ptr::from_ref(context) as usize);
        let others = self.0.threads.running.iter().filter(|turn| turn.thread != this_thread());
        targets.extend(others.filter(|turn| turn.context == context).map(|turn| turn.id));
        self.wait(&targets);
    }

    fn wait_for_another_thread(mut self, target: NodeId) -> Self {
        self.0.graph.watch(target);
        let (seen, start) = (ANNOUNCEMENTS.load(Relaxed), Instant::now());
        let quiet = || ANNOUNCEMENTS.load(Relaxed) == seen;
        drop(self);
        while quiet() && start.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        let this = Self::lock();
        if quiet() { this.sleep_until_progress(None) } else { this }
    }

    /// Gives the callbacks that are due a moment to finish.
    pub fn linger_for_callbacks(self) {
        let due = self.0.posted;
        if self.0.returned < due && !IS_CALLBACK_THREAD.get() {
            self.sleep_until(CALLBACK_GRACE, |state| state.returned >= due);
        }
    }

    /// Passes callbacks to their thread, which calls them in order.
    pub fn post(mut self, callbacks: Vec<Callback>) {
        let threads = &mut self.0.threads;
        threads.has_callback_thread =
            threads.has_callback_thread || start_thread("weft-callbacks", call_back);
        if threads.has_callback_thread {
            self.0.posted += callbacks.len() as u64;
            self.0.callbacks.extend(callbacks);
            drop(self);
            POSTED.notify_one();
        } else {
            drop(self);
            callbacks.into_iter().for_each(|callback| callback());
        }
    }

    /// Serves as the watcher until the commands stop coming, or another worker takes over.
    fn watch(mut self) -> Self {
        loop {
            self.0.threads.active = false;
            if !self.0.threads.hurried {
                let tick = self.0.threads.tick;
                self = self.sleep(&HURRY, Some(tick));
            }
            let found = self.0.graph.has_ready() && !self.0.exiting;
            let threads = &mut self.0.threads;
            let wanted = std::mem::take(&mut threads.flushed) || found;
            threads.tick = if wanted { TICK } else { LONGEST_TICK.min(threads.tick * 2) };
            (threads.hurried, threads.watching) = (false, false);
            let busy = threads.active || found;
            self = self.run_ready();
            if !busy || self.0.threads.watching {
                return self;
            }
            self.0.threads.watching = true;
        }
    }

    /// Runs commands until none is ready, or it would only be getting in the way.
    fn run_ready(mut self) -> Self {
        loop {
            let (start, added) = (Instant::now(), self.0.graph.added());
            for _ in 0..SAMPLE {
                let turn = if self.0.exiting { None } else { self.0.graph.take(None) };
                let Some(turn) = turn else { return self };
                self.delegate();
                self = self.run(turn);
            }
            let graph = &self.0.graph;
            let streaming = graph.added() > added && start.elapsed() < SAMPLE * TINY;
            if streaming && graph.pending() < MAX_BACKLOG {
                return self;
            }
        }
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

fn worker() {
    let mut scheduler = Scheduler::lock();
    loop {
        while !std::mem::take(&mut scheduler.0.threads.summoned) {
            scheduler.0.threads.idle_workers += 1;
            scheduler = scheduler.sleep(&SUMMONS, None);
            scheduler.0.threads.idle_workers -= 1;
        }
        scheduler = scheduler.watch();
    }
}

fn call_back() {
    IS_CALLBACK_THREAD.set(true);
    let mut scheduler = Scheduler::lock();
    loop {
        let next = if scheduler.0.exiting { None } else { scheduler.0.callbacks.pop_front() };
        let Some(callback) = next else {
            scheduler = scheduler.sleep(&POSTED, None);
            continue;
        };
        drop(scheduler);
        callback();
        scheduler = Scheduler::lock();
        scheduler.0.returned += 1;
        scheduler.announce();
    }
}
