//! The driver's streams and events.

use super::api::{EVENT_DISABLE_TIMING, Handle, STREAM_NON_BLOCKING};
use super::{Context, call};
use crate::Result;

/// One of the driver's streams. It neither waits for the application's CUDA work nor holds it up.
pub struct Queue {
    pub context: &'static Context,
    pub handle: Handle,
}

impl Queue {
    pub fn new(context: &'static Context) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the pointer is to a live handle.
        unsafe { call!(context, cuStreamCreate(&mut handle, STREAM_NON_BLOCKING)) }?;
        Ok(Self { context, handle })
    }

    pub fn is_idle(&self) -> Result<bool> {
        let current = self.context.enter()?;
        // SAFETY: the stream lives.
        current.is_done("cuStreamQuery", unsafe { (self.context.api.cuStreamQuery)(self.handle) })
    }

    /// An event that happens after all that has been submitted.
    pub fn record(&self, timed: bool) -> Result<Event> {
        let context = self.context;
        let _current = context.enter()?;
        let spare = context.spare_events[usize::from(timed)].lock().pop();
        let mut handle = spare.unwrap_or_default();
        if spare.is_none() {
            let flags = if timed { 0 } else { EVENT_DISABLE_TIMING };
            // SAFETY: the pointer is to a live handle.
            unsafe { call!(context, cuEventCreate(&mut handle, flags)) }?;
        }
        let event = Event { context, handle, timed };
        // SAFETY: both live. What waits for an earlier record of the event is not affected.
        unsafe { call!(context, cuEventRecord(handle, self.handle)) }?;
        Ok(event)
    }

    /// Makes later work wait for an event.
    pub fn follow(&self, event: &Event) -> Result<()> {
        // SAFETY: both live.
        unsafe { call!(self.context, cuStreamWaitEvent(self.handle, event.handle, 0)) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and the driver finishes what is in it.
        let _ = unsafe { call!(self.context, cuStreamDestroy_v2(self.handle)) };
    }
}

/// A point in a stream. The driver's object is used again afterwards.
pub struct Event {
    pub context: &'static Context,
    handle: Handle,
    timed: bool,
}

impl Event {
    pub fn has_happened(&self) -> Result<bool> {
        let current = self.context.enter()?;
        // SAFETY: the event lives.
        current.is_done("cuEventQuery", unsafe { (self.context.api.cuEventQuery)(self.handle) })
    }

    /// The nanoseconds from another event to this one. Both are timed, and have happened.
    pub fn since(&self, start: &Self) -> Result<i64> {
        let mut ms = 0.0;
        // SAFETY: both events live, and the pointer is to a live number.
        unsafe { call!(self.context, cuEventElapsedTime(&mut ms, start.handle, self.handle)) }?;
        Ok((f64::from(ms) * 1e6) as i64)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if !self.context.is_inherited() {
            self.context.spare_events[usize::from(self.timed)].lock().push(self.handle);
        }
    }
}
