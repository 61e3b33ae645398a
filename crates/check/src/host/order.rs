//! What comes before what, by the specification's rules alone.
//!
//! The host is one line of events: once any thread has seen a command end, every later call of any
//! thread comes after that command. Locks and joins cannot be seen from here, so that is the only
//! rule that never accuses a correct program; [`super::pause`] finds the threads that had none.
//!
//! A command's clock is made when it ends, because only then is it known what the host had seen
//! when it set the user events that the command waited for.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use weftcl_runtime::observe::{Id, Summary};
use weftcl_runtime::{Command, Event, Queue};

use super::clock::{Chains, Clock, Tick};
use super::flush::{self, Crossing};
use super::site::At;
use super::threads::{self, Thread};

/// A command, as a report names it.
#[derive(Clone)]
pub struct Who {
    pub site: At,
    /// Counts commands in the order of their calls.
    pub serial: u64,
    /// Counts queues from 1. A user event has 0.
    pub queue: usize,
    kernel: Option<Arc<str>>,
}

impl fmt::Display for Who {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kernel {
            Some(kernel) => write!(out, "kernel `{kernel}` on queue {}", self.queue),
            None => write!(out, "{} on queue {}", self.site.call, self.queue),
        }
    }
}

/// A command or a user event.
pub struct Node {
    pub who: Who,
    pub thread: Thread,
    /// The last serial number that its queue has flushed.
    flushed: Arc<AtomicU64>,
    /// The commands of other queues that it needs and that were not flushed when it came.
    pub crossings: Vec<Crossing>,
    end: OnceLock<(Tick, Clock)>,
}

impl Node {
    pub fn has_ended(&self) -> bool {
        self.end.get().is_some()
    }

    pub fn is_before(&self, clock: &Clock) -> bool {
        self.end.get().is_some_and(|end| clock.has(end.0))
    }

    pub fn is_flushed(&self) -> bool {
        self.flushed.load(Relaxed) >= self.who.serial
    }

    /// Counts its queue as flushed, up to the command with this serial number.
    pub fn flush_queue(&self, serial: u64) {
        self.flushed.fetch_max(serial, Relaxed);
    }
}

/// A command that has not ended.
pub struct Waiting {
    pub node: Arc<Node>,
    /// What the host had seen at its call.
    pub seen: Clock,
    pub after: Vec<Arc<Node>>,
}

#[derive(Default)]
struct Line {
    number: usize,
    flushed: Arc<AtomicU64>,
    /// The last command that all later ones wait for, and those that it does not wait for.
    barrier: Option<Arc<Node>>,
    others: Vec<Arc<Node>>,
}

#[derive(Default)]
pub struct Order {
    /// The commands that the host has seen end.
    pub host: Clock,
    pub serial: u64,
    /// Whether two commands could be unordered.
    pub is_parallel: bool,
    chains: Chains,
    /// By the queue's address.
    lines: FxHashMap<usize, Line>,
    queues: usize,
    events: FxHashMap<Id, Arc<Node>>,
}

pub fn address(queue: &Queue) -> usize {
    std::ptr::from_ref(queue) as usize
}

impl Order {
    pub fn add_queue(&mut self, queue: &Queue) {
        self.queues += 1;
        self.lines.insert(address(queue), Line { number: self.queues, ..Line::default() });
    }

    pub fn add_user_event(&mut self, id: Id, site: At) -> Arc<Node> {
        self.serial += 1;
        let who = Who { site, serial: self.serial, queue: 0, kernel: None };
        let (flushed, crossings, end) = (Arc::new(u64::MAX.into()), Vec::new(), OnceLock::new());
        let node = Arc::new(Node { who, thread: threads::this(), flushed, crossings, end });
        self.events.insert(id, node.clone());
        node
    }

    pub fn add(&mut self, id: Id, queue: &Queue, command: &Command<'_>, site: At) -> Waiting {
        self.serial += 1;
        let in_order = !queue.mode().out_of_order;
        self.is_parallel |= self.queues > 1 || !in_order;
        let mut after: Vec<_> = command.wait_for.iter().filter_map(|it| self.node(it)).collect();
        let line = self.lines.entry(address(queue)).or_default();
        after.extend(line.barrier.clone());
        if in_order || command.ordering.after_earlier {
            after.append(&mut line.others);
        }
        let kernel = match command.work.summary() {
            Summary::Launch { kernel, .. } => Some(kernel.into()),
            _ => None,
        };
        let who = Who { site, serial: self.serial, queue: line.number, kernel };
        let crossings = flush::crossings(&who, &after, &self.host);
        let (thread, flushed, end) = (threads::this(), line.flushed.clone(), OnceLock::new());
        let node = Arc::new(Node { who, thread, flushed, crossings, end });
        if in_order || command.ordering.before_later {
            line.barrier = Some(node.clone());
        } else {
            if line.others.len() == line.others.capacity() {
                line.others.retain(|other| !other.is_before(&self.host));
                line.others.reserve(line.others.len());
            }
            line.others.push(node.clone());
        }
        if command.wants_event {
            self.events.insert(id, node.clone());
        }
        Waiting { node, seen: self.host.clone(), after }
    }

    pub fn node(&self, event: &Event) -> Option<Arc<Node>> {
        self.events.get(&event.id()).cloned()
    }

    pub fn forget_event(&mut self, id: Id) {
        self.events.remove(&id);
    }

    /// The commands that `clFinish` waits for, with all that they come after.
    pub fn frontier(&self, queue: &Queue) -> Vec<Arc<Node>> {
        let line = self.lines.get(&address(queue));
        line.iter().flat_map(|line| line.others.iter().chain(&line.barrier)).cloned().collect()
    }

    pub fn flush(&self, address: usize) {
        self.lines.get(&address).inspect(|line| line.flushed.store(self.serial, Relaxed));
    }

    /// What a command that is starting comes after.
    pub fn past(&self, command: &Waiting) -> Clock {
        let mut clock = command.seen.clone();
        for earlier in &command.after {
            // A user event that has no end yet is being set at this moment.
            clock.join(earlier.end.get().map_or(&self.host, |end| &end.1));
        }
        clock
    }

    /// Gives its place, and all that it comes after.
    pub fn end(&mut self, command: &Waiting) -> (Tick, Clock) {
        let mut clock = self.past(command);
        let tick = self.chains.place(&mut clock);
        command.node.end.get_or_init(|| (tick, clock)).clone()
    }

    pub fn end_user_event(&self, node: &Node) {
        node.end.get_or_init(|| (Tick::default(), self.host.clone()));
    }

    pub fn has_seen(&self, node: &Node) -> bool {
        node.is_before(&self.host)
    }

    /// Notes that the host has seen its end, if it has one.
    pub fn see(&mut self, node: &Node) {
        node.end.get().inspect(|end| self.host.join(&end.1));
    }
}
