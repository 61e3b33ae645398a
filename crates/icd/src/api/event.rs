//! Events.

use weftcl_runtime::Stage;

use super::prelude::*;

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
        handle.retain()?;
        event.listen(stage, move |status| {
            notify(handle, status, data);
            // This fails only if the application released more than it retained.
            let _ = handle.release();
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
            CL_EVENT_COMMAND_EXECUTION_STATUS => reply.value(event.poll()),
            CL_EVENT_REFERENCE_COUNT => reply.uint(handle.count()),
            _ => reply.unknown(name),
        }
    }

    fn clGetEventProfilingInfo(event: Handle<Event>, name: u32, reply: Reply) -> Result<()> {
        let event = event.get()?;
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
