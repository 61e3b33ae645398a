//! Starting, timing and parking threads.

use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicU32;

use weftcl_arch::DefaultMode;

use crate::pages::Pages;

/// The stack of every thread that runs or compiles kernels: what they count on, and room for us.
pub const STACK_BYTES: usize = weftcl_abi::STACK_BYTES + (1 << 20);

/// Starts a thread that is never joined, keeps to the process's own cores, is in the default
/// floating-point mode, and takes none of the application's signals. Returns whether it started.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> bool {
    // The C library ends the process if a new thread finds no memory for its thread-local data.
    if Pages::new(STACK_BYTES + (1 << 20)).is_none() {
        return false;
    }
    // Faults and profilers' ticks belong to the thread that causes them.
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP};
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `blocked`, and `pthread_sigmask` writes `before`.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for signal in [SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP] {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let thread =
        std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(|| {
            let _mode = DefaultMode::enter();
            crate::rank::bind_thread();
            body();
        });
    // SAFETY: `before` was written above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut()) };
    thread.is_ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Cheap to read.
    Wall,
    /// Costs a system call, but stands still while the thread is not running.
    Thread,
}

impl Clock {
    /// Nanoseconds from an arbitrary start.
    #[inline]
    pub fn now(self) -> u64 {
        let id = match self {
            Self::Wall => libc::CLOCK_MONOTONIC,
            Self::Thread => libc::CLOCK_THREAD_CPUTIME_ID,
        };
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid for writing.
        unsafe { libc::clock_gettime(id, &mut time) };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }
}

/// Sleeps if `word` holds `value`, until a [`wake_all`] or for no reason.
pub fn sleep_while(word: &AtomicU32, value: u32) {
    futex(word, libc::FUTEX_WAIT, value);
}

pub fn wake_all(word: &AtomicU32) {
    futex(word, libc::FUTEX_WAKE, i32::MAX as u32);
}

fn futex(word: &AtomicU32, operation: i32, value: u32) {
    let (operation, no_timeout) = (operation | libc::FUTEX_PRIVATE_FLAG, null::<libc::timespec>());
    // SAFETY: `word` is valid, and neither operation writes to memory.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, no_timeout) };
}

/// The processor that this thread is on.
#[inline]
pub fn processor() -> i32 {
    // SAFETY: `sched_getcpu` has no preconditions.
    unsafe { libc::sched_getcpu() }
}

/// Moves this thread to any other processor that it may use, and leaves its affinity as it was.
pub fn leave(processor: i32) {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    let Some(index) = usize::try_from(processor).ok().filter(|&index| index < 8 * SIZE) else {
        return;
    };
    // SAFETY: all zeros is an empty set, both sets have this size, and the index is within them.
    unsafe {
        let mut allowed: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, SIZE, &mut allowed);
        let mut others = allowed;
        libc::CPU_CLR(index, &mut others);
        // This fails if there is no other.
        if libc::sched_setaffinity(0, SIZE, &others) == 0 {
            libc::sched_setaffinity(0, SIZE, &allowed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_a_processor_keeps_the_affinity() {
        let allowed = || {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap().to_owned()
        };
        let before = allowed();
        [processor(), -1, 1 << 20].into_iter().for_each(leave);
        assert_eq!(allowed(), before);
    }
}
