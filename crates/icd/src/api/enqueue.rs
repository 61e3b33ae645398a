//! What all `clEnqueue*` calls share, and the commands that only order others.

use smallvec::SmallVec;
use weftcl_runtime::{Command, Ordering};

use super::prelude::*;

/// A command's wait list, and the place for its own event.
#[derive(Clone, Copy)]
pub struct Events<'a> {
    wait_for: List<'a, Handle<Event>>,
    event: Out<Handle<Event>>,
    blocking: bool,
    ordering: Ordering,
}

impl<'a> Events<'a> {
    pub fn new(wait_for: List<'a, Handle<Event>>, event: Out<Handle<Event>>) -> Self {
        Self { wait_for, event, blocking: false, ordering: Ordering::default() }
    }

    fn without_wait_list(event: Out<Handle<Event>>) -> Self {
        Self::new(List::EMPTY, event)
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != 0, ..self }
    }

    pub fn submit(self, queue: Arc<Queue>, kind: cl_command_type, work: Work) -> Result<()> {
        let mut wait_for = SmallVec::<[Arc<Event>; 4]>::new();
        for handle in self.wait_for.optional(Code::InvalidEventWaitList)? {
            let event = handle.get_or(Code::InvalidEventWaitList)?;
            queue.context.check_same(event.context(), "event in the wait list")?;
            wait_for.push(event);
        }
        act!(Submits(&work));
        let Self { ordering, blocking, .. } = self;
        let wants_event = !self.event.is_null();
        let command = Command { work, kind, wait_for: &wait_for, ordering, blocking, wants_event };
        if let Some(event) = queue.submit(command)?.filter(|_| wants_event) {
            self.event.put(Handle::new(event));
        }
        Ok(())
    }

    /// A marker or a barrier. With no wait list, it waits for every earlier command.
    fn synchronize(self, queue: Arc<Queue>, kind: cl_command_type) -> Result<()> {
        let after_earlier = self.wait_for.optional(Code::InvalidEventWaitList)?.is_empty();
        let ordering = Ordering { after_earlier, before_later: kind == CL_COMMAND_BARRIER };
        Self { ordering, ..self }.submit(queue, kind, Work::nothing())
    }
}

entries!(
    fn clEnqueueMarkerWithWaitList(queue: Handle<Queue>, events: Events) -> Result<()> {
        events.synchronize(queue.get()?, CL_COMMAND_MARKER)
    }

    fn clEnqueueBarrierWithWaitList(queue: Handle<Queue>, events: Events) -> Result<()> {
        events.synchronize(queue.get()?, CL_COMMAND_BARRIER)
    }

    fn clEnqueueMarker(queue: Handle<Queue>, event: Out<Handle<Event>>) -> Result<()> {
        let queue = queue.get()?;
        ensure!(!event.is_null(), InvalidValue, "event is NULL");
        Events::without_wait_list(event).synchronize(queue, CL_COMMAND_MARKER)
    }

    fn clEnqueueBarrier(queue: Handle<Queue>) -> Result<()> {
        Events::without_wait_list(Out::NULL).synchronize(queue.get()?, CL_COMMAND_BARRIER)
    }

    fn clEnqueueWaitForEvents(queue: Handle<Queue>, event_list: Handles<Event>) -> Result<()> {
        let queue = queue.get()?;
        event_list.objects()?;
        Events::new(event_list, Out::NULL).synchronize(queue, CL_COMMAND_BARRIER)
    }
);
