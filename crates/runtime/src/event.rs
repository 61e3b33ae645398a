//! Events: what the application can see of a command, and the gates that it opens itself.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_host::threads::Clock;

use crate::graph::{Channel, NodeId};
use crate::observe::{Id, observer};
use crate::scheduler::{self, Callback, Scheduler};
use crate::{Code, Context, Queue, Result, bail, ensure};

/// How far a command has got. A status is one of these or a negative error, so it only falls.
/// No command waits for a flush, so none is merely queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Submitted = 2,
    Running = 1,
    Complete = 0,
}

/// The times of a command, by [`now`].
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub queued: u64,
    pub started: u64,
    pub ended: u64,
    /// When the kernels that it enqueued had ended too.
    pub completed: u64,
}

/// The clock of the host and of every device, in nanoseconds.
pub fn now() -> u64 {
    Clock::Wall.now()
}

enum Source {
    Command { queue: Arc<Queue>, kind: u32 },
    User(Arc<Context>),
}

struct Listener {
    stage: Stage,
    call: Box<dyn FnOnce(i32) + Send>,
}

pub struct Event {
    source: Source,
    status: AtomicI32,
    /// The bits of its [`NodeId`], set under the scheduler's lock before anyone else sees it.
    node: AtomicU64,
    /// When it reached each [`Stage`], if it is profiled; and its own end, if children ran after it.
    times: Option<[AtomicU64; 4]>,
    listeners: Mutex<Vec<Listener>>,
}

impl Event {
    fn new(source: Source, profiled: bool) -> Arc<Self> {
        let times = profiled.then(|| [0, 0, now(), u64::MAX].map(AtomicU64::new));
        let status = AtomicI32::new(Stage::Submitted as i32);
        let (node, listeners) = Default::default();
        Arc::new(Self { source, status, node, times, listeners })
    }

    pub(crate) fn for_command(queue: &Arc<Queue>, kind: u32) -> Arc<Self> {
        Self::new(Source::Command { queue: queue.clone(), kind }, queue.mode().profiling)
    }

    pub fn user(context: Arc<Context>) -> Arc<Self> {
        scheduler::prepare();
        let event = Self::new(Source::User(context), false);
        event.bind(Scheduler::lock().graph().add(Channel::NONE));
        event
    }

    pub(crate) fn bind(&self, node: NodeId) {
        self.node.store(node.to_bits(), Relaxed);
    }

    /// Its node, unless it has finished.
    pub(crate) fn pending_node(&self) -> Option<NodeId> {
        (self.status() > Stage::Complete as i32).then(|| self.node())
    }

    pub fn id(&self) -> Id {
        self.node().into()
    }

    fn node(&self) -> NodeId {
        NodeId::from_bits(self.node.load(Relaxed))
    }

    pub fn context(&self) -> &Arc<Context> {
        match &self.source {
            Source::Command { queue, .. } => &queue.context,
            Source::User(context) => context,
        }
    }

    /// The queue and the kind of its command, unless it is a user event.
    pub fn command(&self) -> Option<(&Arc<Queue>, u32)> {
        match &self.source {
            Source::Command { queue, kind } => Some((queue, *kind)),
            Source::User(_) => None,
        }
    }

    pub fn status(&self) -> i32 {
        self.status.load(Acquire)
    }

    /// Fails the event if another thread was running its command when this process was forked. That
    /// thread had the command, so the scheduler could not reach the event. Not for use under its lock.
    #[inline]
    pub(crate) fn fail_if_abandoned(&self) {
        if scheduler::has_abandoned_commands() {
            std::hint::cold_path();
            // Any other event ends before its node leaves.
            let has_left = !Scheduler::lock().graph().is_pending(self.node());
            if has_left && self.pending_node().is_some() {
                self.advance(Code::OutOfResources as i32);
            }
        }
    }

    /// The status, for an application that asks instead of waiting.
    pub fn poll(&self) -> i32 {
        self.fail_if_abandoned();
        if self.status() == Stage::Submitted as i32 && self.command().is_some() {
            Scheduler::lock().poll(self.node()).hurry();
        }
        self.status()
    }

    pub(crate) fn is_profiled(&self) -> bool {
        self.times.is_some()
    }

    pub fn times(&self) -> Result<Times> {
        let Some(times) = &self.times else {
            bail!(
                ProfilingInfoNotAvailable,
                "only commands of a queue made with CL_QUEUE_PROFILING_ENABLE have times"
            );
        };
        let complete = self.status() == Stage::Complete as i32;
        ensure!(complete, ProfilingInfoNotAvailable, "the command is not complete; wait for it");
        let [completed, started, queued, ended] = times.each_ref().map(|time| time.load(Relaxed));
        Ok(Times { queued, started, ended: ended.min(completed), completed })
    }

