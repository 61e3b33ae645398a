//! The one stream of API calls and command transitions that tools watch.
//!
//! A process has at most one observer. Without one, each place here costs a load and a branch.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::device::Allocation;
use crate::graph::NodeId;
use crate::{ArgValue, Block, Command, Event, Kernel, Memory, Queue, Region, Work};

/// Names a command or a user event. No two of a process are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub u64);

/// What a command does, as far as a timeline shows it.
#[derive(Clone, Copy, Debug)]
pub enum Summary<'a> {
    Launch { kernel: &'a str, global_size: [usize; 3], local_size: [usize; 3] },
    Transfer { bytes: usize },
    Marker,
    Other,
}

/// A handle as the application gives it, and the kind of object that it is taken for.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub handle: usize,
    pub noun: &'static str,
}

/// What the application does. None comes under a lock, so an observer may take its time.
pub enum Act<'a> {
    /// `object` is an `Arc` of it, and `context` is a handle.
    Makes {
        name: Name,
        context: usize,
        object: &'a dyn Any,
    },
    Retains(Name),
    /// Before the release, which may fail.
    Releases(Name),
    /// Passes a handle to a call.
    Uses {
        name: Name,
        is_alive: bool,
    },
    /// Gets a handle from a query.
    IsGiven(Name),
    /// Has the destructor callback of a memory object called.
    IsToldOfEnd(Name),
    Allocates {
        context: usize,
        block: &'a Block,
    },
    /// Before the block is freed, which may fail.
    Frees {
        address: usize,
        waits: bool,
    },
    SetsArgument {
        kernel: &'a Kernel,
        index: usize,
        value: &'a ArgValue<'a>,
    },
    /// Before the launch takes its arguments.
    Launches {
        kernel: &'a Kernel,
        local_size: Option<[usize; 3]>,
    },
    AsksGroupLimit,
    /// These three come before [`Observer::enqueued`], if the call gets that far.
    Submits(&'a Work),
    Maps {
        region: &'a Region,
        address: usize,
        writes: bool,
    },
    Unmaps {
        memory: Option<&'a Memory>,
        address: usize,
    },
    Flushes(&'a Queue),
    /// These two come before the wait.
    Finishes(&'a Queue),
    Awaits(&'a [Arc<Event>]),
    /// Gets the times of a command, and so sees that it has ended.
    Times(&'a Event),
    /// Sets a callback.
    Listens(&'a Event),
    IsCalledBack {
        name: Name,
        event: &'a Event,
        status: i32,
    },
    ReturnsFromCallback {
        name: Name,
        event: &'a Event,
    },
}

/// Each method is called on the thread where the thing happens, perhaps under the scheduler's
/// lock, so none may call the runtime. Times are by [`crate::now`].
#[expect(unused_variables, reason = "an observer takes what it needs")]
pub trait Observer: Sync {
    fn call_began(&self, name: &'static str) {}

    fn call_ended(&self, code: i32) {}

    fn queue_made(&self, queue: &Queue) {}

    /// The program knows a queue as something else, such as a stream.
    fn queue_named(&self, queue: &Queue, name: fmt::Arguments<'_>) {}

    /// Comes in the queue's own order, before the command can start.
    fn enqueued(&self, id: Id, queue: &Queue, command: &Command<'_>) {}

    /// Not called for a command that an accelerator runs.
    fn started(&self, id: Id) {}

    /// For user events too. `on_device` has the start and the end on an accelerator.
    fn ended(&self, id: Id, status: i32, on_device: Option<[u64; 2]>) {}

    /// Something that Weft did of its own accord, such as compiling, from `since` until now.
    fn noted(&self, since: u64, title: fmt::Arguments<'_>, detail: fmt::Arguments<'_>) {}

    /// An event has gone. If it is a user event that was not set, it ends next.
    fn event_dropped(&self, id: Id) {}

    fn acted(&self, act: Act<'_>) {}

    /// The application asks for an event's status. Gives that, or an earlier one.
    fn polled(&self, event: &Event, status: i32) -> i32 {
        status
    }

    /// A block's memory, which goes when the observer drops it.
    fn freed(&self, address: usize, memory: Box<dyn Allocation>) {}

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
    let observer = *OBSERVER.get()?;
    // This keeps what only an observer needs out of the way of every other program.
    std::hint::cold_path();
    Some(observer)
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

/// Calls [`Observer::acted`] with a variant of [`Act`], which is made only if there is an observer.
#[macro_export]
macro_rules! act {
    ($($act:tt)*) => {
        if let Some(observer) = $crate::observe::observer() {
            observer.acted($crate::observe::Act::$($act)*);
        }
    };
}

impl From<NodeId> for Id {
    fn from(node: NodeId) -> Self {
        Self(node.to_bits())
    }
}
