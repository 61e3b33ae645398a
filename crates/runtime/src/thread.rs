//! Starts threads that keep out of the application's way, and it out of theirs.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::Builder;

use corosensei::stack::DefaultStack;

use crate::DefaultMode;

/// Stacks are only reserved, so a generous one costs nothing.
const STACK_BYTES: usize = 16 << 20;
const COMPILER_STACK_BYTES: usize = 256 << 20;

/// Starts a thread that lives as long as the process. Returns whether it could.
pub fn spawn(name: &str, body: fn()) -> bool {
    let builder = Builder::new().name(name.into()).stack_size(STACK_BYTES);
    let started = without_signals(|| {
        builder.spawn(move || {
            let _mode = DefaultMode::enter();
            body();
        })
    });
    started.is_ok()
}

/// Runs `body` on a large stack in the default floating-point mode, whatever the caller has.
/// A failure is given as a sentence. It stays on this thread: on a busy machine a new one would
/// wait longer for a processor than most builds take.
pub fn isolated<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    let stack = DefaultStack::new(COMPILER_STACK_BYTES)
        .map_err(|why| format!("no memory for the compiler's stack: {why}"))?;
    let _mode = DefaultMode::enter();
    corosensei::on_stack(stack, || catch_unwind(AssertUnwindSafe(body)))
        .map_err(|panic| describe_panic(&*panic))
}

/// The sentence for a panic that was caught.
pub fn describe_panic(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
    format!("a fault in Weft itself, worth reporting: {text}")
}

/// A thread started in `start` inherits a mask that leaves the application's signals to its own
/// threads. Faults and profilers' ticks belong to the thread that causes them.
fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP};
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises the first set, and `pthread_sigmask` the second.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for signal in [SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP] {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let started = start();
    // SAFETY: `before` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    started
}
