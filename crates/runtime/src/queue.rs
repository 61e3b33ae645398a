//! Command queues. A queue holds no commands: it only adds edges to the one graph.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::device::{Device, DeviceError, Engine, Execution};
use crate::graph::{Channel, Graph, NodeId, Turn};
use crate::job::Job;
use crate::lane::{Lane, Ticket};
use crate::observe::observer;
use crate::place::Place;
use crate::scheduler::{self, Scheduler};
use crate::work::Traffic;
use crate::{Context, Event, Result, Tag, Work, ensure};

/// How many of an out-of-order queue's kernels an accelerator may run at once.
const COMPUTE_LANES: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueMode {
    pub out_of_order: bool,
    pub profiling: bool,
    /// Of the commands that are ready, those with the highest are started first. It never changes.
    pub priority: i8,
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

/// A [`Frontier`] that the scheduler's lock guards. One of its own would cost a twentieth of a launch.
#[derive(Default)]
struct GuardedFrontier(UnsafeCell<Frontier>);

// SAFETY: only the holder of the scheduler's lock reaches the value.
unsafe impl Sync for GuardedFrontier {}

impl GuardedFrontier {
    fn open<'a>(&'a self, scheduler: &'a mut Scheduler) -> (&'a mut Frontier, &'a mut Graph<Job>) {
        // SAFETY: there is one `Scheduler` at a time, and it is borrowed for as long as the value.
        (unsafe { &mut *self.0.get() }, scheduler.graph())
    }
}

pub struct Queue {
    pub tag: Tag,
    pub context: Arc<Context>,
    pub device: &'static dyn Device,
    pub(crate) place: Place,
    /// What does the queue's work in the host's memory.
    pub(crate) host: &'static dyn Engine,
    /// Those for kernels, and then one for each other kind of [`Traffic`].
    lanes: [OnceLock<Arc<Lane>>; COMPUTE_LANES + 3],
    next_lane: AtomicUsize,
    /// The property list as it was given.
    pub properties: Vec<u64>,
    out_of_order: AtomicBool,
    profiling: AtomicBool,
    priority: i8,
    /// The device failed to run a command, and no call has said so yet.
    faulted: AtomicBool,
    frontier: GuardedFrontier,
}

impl Queue {
    /// `device` is one of the context's.
    pub fn new(
        context: Arc<Context>,
        device: &'static dyn Device,
        mode: QueueMode,
        properties: Vec<u64>,
    ) -> Arc<Self> {
        scheduler::prepare();
        let queue = Arc::new(Self {
            tag: Tag::default(),
            place: context.place_of(device),
            host: match device.execution() {
                Execution::Host(engine) => engine,
                Execution::Streams(_) => context.host_engine(),
            },
            context,
            device,
            lanes: Default::default(),
            next_lane: AtomicUsize::new(0),
            properties,
            out_of_order: mode.out_of_order.into(),
            profiling: mode.profiling.into(),
            priority: mode.priority,
            faulted: false.into(),
            frontier: GuardedFrontier::default(),
        });
        observer().inspect(|it| it.queue_made(&queue));
        queue
    }

    pub fn mode(&self) -> QueueMode {
        let [out_of_order, profiling] =
            [&self.out_of_order, &self.profiling].map(|it| it.load(Relaxed));
        QueueMode { out_of_order, profiling, priority: self.priority }
    }

    /// Applies to the commands that follow.
    pub fn set_mode(&self, mode: QueueMode) {
        self.out_of_order.store(mode.out_of_order, Relaxed);
        self.profiling.store(mode.profiling, Relaxed);
    }

