//! What the scheduler does when the process starts a thread, forks or ends.

use std::cell::RefCell;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::{Running, Scheduler, Threads};

/// How long the end of the process waits for what is running.
const EXIT_GRACE: Duration = Duration::from_millis(200);

static HAS_ABANDONED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HELD_FOR_FORK: RefCell<Option<Scheduler>> = const { RefCell::new(None) };
}

pub fn start_thread(name: &str, body: fn()) -> bool {
    static HOOK: Once = Once::new();
    // SAFETY: the library is never unloaded, so the function stays.
    HOOK.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    weftcl_host::threads::spawn(name, body)
}

/// Prepares for forks. Called before the first use of the scheduler, and not under its lock.
pub fn prepare() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        // SAFETY: the library is never unloaded, so the functions stay.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    });
}

/// Whether a fork has taken commands out of the graph without ending their events.
#[inline]
pub fn has_abandoned_commands() -> bool {
    HAS_ABANDONED.load(Relaxed)
}

/// Starts nothing more, because the application is about to free what commands and callbacks use.
extern "C" fn at_exit() {
    let mut scheduler = Scheduler::lock();
    scheduler.0.exiting = true;
    scheduler.sleep_until(EXIT_GRACE, |state| {
        let in_callback = state.posted > state.returned + state.callbacks.len() as u64;
        state.threads.running.is_empty() && !in_callback
    });
}

extern "C" fn before_fork() {
    HELD_FOR_FORK.set(Some(Scheduler::lock()));
}

extern "C" fn in_parent() {
    HELD_FOR_FORK.set(None);
}

/// The child has none of the threads. What they were running fails there, so that nothing hangs,
/// and new threads start if the child asks for anything.
extern "C" fn in_child() {
    let Some(Scheduler(mut state)) = HELD_FOR_FORK.take() else { return };
    for Running { id, .. } in std::mem::replace(&mut state.threads, Threads::NONE).running {
        state.graph.finish(id, true);
        HAS_ABANDONED.store(true, Relaxed);
    }
    std::mem::forget(std::mem::take(&mut state.callbacks));
    state.returned = state.posted;
}
