//! The driver's C functions, and what they share: contexts, handles and results.

/// Exports functions that may leave with a [`crate::Refusal`].
macro_rules! exports {
    ($(fn $name:ident($($param:tt: $ty:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, clippy::redundant_closure_call)]
        extern "C" fn $name($($param: $ty),*) -> i32 {
            $crate::api::answer(stringify!($name), (|| $body)())
        }
    )*};
}

mod device;
mod memory;
mod module;
mod stream;
mod texture;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::status::{Code, Refusal, Result};

fn answer(function: &str, result: Result) -> i32 {
    let Err(Refusal { code, reason }) = result else { return 0 };
    if !reason.is_empty() && code != Code::OutOfMemory {
        eprintln!("stand-in driver: {function}: {code:?}: {reason}");
    }
    code as i32
}

/// Where a function leaves a result. The caller vouches for it, unless it is null.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn put(self, value: T) -> Result {
        require!(!self.0.is_null(), InvalidValue, "there is no place for the result");
        // SAFETY: the caller of the C function gave room for one.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

thread_local!(static CURRENT: Cell<Option<usize>> = const { Cell::new(None) });

/// The device of this thread's context, unless a kernel has faulted there.
fn current() -> Result<usize> {
    let device = CURRENT.get().ok_or_else(|| refusal!(InvalidContext, "no context is current"))?;
    crate::streams::health(device).map(|()| device)
}

/// Checks that something belongs to the current context.
fn own(device: usize) -> Result {
    require!(current()? == device, InvalidHandle, "the handle belongs to another context");
    Ok(())
}

/// The live objects of one kind. No number is given out twice, whatever the kind.
struct Handles<T>(Mutex<BTreeMap<usize, Arc<T>>>);

impl<T> Handles<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn add(&self, object: T) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 20);
        let handle = NEXT.fetch_add(16, Relaxed);
        self.0.lock().insert(handle, Arc::new(object));
        handle
    }

    fn get(&self, handle: usize) -> Result<Arc<T>> {
        let found = self.0.lock().get(&handle).cloned();
        found.ok_or_else(|| {
            refusal!(InvalidHandle, "{handle:#x} is no {}", std::any::type_name::<T>())
        })
    }

    fn remove(&self, handle: usize) -> Result {
        self.get(handle).map(|_| drop(self.0.lock().remove(&handle)))
    }
}
