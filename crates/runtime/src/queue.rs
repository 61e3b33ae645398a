//! Command queues. A queue holds no commands: it only adds edges to the one graph.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::graph::{Graph, NodeId, Turn};
use crate::scheduler::{self, Scheduler};
use crate::{Code, Context, Event, Result, Stage, Tag, Work, describe_panic, ensure};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueMode {
    pub out_of_order: bool,
    pub profiling: bool,
}

/// A command's place among the others of an out-of-order queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ordering {
    /// It waits for all earlier commands.
    pub after_earlier: bool,
    /// All later commands wait for it.
    pub before_later: bool,
}

pub struct Command<'a> {
    pub work: Work,
    /// What the command's event says that it is.
    pub kind: u32,
    pub wait_for: &'a [Arc<Event>],
    pub ordering: Ordering,
    pub blocking: bool,
    pub wants_event: bool,
}

/// The commands that the next one may have to wait for.
#[derive(Default)]
struct Frontier {
    /// The last one that all later ones wait for.
    barrier: Option<NodeId>,
    /// Those that `barrier` does not wait for.
    others: Vec<NodeId>,
}

pub struct Queue {
    pub tag: Tag,
    pub context: Arc<Context>,
    /// The property list as it was given.
    pub properties: Vec<u64>,
    out_of_order: AtomicBool,
    profiling: AtomicBool,
    /// The device failed to run a command, and no call has said so yet.
    faulted: AtomicBool,
    /// Only locked under the scheduler's lock.
    frontier: Mutex<Frontier>,
}

/// A command in the graph.
pub struct Job {
    work: Work,
    event: Option<Arc<Event>>,
    queue: Arc<Queue>,
}

impl Queue {
    pub fn new(context: Arc<Context>, mode: QueueMode, properties: Vec<u64>) -> Arc<Self> {
        scheduler::prepare();
        let (tag, faulted, frontier) = Default::default();
        let (out_of_order, profiling) = (mode.out_of_order.into(), mode.profiling.into());
        Arc::new(Self { tag, context, properties, out_of_order, profiling, faulted, frontier })
    }

    pub fn mode(&self) -> QueueMode {
        let (out_of_order, profiling) = (&self.out_of_order, &self.profiling);
        QueueMode { out_of_order: out_of_order.load(Relaxed), profiling: profiling.load(Relaxed) }
    }

    /// Applies to the commands that follow.
    pub fn set_mode(&self, mode: QueueMode) {
        self.out_of_order.store(mode.out_of_order, Relaxed);
        self.profiling.store(mode.profiling, Relaxed);
    }

    /// Adds a command. It has an event if it wants one or blocks.
    pub fn submit(self: Arc<Self>, command: Command<'_>) -> Result<Option<Arc<Event>>> {
        let Command { work, kind, wait_for, ordering, blocking, wants_event } = command;
        let event = (wants_event || blocking).then(|| Event::for_command(&self, kind));
        let run_here = blocking || work.is_trivial();

        let mut scheduler = Scheduler::lock();
        let graph = scheduler.graph();
        let id = graph.add();
        self.place(graph, id, ordering);
        for first in wait_for.iter().filter_map(|event| event.pending_node()) {
            graph.order(first, id);
        }
        let doomed = wait_for.iter().any(|event| event.status() < 0);
        event.iter().for_each(|event| event.bind(id));
        let job = Job { work, event: event.clone(), queue: self };
        if run_here && !graph.is_blocked(id) {
            scheduler = scheduler.run(Turn { id, job, doomed });
        } else {
            graph.assign(id, job, doomed);
            if blocking {
                scheduler = scheduler.wait(&[id]);
            }
        }
        scheduler.delegate();
        drop(scheduler);

        if let Some(event) = event.as_ref().filter(|_| blocking) {
            event.command().map_or(Ok(()), |(queue, _)| queue.check_faults())?;
            event.check_complete()?;
        }
        Ok(event)
    }

    /// Orders a new node among this queue's.
    fn place(&self, graph: &mut Graph<Job>, id: NodeId, ordering: Ordering) {
        let in_order = !self.out_of_order.load(Relaxed);
        let Frontier { barrier, others } = &mut *self.frontier.lock();
        barrier.iter().for_each(|&first| graph.order(first, id));
        if in_order || ordering.after_earlier {
            others.drain(..).for_each(|first| graph.order(first, id));
        }
        if in_order || ordering.before_later {
            *barrier = Some(id);
        } else {
            if others.len() == others.capacity() {
                others.retain(|&other| graph.is_pending(other));
                others.reserve(others.len());
            }
            others.push(id);
        }
    }

    /// Commands progress without this, which only asks for them to start soon.
    pub fn flush(&self) {
        Scheduler::lock().flush();
    }

    /// Returns when all earlier commands have ended.
    pub fn finish(&self) -> Result<()> {
        let scheduler = Scheduler::lock();
        let frontier = self.frontier.lock();
        let last: SmallVec<[NodeId; 4]> =
            frontier.others.iter().copied().chain(frontier.barrier).collect();
        drop(frontier);
        scheduler.wait(&last).linger_for_callbacks();
        self.check_faults()
    }

    /// A fault comes after its command's call has returned, so the next wait reports it.
    fn check_faults(&self) -> Result<()> {
        let faulted = self.faulted.load(Relaxed) && self.faulted.swap(false, Relaxed);
        ensure!(!faulted, OutOfResources, "the device could not run a command of this queue");
        Ok(())
    }
}

impl Job {
    /// Does the work unless it is doomed, and returns whether it was done. Everything that the
    /// command retained is let go before its event ends.
    pub fn run(self, doomed: bool) -> bool {
        let Self { work, event, queue } = self;
        let advance = |status| event.iter().for_each(|event| event.advance(status));
        if doomed {
            drop(work);
            advance(Code::ExecStatusErrorForEventsInWaitList as i32);
            return false;
        }
        advance(Stage::Running as i32);
        let why = match catch_unwind(AssertUnwindSafe(|| work.run(queue.context.engine()))) {
            Ok(Ok(())) => {
                advance(Stage::Complete as i32);
                return true;
            }
            Ok(Err(why)) => why.0,
            Err(panic) => describe_panic(&*panic),
        };
        // Results are now missing, and the application may never ask why.
        weftcl_settings::say(format_args!("a command failed: {why}"));
        queue.context.report(&why);
        queue.faulted.store(true, Relaxed);
        advance(Code::OutOfResources as i32);
        false
    }
}
