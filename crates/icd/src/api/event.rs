//! Events.

use weftcl_runtime::Stage;
use weftcl_runtime::observe::observer;

use super::prelude::*;

/// Calls a callback, and lets go of the reference that was held for it.
fn call_back(handle: Handle<Event>, status: i32, callback: impl FnOnce()) {
    let event = observer().and_then(|_| handle.lookup());
    event.iter().for_each(|event| act!(IsCalledBack { name: handle.name(), event, status }));
    callback();
    event.iter().for_each(|event| act!(ReturnsFromCallback { name: handle.name(), event }));
    // This fails only if the application released more than it retained.
    let _ = handle.let_go();
}

fn poll(event: &Event) -> i32 {
    let status = event.poll();
    observer().map_or(status, |it| it.polled(event, status))
}

entries!(
    fn clCreateUserEvent(context: Handle<Context>, _: ErrorCode) -> Result<Handle<Event>> {
        Ok(Handle::new(Event::user(context.get()?)))
    }

    fn clSetUserEventStatus(event: Handle<Event>, status: i32) -> Result<()> {
        event.get()?.set_user_status(status)
    }

    fn clRetainEvent(event: Handle<Event>) -> Result<()> {
        event.retain()
    }

    fn clReleaseEvent(event: Handle<Event>) -> Result<()> {
        event.release()
    }

    fn clWaitForEvents(event_list: Handles<Event>) -> Result<()> {
        let events = event_list.objects()?;
        for event in &events {
            events[0].context().check_same(event.context(), "event in the list")?;
        }
        act!(Awaits(&events));
        Event::wait_for(&events)
    }

    fn clSetEventCallback(
        handle: Handle<Event>,
        status: i32,
        notify: Option<extern "C" fn(Handle<Event>, i32, UserData)>,
        data: UserData,
    ) -> Result<()> {
        let event = handle.get()?;
        let Some(notify) = notify else { bail!(InvalidValue, "pfn_notify is NULL") };
        let stage = match status {
            CL_SUBMITTED => Stage::Submitted,
            CL_RUNNING => Stage::Running,
            CL_COMPLETE => Stage::Complete,
            _ => bail!(InvalidValue, "{status} is not CL_SUBMITTED, CL_RUNNING or CL_COMPLETE"),
        };
        handle.hold()?;
        act!(Listens(&event));
        event.listen(stage, move |status| {
            call_back(handle, status, || notify(handle, status, data));
        });
        Ok(())
    }

    fn clGetEventInfo(handle: Handle<Event>, name: u32, reply: Reply) -> Result<()> {
        let event = handle.get()?;
        let (queue, kind) = match event.command() {
            Some((queue, kind)) => (Handle::of(&**queue), kind),
            None => (Handle::NULL, CL_COMMAND_USER),
        };
        match name {
            CL_EVENT_COMMAND_QUEUE => reply.value(queue),
            CL_EVENT_CONTEXT => reply.value(Handle::of(&**event.context())),
            CL_EVENT_COMMAND_TYPE => reply.uint(kind),
            CL_EVENT_COMMAND_EXECUTION_STATUS => reply.value(poll(&event)),
            CL_EVENT_REFERENCE_COUNT => reply.uint(handle.count()),
            _ => reply.unknown(name),
        }
    }

    fn clGetEventProfilingInfo(event: Handle<Event>, name: u32, reply: Reply) -> Result<()> {
        let event = event.get()?;
        if observer().is_some() && event.times().is_ok() {
            act!(Times(&event));
        }
        match name {
            CL_PROFILING_COMMAND_QUEUED | CL_PROFILING_COMMAND_SUBMIT => {
                reply.ulong(event.times()?.queued)
            }
            CL_PROFILING_COMMAND_START => reply.ulong(event.times()?.started),
            CL_PROFILING_COMMAND_END => reply.ulong(event.times()?.ended),
            CL_PROFILING_COMMAND_COMPLETE => reply.ulong(event.times()?.completed),
            _ => reply.unknown(name),
        }
    }
);