    /// Notes that a kernel has ended, and that what it enqueued is still to run.
    pub(crate) fn end_before_children(&self) {
        self.times.iter().for_each(|[.., ended]| ended.store(now(), Relaxed));
    }

    /// Calls `call` once the event has reached `stage` or failed, with that stage or the error.
    pub fn listen(&self, stage: Stage, call: impl FnOnce(i32) + Send + 'static) {
        self.fail_if_abandoned();
        let mut listeners = self.listeners.lock();
        let status = self.status();
        if status <= stage as i32 {
            drop(listeners);
            return call(reported(stage, status));
        }
        listeners.push(Listener { stage, call: Box::new(call) });
        drop(listeners);
        let mut scheduler = Scheduler::lock();
        scheduler.graph().want(self.node());
        scheduler.hurry();
    }

    pub(crate) fn advance(&self, status: i32) {
        if let Some(time) = self.times.as_ref().and_then(|times| times.get(status as usize)) {
            time.store(now(), Relaxed);
        }
        self.status.store(status, Release);
        self.notify(status);
    }

    /// `on_device` has the start and the end by a device's clock, which is only close to ours.
    pub(crate) fn complete(&self, on_device: Option<[u64; 2]>) {
        let (Some([start, end]), Some([ended, started, queued, _])) = (on_device, &self.times)
        else {
            return self.advance(Stage::Complete as i32);
        };
        let end = end.min(now()).max(queued.load(Relaxed));
        started.store(start.clamp(queued.load(Relaxed), end), Relaxed);
        ended.store(end, Relaxed);
        self.status.store(Stage::Complete as i32, Release);
        self.notify(Stage::Complete as i32);
    }

    fn notify(&self, status: i32) {
        let mut listeners = self.listeners.lock();
        if listeners.is_empty() {
            return;
        }
        let due = listeners.extract_if(.., |listener| status <= listener.stage as i32);
        let due: Vec<_> = due
            .map(|Listener { stage, call }| {
                Box::new(move || call(reported(stage, status))) as Callback
            })
            .collect();
        drop(listeners);
        if !due.is_empty() {
            Scheduler::lock().post(due);
        }
    }

    /// Ends a user event, with 0 or a negative error.
    pub fn set_user_status(&self, status: i32) -> Result<()> {
        ensure!(self.command().is_none(), InvalidEvent, "this is not a user event");
        ensure!(status <= 0, InvalidValue, "the status {status} is not CL_COMPLETE or negative");
        let first = self.status.compare_exchange(Stage::Submitted as i32, status, AcqRel, Acquire);
        ensure!(first.is_ok(), InvalidOperation, "the event's status has already been set");
        observer().inspect(|it| it.ended(self.id(), status, None));
        self.notify(status);
        let mut scheduler = Scheduler::lock();
        scheduler.finish(self.node(), status < 0);
        // A failure spreads now, so that it cannot reach commands that are enqueued afterwards.
        while status < 0
            && let Some(turn) = scheduler.graph().take_doomed()
        {
            scheduler = scheduler.run(turn);
        }
        scheduler.hurry();
        Ok(())
    }

    /// Returns when all of the events have ended, with an error if any failed.
    pub fn wait_for(events: &[Arc<Self>]) -> Result<()> {
        events.iter().for_each(|event| event.fail_if_abandoned());
        let scheduler = Scheduler::lock();
        let nodes: SmallVec<[NodeId; 4]> = events.iter().map(|event| event.node()).collect();
        scheduler.wait(&nodes).linger_for_callbacks();
        events.iter().try_for_each(|event| event.check_complete())
    }

    pub(crate) fn check_complete(&self) -> Result<()> {
        match self.status() {
            0 => Ok(()),
            status => bail!(
                ExecStatusErrorForEventsInWaitList,
                "a command or an event that it waited for has failed, with status {status}"
            ),
        }
    }
}

impl Drop for Event {
    /// Nobody can set a user event that has gone, so what waits for it fails rather than hangs.
    fn drop(&mut self) {
        observer().inspect(|it| it.event_dropped(self.id()));
        if self.command().is_none() && self.pending_node().is_some() {
            let _ = self.set_user_status(Code::InvalidEvent as i32);
        }
    }
}

fn reported(stage: Stage, status: i32) -> i32 {
    if status < 0 { status } else { stage as i32 }
}
