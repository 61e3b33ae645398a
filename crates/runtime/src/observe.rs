//! The one stream of API calls and command transitions that tools watch.
//!
//! A process has at most one observer. Without one, each place here costs a load and a branch.

use std::fmt;
use std::sync::OnceLock;

use crate::graph::NodeId;
use crate::{Command, Queue};

/// Names a command or a user event. No two of a process are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub u64);

/// What a command does, as far as a timeline shows it.
#[derive(Clone, Copy, Debug)]
pub enum Summary<'a> {
    Launch { kernel: &'a str, global_size: [usize; 3], local_size: [usize; 3] },
    Transfer { bytes: usize },
    Other,
}

/// Each method is called on the thread where the thing happens, perhaps under the scheduler's
/// lock, so none may call the runtime. Times are by [`crate::now`].
#[expect(unused_variables, reason = "an observer takes what it needs")]
pub trait Observer: Sync {
    fn call_began(&self, name: &'static str) {}

    fn call_ended(&self, code: i32) {}

    fn queue_made(&self, queue: &Queue) {}

    /// Comes in the queue's own order, before the command can start.
    fn enqueued(&self, id: Id, queue: &Queue, command: &Command<'_>) {}

    /// Not called for a command that an accelerator runs.
    fn started(&self, id: Id) {}

    /// For user events too. `on_device` has the start and the end on an accelerator.
    fn ended(&self, id: Id, status: i32, on_device: Option<[u64; 2]>) {}

    /// Something that Weft did of its own accord, such as compiling, from `since` until now.
    fn noted(&self, since: u64, title: fmt::Arguments<'_>, detail: fmt::Arguments<'_>) {}

    /// Whether accelerators should time every command.
    fn wants_times(&self) -> bool {
        false
    }
}

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();

/// Only the first call counts.
pub fn install(observer: &'static dyn Observer) {
    OBSERVER.get_or_init(|| observer);
}

#[inline]
pub fn observer() -> Option<&'static dyn Observer> {
    OBSERVER.get().copied()
}

/// Calls [`Observer::noted`]: `note!(since, ("title {}", ..), ("detail {}", ..))`.
#[macro_export]
macro_rules! note {
    ($since:expr, ($($title:tt)*), ($($detail:tt)*)) => {
        if let Some(observer) = $crate::observe::observer() {
            observer.noted($since, format_args!($($title)*), format_args!($($detail)*));
        }
    };
}

impl From<NodeId> for Id {
    fn from(node: NodeId) -> Self {
        Self(node.to_bits())
    }
}
