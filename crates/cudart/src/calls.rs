//! Tells an observer of the program's calls.
//!
//! Only the inline functions know under which name the program called. So each says when it begins
//! and ends, and those that it calls in turn are left out.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::CStr;

use parking_lot::Mutex;
use weftcl_runtime::observe::observer;

thread_local! {
    /// The error code of this thread's call so far, if it is in one.
    static OPEN: Cell<Option<i32>> = const { Cell::new(None) };
}

/// A copy of a name that outlives the library that it came from. Each is made once.
pub fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    names.get(name).copied().unwrap_or_else(|| {
        let name = &*Box::leak(name.into());
        names.insert(name);
        name
    })
}

/// Gives whether [`end`] must follow.
#[inline]
pub fn begin<'a>(name: impl FnOnce() -> &'a CStr, is_hip: bool) -> bool {
    let Some(observer) = observer().filter(|_| OPEN.get().is_none()) else { return false };
    let name = name().to_string_lossy();
    let name = match name.strip_prefix("cuda") {
        Some(rest) if is_hip => lasting(&["hip", rest].concat()),
        _ => lasting(&name),
    };
    OPEN.set(Some(0));
    observer.call_began(name);
    true
}

pub fn failed(code: i32) {
    OPEN.set(OPEN.get().map(|_| code));
}

pub fn end() {
    observer().zip(OPEN.take()).inspect(|(observer, code)| observer.call_ended(*code));
}
