//! A command in the graph, from its turn to the end of its event.
//!
//! One that the host does has one turn. One for a stream has two: it is *issued* in the first, and
//! its event ends in the second, when it has landed and all that it comes after has ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::device::{DeviceError, Epilogue, Mark};
use crate::graph::NodeId;
use crate::lane::Ticket;
use crate::observe::observer;
use crate::work::Submission;
use crate::{Code, Context, Event, Queue, Stage, Work, describe_panic};

pub struct Job {
    work: Work,
    event: Option<Arc<Event>>,
    queue: Arc<Queue>,
    /// Whether the application has the event, and so may ask about this command alone.
    observed: bool,
    issue: Option<Box<Result<Issued, DeviceError>>>,
}

struct Issued {
    ticket: Ticket,
    /// The marks before and after it, if it is profiled.
    span: Option<[Arc<dyn Mark>; 2]>,
    epilogues: Vec<Epilogue>,
}

impl Job {
    pub fn new(work: Work, event: Option<Arc<Event>>, queue: Arc<Queue>, observed: bool) -> Self {
        Self { work, event, queue, observed, issue: None }
    }

    pub fn context(&self) -> &Context {
        &self.queue.context
    }

    pub fn work(&self) -> &Work {
        &self.work
    }

    pub fn ticket(&self) -> Option<&Ticket> {
        self.issue.as_deref()?.as_ref().ok().map(|issued| &issued.ticket)
    }

    /// Puts the work in a stream, after these flights. It has a [`Self::ticket`] if that went well.
    pub fn issue(&mut self, node: NodeId, after: &[Ticket]) {
        self.issue = Some(Box::new(guarded(|| self.submit(node, after))));
    }

    fn submit(&self, node: NodeId, after: &[Ticket]) -> Result<Issued, DeviceError> {
        let timed = self.observed && self.event.as_ref().is_some_and(|event| event.is_profiled())
            || observer().is_some_and(|it| it.wants_times());
        let (mut span, mut epilogues) = (None, Vec::new());
        let ticket = self.queue.lane(self.work.traffic(), after)?.issue(node, after, |stream| {
            let mut submission = Submission::new(&self.queue, stream, timed);
            self.work.submit(&mut submission)?;
            let start;
            (start, epilogues) = submission.end()?;
            let end = (self.observed || timed).then(|| stream.mark(timed)).transpose()?;
            span = start.zip(end.clone()).map(Into::into);
            Ok(end)
        })?;
        Ok(Issued { ticket, span, epilogues })
    }

    /// Takes the last turn, and returns whether the command succeeded. Everything that it retained
    /// is let go before its event ends.
    pub fn run(self, node: NodeId, doomed: bool) -> bool {
        let Self { work, event, queue, issue, .. } = self;
        let advance = |status| event.iter().for_each(|event| event.advance(status));
        let tell_end =
            |status, times| observer().inspect(|it| it.ended(node.into(), status, times));
        let fail = |code: Code| {
            tell_end(code as i32, None);
            advance(code as i32);
            false
        };
        if doomed {
            drop((work, issue));
            return fail(Code::ExecStatusErrorForEventsInWaitList);
        }
        let done = guarded(|| match issue {
            None => {
                observer().inspect(|it| it.started(node.into()));
                advance(Stage::Running as i32);
                let Some(children) = work.start(&queue)? else { return Ok(None) };
                event.iter().for_each(|event| event.end_before_children());
                children().map(|()| None)
            }
            Some(issue) => (*issue)?.conclude(),
        });
        drop(work);
        match done {
            Ok(times) => {
                tell_end(Stage::Complete as i32, times);
                event.iter().for_each(|event| event.complete(times));
                true
            }
            Err(DeviceError(why)) => {
                // Results are now missing, and the application may never ask why.
                weftcl_settings::say(format_args!("a command failed: {why}"));
                queue.report_fault(&why);
                fail(Code::OutOfResources)
            }
        }
    }
}

impl Issued {
    /// Gives the device's times, if it is profiled.
    fn conclude(self) -> Result<Option<[u64; 2]>, DeviceError> {
        self.ticket.outcome()?;
        self.epilogues.into_iter().try_for_each(|epilogue| epilogue())?;
        self.span.map(|[start, end]| Ok([start.time()?, end.time()?])).transpose()
    }
}

#[inline]
fn guarded<T>(body: impl FnOnce() -> Result<T, DeviceError>) -> Result<T, DeviceError> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|panic| Err(DeviceError(describe_panic(&*panic))))
}
