//! Global state that starts afresh in the child of a `fork`, where its threads do not exist and
//! its locks may be held for ever.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::*};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells a process from its ancestors, without a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation(u32);

impl Generation {
    #[inline]
    pub fn current() -> Self {
        static WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
            // SAFETY: the handler only changes an atomic, which is allowed after a fork.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        }
        Self(FORKS.load(Relaxed))
    }
}

/// A value that each process makes on first use, and never drops.
pub struct PerProcess<T: 'static> {
    value: AtomicPtr<(Generation, T)>,
    make: fn() -> T,
    shared: PhantomData<T>,
}

impl<T> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { value: AtomicPtr::new(null_mut()), make, shared: PhantomData }
    }

    #[inline]
    pub fn get(&self) -> &'static T {
        let now = Generation::current();
        loop {
            let old = self.value.load(Acquire);
            // SAFETY: a published value is never freed.
            if let Some((generation, value)) = unsafe { old.as_ref() }
                && *generation == now
            {
                return value;
            }
            let new = Box::into_raw(Box::new((now, (self.make)())));
            if self.value.compare_exchange(old, new, AcqRel, Acquire).is_err() {
                // SAFETY: `new` was not published.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}