    /// Adds a command. It has an event if it wants one or blocks.
    pub fn submit(self: Arc<Self>, command: Command<'_>) -> Result<Option<Arc<Event>>> {
        let Command { ref work, kind, wait_for, ordering, blocking, wants_event } = command;
        if !self.context.remotes.is_empty() {
            work.reserve(&self)?;
        }
        wait_for.iter().for_each(|event| event.fail_if_abandoned());
        let event = (wants_event || blocking).then(|| Event::for_command(&self, kind));
        let issues = self.place != Place::HOST && work.suits_streams();
        let channel = if issues { Channel(self.place.index() as u8) } else { Channel::NONE };
        let run_here = blocking || if issues { work.is_prompt(&self) } else { work.is_trivial() };

        let mut scheduler = Scheduler::lock();
        let id = scheduler.graph().add(channel);
        self.order(&mut scheduler, id, ordering);
        let graph = scheduler.graph();
        for first in wait_for.iter().filter_map(|event| event.pending_node()) {
            graph.order(first, id);
        }
        let doomed = wait_for.iter().any(|event| event.status() < 0);
        event.iter().for_each(|event| event.bind(id));
        observer().inspect(|it| it.enqueued(id.into(), &self, &command));
        let job = Job::new(command.work, event.clone(), self, wants_event);
        if run_here && !graph.is_blocked(id) {
            scheduler = scheduler.run(Turn { id, job, doomed, issues });
        } else {
            graph.assign(id, job, doomed);
        }
        if blocking && scheduler.graph().is_pending(id) {
            scheduler = scheduler.wait(&[id]);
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
    fn order(&self, scheduler: &mut Scheduler, id: NodeId, ordering: Ordering) {
        let in_order = !self.out_of_order.load(Relaxed);
        let (Frontier { barrier, others }, graph) = self.frontier.open(scheduler);
        if self.priority != 0 {
            graph.prioritize(id, self.priority);
        }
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

    /// The lane for a command that comes after these flights. Out of order, copies in each
    /// direction have their own, and a kernel joins one that it has to wait for anyway.
    pub(crate) fn lane(
        &self,
        traffic: Traffic,
        after: &[Ticket],
    ) -> Result<&Arc<Lane>, DeviceError> {
        let is_followed = |lane: &OnceLock<Arc<Lane>>| {
            lane.get().is_some_and(|lane| after.iter().any(|it| Arc::ptr_eq(&it.lane, lane)))
        };
        let slot = &self.lanes[match traffic {
            _ if !self.out_of_order.load(Relaxed) => 0,
            Traffic::Compute => (self.lanes[..COMPUTE_LANES].iter().position(is_followed))
                .unwrap_or_else(|| self.next_lane.fetch_add(1, Relaxed) % COMPUTE_LANES),
            other => COMPUTE_LANES + other as usize,
        }];
        if let Some(lane) = slot.get() {
            return Ok(lane);
        }
        let remote = self.context.remote(self.place).expect("only accelerators have lanes");
        let lane = Lane::new(remote.accelerator.open_stream()?);
        Ok(slot.get_or_init(|| lane))
    }

    /// Commands progress without this, which only asks for them to start soon.
    pub fn flush(&self) {
        self.lanes.iter().filter_map(OnceLock::get).for_each(|lane| lane.flush());
        Scheduler::lock().flush();
    }

    /// Returns when all earlier commands have ended.
    pub fn finish(&self) -> Result<()> {
        let mut scheduler = Scheduler::lock();
        let &mut Frontier { barrier, ref others } = self.frontier.open(&mut scheduler).0;
        if others.is_empty() {
            scheduler = scheduler.wait(barrier.as_slice());
        } else {
            let last: SmallVec<[NodeId; 4]> = others.iter().copied().chain(barrier).collect();
            scheduler = scheduler.wait(&last);
        }
        scheduler.linger_for_callbacks();
        self.check_faults()
    }

    pub(crate) fn report_fault(&self, why: &str) {
        self.context.report(why);
        self.faulted.store(true, Relaxed);
    }

    /// A fault comes after its command's call has returned, so the next wait reports it.
    fn check_faults(&self) -> Result<()> {
        let faulted = self.faulted.load(Relaxed) && self.faulted.swap(false, Relaxed);
        ensure!(!faulted, OutOfResources, "the device could not run a command of this queue");
        Ok(())
    }
}
