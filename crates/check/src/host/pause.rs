//! Holding a thread inside a call, to see whether the others are really waiting for it.
//!
//! A thread that is ordered after this one, by a lock or a join or anything else, can do nothing
//! until the call returns. So whatever another thread does meanwhile is unordered with it, for
//! certain. The pause ends as soon as no other thread can run, which is at once in most programs.

use std::time::{Duration, Instant};

use super::python::Python;
use super::site::At;
use super::threads::{self, Activity};
use super::{State, state};

/// The longest pause of a thread, and of a callback, which programs expect to be prompt.
pub const LONG: Duration = Duration::from_millis(100);
pub const SHORT: Duration = Duration::from_millis(10);
/// All pauses together take at most this, and a tenth of the time since the first.
const ALLOWANCE: Duration = Duration::from_secs(2);
const STEP: Duration = Duration::from_micros(500);
/// How many looks in a row must agree that the others are stuck, for that to be a finding.
const LOOKS: u32 = 5;

#[derive(Default)]
pub struct Pauses {
    first: Option<Instant>,
    spent: Duration,
    /// The threads that are held, oldest first.
    held: Vec<threads::Thread>,
}

/// Holds this thread while another may be about to make a call, or until `is_over`.
pub fn hold(site: At, limit: Duration, is_over: impl Fn(&State) -> bool) {
    let (start, this) = (Instant::now(), threads::this());
    let python = Python::here().filter(|python| python.is_locked());
    // Compiled code may count on Python's lock, and while it is held no other thread runs.
    let may_unlock = site.is_scripted && site.call.starts_with("clEnqueue");
    if python.is_some() && !may_unlock || !site.may_pause() {
        return;
    }
    {
        let pauses = &mut state().pauses;
        if pauses.spent > ALLOWANCE + pauses.first.get_or_insert(start).elapsed() / 10 {
            return;
        }
        pauses.held.push(this);
    }
    let wait = || {
        while start.elapsed() < limit && !is_over(&state()) && others() == Activity::Busy {
            std::thread::sleep(STEP);
        }
    };
    python.map_or_else(wait, |python| python.unlocked(wait));
    let pauses = &mut state().pauses;
    pauses.held.retain(|&thread| thread != this);
    pauses.spent += start.elapsed();
}

/// A thread that is inside a call will go on, unless it has been held for longer than this one.
fn others() -> Activity {
    let (this, state) = (threads::this(), state());
    let older = state.pauses.held.iter().take_while(|&&thread| thread != this);
    let (older, calling): (Vec<_>, Vec<_>) =
        (older.copied().collect(), state.calls.threads().collect());
    drop(state);
    threads::survey(|thread| match thread {
        _ if thread == this => Some(Activity::Stuck),
        _ if older.contains(&thread) => Some(Activity::Listening),
        _ => calling.contains(&thread).then_some(Activity::Busy),
    })
}

/// Whether the process would stop for good if this thread did.
pub fn are_others_stuck() -> bool {
    (0..LOOKS).all(|_| {
        let is_stuck = others() == Activity::Stuck;
        std::thread::sleep(if is_stuck { STEP } else { Duration::ZERO });
        is_stuck
    })
}
